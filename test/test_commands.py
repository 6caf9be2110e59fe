"""`run`, `eval`, `config` and `warmup`, as a user calls them."""

import csv
import json
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
from bag_builder import EPOCH_NS, SPEED, T_BASE_LIDAR, cloud, drive, odometry, pose, write_bag, write_drive
from trajectory_files import write_kitti, write_tum

from mola_lo_py import Config
from mola_lo_py.cli.main import COMMANDS, main
from mola_lo_py.files.trajectories import Trajectory, read_tum
from mola_lo_py.sensors.pipeline import Pipeline


@pytest.fixture
def mola_lo(capsys):
    def call(*arguments, status=0):
        """What the command printed: its output or, if it is to fail, its one line of error."""
        returned = main(list(map(str, arguments)))
        out, err = capsys.readouterr()
        assert returned == status, err
        assert status == 0 or err.count("\n") == 1
        return err if status else out

    return call


def results(folder):
    with (folder / "odometry.csv").open() as file:
        rows = list(csv.DictReader(file))
    trajectory, summary = read_tum(folder / "trajectory.tum"), json.loads((folder / "summary.json").read_text())
    assert [int(row["stamp_ns"]) for row in rows] == trajectory.stamps_ns.tolist()
    assert len(rows) == summary["counts"]["scans"]
    return trajectory, rows, summary


@pytest.mark.parametrize("command", COMMANDS)
def test_help(command, capsys):
    with pytest.raises(SystemExit, match="0"):
        main([command, "--help"])
    assert f"usage: mola-lo {command}" in capsys.readouterr().out


def test_a_mistyped_command_line_gets_one_line(mola_lo):
    assert "required: --out; see mola-lo run --help" in mola_lo("run", "bag", status=1)
    assert "less than max_range" in mola_lo("config", "--set", "min_range=400", status=1)


def test_warmup(mola_lo):
    assert "ready" in mola_lo("warmup")


def test_config(mola_lo):
    assert "    threads: 1\n" in mola_lo("config", "--set", "threads=1")
    assert "| `threads` | `auto` |" in mola_lo("config", "--markdown")


def test_every_format_gives_the_pose_of_the_base(mola_lo, tmp_path):
    for kind in ("mcap", "db3", "bag"):
        mola_lo("run", write_drive(tmp_path / kind, kind), "--out", tmp_path / f"{kind}-out")
    assert len({(tmp_path / f"{kind}-out/odometry.csv").read_text() for kind in ("mcap", "db3", "bag")}) == 1
    trajectory, rows, summary = results(tmp_path / "mcap-out")
    assert trajectory.stamps_ns.tolist() == [EPOCH_NS + i * 10**8 for i in range(20)]
    np.testing.assert_allclose(trajectory.poses[-1], pose([1.9 * SPEED, 0, 0]), atol=0.03)
    assert len(rows[-1]) == 14 + 72 + 2
    assert float(rows[-1]["vx"]) == pytest.approx(SPEED, abs=0.1)
    assert min(float(rows[-1][name]) for name in ("pose_cov_00", "pose_cov_35", "twist_cov_07")) > 0
    assert (summary["outcome"], summary["counts"]["imu_samples"]) == ("complete", 191)
    assert summary["detected"]["pose_frame"] == "base_link"
    np.testing.assert_allclose(summary["detected"]["T_base_lidar"], T_BASE_LIDAR, atol=1e-12)
    assert Config().update(summary["config"]) == Config()


def test_a_late_topic_changes_nothing():
    def poses(imu_delay_ns):
        pipeline, estimates = Pipeline(Config(), T_BASE_LIDAR), []
        entries = sorted(list(drive())[1:], key=lambda entry: entry[1] + imu_delay_ns * (entry[0] == "/imu"))
        for topic, _, message in entries:
            estimates += pipeline.add_imu(message) if topic == "/imu" else pipeline.add_cloud(message)
        return np.array([estimate.pose for estimate in estimates + pipeline.flush()])

    assert poses(0).shape == (20, 4, 4)
    for delay_ns in (-300_000_000, 300_000_000):
        np.testing.assert_array_equal(poses(delay_ns), poses(0))


@pytest.mark.parametrize(("imu_frame", "options"), [("imu", ["--no-imu", "--threads", 1]), ("elsewhere", [])])
def test_going_without_the_imu(mola_lo, tmp_path, imu_frame, options):
    mola_lo("run", write_drive(tmp_path / "bag", "db3", scans=3, imu_frame=imu_frame), "--out", tmp_path, *options)
    summary = results(tmp_path)[2]
    assert (summary["counts"]["scans"], summary["counts"]["imu_samples"]) == (3, 0)
    assert any("without the IMU" in warning for warning in summary["warnings"]) == (not options)


def test_a_run_that_registers_nothing_says_so(mola_lo, tmp_path):
    mola_lo("simulate", "--out", tmp_path / "bag", "--lidar", "spin16", "--columns", 100, "--duration-s", 3.5)
    mola_lo("run", tmp_path / "bag", "--out", tmp_path, "--no-imu", "--set", "max_range=0.4")
    assert "No scan could be registered" in results(tmp_path)[2]["warnings"][-1]
    assert "name the file" in mola_lo("eval", tmp_path, tmp_path / "bag", status=1)


def test_empty_scans_are_coasted_over_and_malformed_ones_skipped(mola_lo, tmp_path):
    entries = list(drive())
    clouds = [message for topic, _, message in entries if topic == "/points"]
    clouds[12].width = 0
    clouds[14].data = cloud(np.full((clouds[14].width, 3), np.nan)).data
    clouds[16].width += 1
    mola_lo("run", write_bag(tmp_path / "bag", "mcap", entries), "--out", tmp_path, "--no-imu")
    _, rows, summary = results(tmp_path)
    assert [row["status"] for row in rows[12:16]] == ["coasting", "ok", "coasting", "ok"]
    assert (len(rows), summary["counts"]["malformed_clouds"]) == (19, 1)


def test_an_external_attitude_levels_odom_however_late_it_comes(mola_lo, tmp_path):
    def run(name, delay_ns, topics, *options, status=0):
        stamps_ns = range(EPOCH_NS, EPOCH_NS + 2 * 10**9, 2 * 10**7)
        wheels = [(topic, stamp + delay_ns, odometry(stamp, tilted)) for topic in topics for stamp in stamps_ns]
        bag = write_bag(tmp_path / name, "mcap", sorted([*drive(), *wheels], key=lambda entry: entry[1]))
        said = mola_lo("run", bag, "--out", bag.parent, "--no-imu", "--set", f"{key}=true", *options, status=status)
        return said if status else results(bag.parent)[0].poses

    key, tilted = "imu_gravity_correction.odometry_attitude", pose(rotation_vector=[0.1, 0, 0])
    prompt = run("prompt", 0, ["/wheels"])
    np.testing.assert_allclose(prompt[-1, :3, :3], tilted[:3, :3], atol=0.005)
    np.testing.assert_array_equal(run("late", 3 * 10**8, ["/wheels", "/gps"], "--set", f"{key}.topic=wheels"), prompt)
    assert "has no nav_msgs/msg/Odometry" in run("none", 0, [], status=1)
    assert f"/gps, /wheels; choose with --set {key}.topic" in run("several", 0, ["/wheels", "/gps"], status=1)


def test_several_cloud_topics(mola_lo, tmp_path):
    rear = ("/rear", EPOCH_NS + 10**9, cloud(np.ones((9, 3)), frame="rear"))
    bag = write_bag(tmp_path / "bag", "mcap", [*drive(scans=2), rear])
    assert "/points, /rear; choose with --set lidar_topic" in mola_lo("run", bag, "--out", tmp_path, status=1)
    assert "/points, /rear" in mola_lo("run", bag, "--out", tmp_path, "--set", "lidar_topic=/front", status=1)
    mola_lo("run", bag, "--out", tmp_path, "--set", "lidar_topic=points")
    assert len(results(tmp_path)[1]) == 2


def test_bad_input_gets_one_line_and_leaves_nothing(mola_lo, tmp_path):
    out = ["--out", tmp_path / "out"]
    bag = write_bag(tmp_path / "bag", "db3", [entry for entry in drive(scans=1) if entry[0] != "/points"])
    assert "missing: No such file" in mola_lo("run", tmp_path / "missing", *out, status=1)
    assert "no PointCloud2 messages; it has /imu" in mola_lo("run", bag, *out, status=1)
    assert "the nearest is 'threads'" in mola_lo("run", bag, *out, "--set", "thread=1", status=1)
    assert "'threads' must be" in mola_lo("run", bag, *out, "--threads", 0, status=1)
    assert not (tmp_path / "out").exists()


def test_only_an_earlier_run_is_overwritten(mola_lo, tmp_path):
    bag = write_drive(tmp_path / "bag", "mcap", scans=2)
    (tmp_path / "trajectory.tum").write_text("mine")
    assert "choose another --out" in mola_lo("run", bag, "--out", tmp_path, status=1)
    assert (tmp_path / "trajectory.tum").read_text() == "mine"
    for _ in range(2):
        mola_lo("run", bag, "--out", tmp_path / "out")
    assert len(results(tmp_path / "out")[1]) == 2


@pytest.mark.parametrize("kind", ["mcap", "db3", "bag"])
def test_a_truncated_bag_leaves_the_poses_so_far(mola_lo, tmp_path, kind):
    path = write_drive(tmp_path / "drive", kind)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 6 // 10])
    mola_lo("run", path, "--out", tmp_path)
    _, rows, summary = results(tmp_path)
    assert len(rows) in (11, 12)
    assert summary["outcome"] == "truncated"
    assert any(f"{path.name} is truncated" in warning for warning in summary["warnings"])


def test_ctrl_c_leaves_complete_files(tmp_path):
    bag, poses = write_drive(tmp_path / "bag", "mcap", scans=400, points=3000), tmp_path / "trajectory.tum"
    command = [sys.executable, "-m", "mola_lo_py.cli", "run", bag, "--out", tmp_path]
    with subprocess.Popen(command, cwd=Path(__file__).parents[1], stderr=subprocess.PIPE, text=True) as process:
        while process.poll() is None and not (poses.exists() and poses.stat().st_size):
            time.sleep(0.001)
        process.send_signal(signal.SIGINT)
        said = process.communicate(timeout=120)[1]
    _, rows, summary = results(tmp_path)
    assert (process.returncode, summary["outcome"]) == (130, "interrupted")
    assert f"The {len(rows)} poses so far" in said
    assert "Traceback" not in said


def test_real_bags(mola_lo, data_dir, tmp_path):
    assert "no PointCloud2" in mola_lo("run", data_dir / "bags/imu-no-lidar.bag", "--out", tmp_path, status=1)
    mola_lo("run", data_dir / "bags/pointcloud2-32ring.cdr", "--out", tmp_path)
    assert len(results(tmp_path)[1]) == 1
    mola_lo("run", data_dir / "bags/ouster-os1-ros1.mcap", "--out", tmp_path)
    _, rows, summary = results(tmp_path)
    assert (len(rows), summary["outcome"]) == (2, "complete")
    # Its clouds are stamped on the host's clock, and its IMU on the sensor's.
    assert any("imu.time_offset: 158807341" in warning for warning in summary["warnings"])


def test_a_kitti_run_against_its_folder_and_its_file(mola_lo, kitti_dir, tmp_path):
    sequence = kitti_dir / "kitti-odom-01"
    mola_lo("run", sequence, "--out", tmp_path)
    by_folder = json.loads(mola_lo("eval", tmp_path, sequence, "--json"))
    by_file = json.loads(mola_lo("eval", tmp_path / "trajectory.tum", sequence / "poses/01.txt", "--json"))
    assert by_folder["compared"] == 87
    assert by_folder["ate_m"] == pytest.approx(by_file["ate_m"])
    assert by_folder["kitti_drift"]["translation_percent"] < 5  # Across frames it would be over 100.


def test_eval_interpolates_the_truth(mola_lo, tmp_path):
    def write(name, times_s, climb):
        poses = np.array([pose([10 * t, 0, climb * t], [0, 0, 0.1]) for t in times_s])
        write_tum(tmp_path / name, Trajectory(np.round(times_s * 1e9).astype(int), poses))
        return tmp_path / name

    estimate, truth = write("estimate", np.arange(30) + 0.05, 0.1), write("truth", np.arange(101) / 5, 0)
    report = json.loads(mola_lo("eval", estimate, truth, "--json"))
    assert (report["poses"], report["compared"], report["route_m"]) == (30, 21, pytest.approx(200))
    assert report["height_error"]["alignment"] == "level"
    assert report["height_error"]["final_m"] == pytest.approx(2)
    assert "+2.000 m at the end" in mola_lo("eval", estimate, truth)
    assert "share fewer" in mola_lo("eval", write("later", np.arange(50.0, 60), 0), truth, status=1)


def test_eval_never_guesses_the_frame_of_kitti_poses(mola_lo, tmp_path):
    estimate, truth = tmp_path / "estimate.tum", tmp_path / "truth.txt"
    poses, T_camera_lidar = np.array([pose([i, i * i / 9, 0]) for i in range(9)]), pose([0, 0, 1], [1.2, -1.2, 1.2])
    write_tum(estimate, Trajectory(np.arange(9), poses))
    write_kitti(truth, T_camera_lidar @ poses @ np.linalg.inv(T_camera_lidar))
    (tmp_path / "mine.txt").write_text(f"Tr: {' '.join(map(str, T_camera_lidar[:3].ravel()))}")
    assert "--calib" in mola_lo("eval", estimate, truth, status=1)
    assert "--same-frame" in mola_lo("eval", truth, truth, status=1)
    assert "Quarter drift  0.000 %" in mola_lo("eval", estimate, truth, "--calib", tmp_path / "mine.txt")
    assert "Quarter drift  0.000 %" not in mola_lo("eval", estimate, truth, "--same-frame")
    write_kitti(truth, poses[:8])
    assert "9 poses and the truth 8" in mola_lo("eval", estimate, truth, "--same-frame", status=1)
