"""The live view, recorded to a file and read back. No viewer is started."""

import sys

import numpy as np
import pytest

from mola_lo_py.errors import InputError
from mola_lo_py.estimate import Estimate
from mola_lo_py.report.live import LiveView


def test_without_rerun_the_error_says_what_to_install(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "rerun", None)
    with pytest.raises(InputError, match="pip install rerun-sdk"):
        LiveView(tmp_path / "run.rrd")


def test_the_recording_holds_the_map_the_track_and_the_status(tmp_path, monkeypatch):
    monkeypatch.setenv("RERUN_STRICT", "1")  # Or Rerun only warns of what it cannot log.
    chunks = pytest.importorskip("rerun.chunk", reason="needs the extra rerun")
    with pytest.raises(InputError, match=r"must end in \.rrd"):
        LiveView(tmp_path / "bag.mcap")
    with LiveView(tmp_path / "new/run.rrd") as live:
        for index in range(10):
            pose = np.array([[0, -1, 0, 412_300.01 + index], [1, 0, 0, 5_654_300.01], [0, 0, 1, 0], [0, 0, 0, 1]])
            status, points = ("ok", np.array([[2.0, 0, 1]])) if index < 8 else ("coasting", None)
            live.show(
                Estimate(index, pose, np.eye(6), np.eye(6)[0] * index, np.eye(6), 0.0, status), index / 10, points
            )

    reader = chunks.RrdReader(tmp_path / "new/run.rrd")

    def logged(entity, column):
        batches = [chunk.to_record_batch() for chunk in reader.stream() if chunk.entity_path == entity]
        return [row[0] for batch in batches for row in batch[column].to_pylist()]

    np.testing.assert_allclose(
        logged("/world/map", "Points3D:positions"), [[0.01, 2.01, 1], [5.01, 2.01, 1]], atol=1e-5
    )
    track = logged("/world/track", "LineStrips3D:strips")
    np.testing.assert_allclose(track[-1], [[8.01, 0.01, 0], [9.01, 0.01, 0]], atol=1e-5)
    assert logged("/speed", "Scalars:scalars") == list(range(10))
    assert logged("/status", "TextLog:text") == ["Coordinates count from 412300, 5654300, 0.", "ok", "coasting"]
    assert len(reader.blueprints()) == 1
