"""`run` with --save-map and --map, as a user calls it."""

import csv
import json

import numpy as np
import pytest
from scipy.spatial import cKDTree

from mola_lo_py.cli.main import main
from mola_lo_py.cli.simulate import record
from mola_lo_py.files.clouds import read_cloud, write_cloud
from mola_lo_py.files.trajectories import read_tum
from mola_lo_py.simulation import Scenario, Simulation

ROOM = Scenario("room", "robot", "spin32", columns=200, speed=1.0, duration_s=2, imu_rate_hz=50, traffic=0)
UTM = np.array((-5e5, -5.4e6, 300))


def run(*arguments):
    return main(["run", *map(str, arguments)])


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Holds `bag`, the results of its run in `first`, and that run's map as it is and in UTM."""
    folder = tmp_path_factory.mktemp("site")
    (folder / "bag").mkdir()
    record(Simulation(ROOM), folder / "bag")
    assert run(folder / "bag", "--out", folder / "first", "--save-map", folder / "map.ply") == 0
    write_cloud(folder / "utm.pcd", read_cloud(folder / "map.ply").points + UTM)
    return folder


def rows_and_summary(folder):
    with (folder / "odometry.csv").open() as file:
        return list(csv.DictReader(file)), json.loads((folder / "summary.json").read_text())


def test_every_pose_and_the_new_map_are_in_the_maps_frame(site, tmp_path):
    arguments = "--map", site / "utm.pcd", "--initial-pose", "-500001,-5400000.5,300,-20"
    assert run(site / "bag", "--out", tmp_path, *arguments, "--save-map", tmp_path / "new.pcd") == 0
    first, second = (read_tum(folder / "trajectory.tum").poses[:, :3, 3] for folder in (site / "first", tmp_path))
    np.testing.assert_allclose(second - UTM, first, rtol=0, atol=0.03)
    rows, summary = rows_and_summary(tmp_path)
    assert {row["status"] for row in rows} == {"initializing", "ok"} and (tmp_path / "report.html").is_file()
    assert summary["localization"]["localized"] and summary["localization"]["first_localized_s"] < 1
    assert [period["state"] for period in summary["localization"]["periods"]] == ["searching", "localized"]
    new = read_cloud(tmp_path / "new.pcd")
    assert summary["saved_maps"][0]["points"] == len(new.points) and new.intensities.max() > 10
    assert np.median(cKDTree(read_cloud(site / "utm.pcd").points).query(new.points)[0]) < 0.02


def test_no_pose_is_confident_without_a_lock(site, tmp_path, capsys):
    assert run(site / "bag", "--out", tmp_path, "--map", site / "utm.pcd", "--initial-pose", "0,0,0,0") == 0
    rows, summary = rows_and_summary(tmp_path)
    assert len(rows) == 20 and {(row["status"], row["failure_probability"]) for row in rows} == {("lost", "1.0")}
    assert not summary["localization"]["localized"] and "the map has nothing here" in summary["warnings"][-1]
    assert "Not localised" in capsys.readouterr().out
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert "Not localised: the map has nothing here" in page and "<td>Lost" not in page


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--save-map map.las", "must end in"),
        ("--save-map theirs.ply", "exists"),
        ("--map map.ply --initial-pose 0,0,0,0 --save-map ./map.ply", "would replace"),
        ("--map map.ply", "needs --initial-pose"),
        ("--initial-pose 0,0,0,0", "needs --map"),
        ("--map map.ply --initial-pose -1,2", "X,Y,Z,YAW_DEG"),
        ("--map absent.pcd --initial-pose 0,0,0,0", "absent.pcd"),
        ("--map theirs.ply --initial-pose 0,0,0,0", "header"),
    ],
)
def test_mistakes_are_refused_before_anything_is_written(site, tmp_path, monkeypatch, capsys, arguments, cause):
    monkeypatch.chdir(site)
    (site / "theirs.ply").write_text("mine")
    assert run("bag", "--out", tmp_path / "out", *arguments.split()) == 1
    assert cause in capsys.readouterr().err
    assert not (tmp_path / "out").exists() and (site / "theirs.ply").read_text() == "mine"
