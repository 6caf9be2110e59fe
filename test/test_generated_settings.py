"""The parameter file and the reference page come from the schema. Running this file writes them again."""

from pathlib import Path

import pytest

from mola_lo_py import Config
from mola_lo_py.files.settings import parameter_file, reference_page

ROOT = Path(__file__).parents[1]
GENERATED = {"config/lidar_odometry.yaml": parameter_file, "docs/settings.md": reference_page}


@pytest.mark.parametrize("name", GENERATED)
def test_is_current(name):
    text = (ROOT / name).read_text(encoding="utf-8")
    assert text == GENERATED[name](Config()), "run: PYTHONPATH=. python test/test_generated_settings.py"


if __name__ == "__main__":
    for name, render in GENERATED.items():
        (ROOT / name).write_text(render(Config()), encoding="utf-8")
