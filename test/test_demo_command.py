"""`mola-lo demo`, from the simulator through a bag and `run` to the picture."""

import re

import numpy as np
import pytest
from matplotlib.image import imread

from mola_lo_py.cli.main import main


def test_the_demo_is_accurate_draws_its_map_and_can_be_repeated(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    assert main(["demo", "--duration-s", "0.5", "--set", "lidar_topic=/my_robot/points"]) == 0
    capsys.readouterr()
    assert main(["demo", "--duration-s", "4"]) == 0
    printed = capsys.readouterr().out
    assert float(re.search(r"ATE (\S+) m", printed)[1]) < 0.1
    assert "ms a scan" in printed
    picture = tmp_path / "out/demo/demo.png"
    assert str(picture.resolve()) in printed
    pixels = imread(picture)
    assert np.any(pixels != pixels[0, 0], axis=2).mean() > 0.05
    report = picture.with_name("report.html")
    assert str(report.resolve()) in printed
    headings = re.findall("<h2>(.*?)</h2>", report.read_text(encoding="utf-8"))
    assert {"What was detected", "Map and trajectory", "Reliability"} <= set(headings)
    assert main(["eval", "out/demo", "out/demo/truth.tum"]) == 0
    assert "40 of 40 poses" in capsys.readouterr().out


@pytest.mark.parametrize("name", ["demo.png", "truth.tum", "scenario.json"])
def test_the_demo_keeps_a_file_that_it_did_not_write(tmp_path, capsys, name):
    (tmp_path / name).write_text("mine")
    assert main(["demo", "--out", str(tmp_path)]) == 1
    assert "does not belong to an earlier demo" in capsys.readouterr().err
    assert (tmp_path / name).read_text() == "mine"
