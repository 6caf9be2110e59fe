"""What `run` may replace, and what it leaves when the disk fills."""

import csv
import resource
from pathlib import Path

import pytest
from bag_builder import write_drive

from mola_lo_py.cli.main import main
from mola_lo_py.files.trajectories import read_tum


@pytest.fixture
def run(tmp_path):
    bag = write_drive(tmp_path / "bag", "db3", scans=8, points=2000)
    return lambda: main(["run", str(bag), "--out", str(tmp_path / "out"), "--no-imu"])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("trajectory.tum", "1.0 0 0 0 0 0 0 1\n"),
        ("odometry.csv", "stamp_ns,x,y,z\n"),
        ("summary.json", '{"outcome": "good", "counts": 3}'),
        ("summary.json", "[]"),
    ],
)
def test_a_users_file_among_an_earlier_runs_is_kept_with_all_the_rest(run, tmp_path, capsys, name, text):
    assert run() == 0
    (tmp_path / "out" / name).write_text(text)
    before = {file: file.read_bytes() for file in (tmp_path / "out").iterdir()}
    assert run() == 1
    assert f"{name} does not belong to an earlier run" in capsys.readouterr().err
    assert {file: file.read_bytes() for file in (tmp_path / "out").iterdir()} == before


def test_out_is_a_file(run, tmp_path, capsys):
    (tmp_path / "out").write_text("mine")
    assert run() == 1
    assert "--out must name a folder" in capsys.readouterr().err


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_named_in_one_line(run, tmp_path, capsys):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/trajectory.tum").symlink_to("/dev/full")
    assert run() == 1
    said = capsys.readouterr().err
    assert said.count("\n") == 1
    assert f"the disk is full ({tmp_path}/out/trajectory.tum" in said


def test_a_write_that_fails_half_way_leaves_whole_rows_that_the_next_run_replaces(run, tmp_path):
    assert run() == 0
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, ((tmp_path / "out/odometry.csv").stat().st_size // 2, limits[1]))
    try:
        assert run() == 1
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    rows = list(csv.DictReader((tmp_path / "out/odometry.csv").read_text().splitlines()))
    assert {row["status"] for row in rows} == {"ok"}
    assert len(rows) == len(read_tum(tmp_path / "out/trajectory.tum").poses) < 8
    assert run() == 0
