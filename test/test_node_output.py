"""What the node publishes, against the simulator's truth and against `mola-lo run`."""

import functools
from dataclasses import replace
from pathlib import Path

import pytest

pytest.importorskip("rclpy", reason="needs rclpy: source ROS 2, or run `make test-node`")

import numpy as np
import yaml
from diagnostic_msgs.msg import DiagnosticStatus
from nav_msgs.msg import Odometry
from robot import NO_TF, assert_published, library_estimates, message_of, mount_parameters, pose_of, stamp_ns, twist_of
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import Imu, PointCloud2

from mola_lo_py.cli.main import main
from mola_lo_py.files.trajectories import read_tum
from mola_lo_py.simulation import Scan, Scenario, Simulation
from mola_lo_py.simulation.bag import write_bag

OK, WARN = DiagnosticStatus.OK, DiagnosticStatus.WARN
SMALL = {"lidar": "spin16", "columns": 512, "lidar_xyz": (0.4, -0.2, 0.6), "lidar_rpy_deg": (0, 10, 70)}


@pytest.fixture(scope="module")
def simulation():
    return Simulation(Scenario("warehouse", duration_s=4, rest_s=1, **SMALL))


@pytest.fixture(scope="module")
def offline(simulation, tmp_path_factory):
    """The poses of `mola-lo run` by stamp. It takes the mounts from the bag's TF."""
    folder = tmp_path_factory.mktemp("offline")
    list(write_bag(simulation, folder / "bag"))
    assert main(["run", str(folder / "bag"), "--out", str(folder)]) == 0
    trajectory = read_tum(folder / "trajectory.tum")
    return dict(zip(trajectory.stamps_ns.tolist(), trajectory.poses, strict=True))


def drive(robot, simulation, *arguments, imu_late_s=0.0):
    def arrival_ns(each):
        return each.end_ns if isinstance(each, Scan) else each.stamp_ns + round(imu_late_s * 1e9)

    robot.start("-p", "publish_tf:=false", *mount_parameters(simulation), *arguments)
    measurements, expected = measured(simulation)
    points, imu = robot.connect(PointCloud2, "points"), robot.connect(Imu, "imu")
    messages = (message_of(each, imu_frame="imu") for each in sorted(measurements, key=arrival_ns))
    robot.play(messages, expected, points, imu)


@functools.cache
def measured(simulation):
    measurements = list(simulation.measurements())
    mounts = {"T_base_lidar": simulation.T_base_lidar, "T_base_imu": simulation.T_base_imu}
    return measurements, library_estimates(measurements, **mounts)


def largest_difference_m(messages, offline):
    assert len(messages) >= 20 and list(map(stamp_ns, messages)) == list(offline)[-len(messages) :]
    return max(np.linalg.norm((pose_of(each) - offline[stamp_ns(each)])[:3, 3]) for each in messages)


@pytest.mark.parametrize("imu_late_s", [-0.3, 0.3])
def test_the_trajectory_is_that_of_run_with_either_topic_late(robot, simulation, offline, imu_late_s):
    drive(robot, simulation, imu_late_s=imu_late_s)
    assert largest_difference_m(robot.odometry, offline) < 1e-6
    report = robot.wait_for_diagnostic("estimate", lambda report: report["published"] == str(len(robot.odometry)))
    assert (report["level"], report["status"]) == (OK, "ok")
    assert report["failure_probability"] == f"{measured(simulation)[1][-1].failure_probability:.3f}"
    assert min(float(report["gravity_sigma_deg"]), float(report["latency_median_ms"])) > 0


def test_output_at_the_imus_rate_has_increasing_stamps_and_leaves_the_scans_alone(robot, simulation, offline):
    fast = robot.listen(Odometry, "/lidar_odometry/odom_imu_rate")
    robot.start("-p", "publish_tf:=false", "-p", "node.imu_rate_output:=true", *mount_parameters(simulation))
    measurements, expected = measured(simulation)
    points, imu = robot.connect(PointCloud2, "points"), robot.connect(Imu, "imu")
    for each in measurements:  # In step with the node, which skips predictions while it is behind.
        (points if isinstance(each, Scan) else imu).publish(message_of(each, imu_frame="imu"))
        if isinstance(each, Scan):
            robot.wait_for_odometry(sum(estimate.stamp_ns <= each.end_ns for estimate in expected))
        elif robot.odometry:
            robot.wait_until(lambda sample=each: fast and stamp_ns(fast[-1]) == sample.stamp_ns)
    assert largest_difference_m(robot.odometry, offline) < 1e-3
    stamps_ns = np.array([stamp_ns(each) for each in fast])
    assert (np.diff(stamps_ns) > 0).all() and np.diff(stamps_ns).max() < 6_000_000
    truth, poses = simulation.T_world_base(stamps_ns), np.array([pose_of(each) for each in fast])
    np.testing.assert_allclose(np.linalg.inv(poses[0]) @ poses, np.linalg.inv(truth[0]) @ truth, atol=0.05)


def test_the_twist_that_the_filters_file_fuses_is_the_bases_own_and_adds_up_to_the_true_motion(robot):
    """The base crabs, so a twist in the axes of odom or of the lidar would lead elsewhere."""
    file = Path(__file__).parents[1] / "config/robot_localization.yaml"
    fused = yaml.safe_load(file.read_text())["/**"]["ros__parameters"]
    messages = robot.listen(Odometry, fused["odom0"])
    simulation = Simulation(Scenario("warehouse", "handheld", duration_s=4, rest_s=1, rig_rpy_deg=(0, 0, 40), **SMALL))
    drive(robot, simulation)
    robot.wait_until(lambda: len(messages) == len(robot.odometry))
    assert fused["odom0_config"] == [False] * 6 + [True] * 6 + [False] * 3 and not fused["odom0_differential"]
    assert (messages[0].header.frame_id, messages[0].child_frame_id) == (fused["odom_frame"], fused["base_link_frame"])

    stamps_ns, twists = np.array([stamp_ns(each) for each in messages]), np.array([twist_of(each) for each in messages])
    assert np.sqrt(np.mean((twists - simulation.twist(stamps_ns)) ** 2)) < 0.05
    assert all(np.linalg.eigvalsh(each.twist.covariance.reshape(6, 6)).min() > 0 for each in messages)
    position, attitude = np.zeros(3), Rotation.identity()
    for step in (twists[1:] + twists[:-1]) / 2 * np.diff(stamps_ns)[:, None] * 1e-9:
        position += (attitude * Rotation.from_rotvec(step[3:] / 2)).apply(step[:3])
        attitude *= Rotation.from_rotvec(step[3:])
    first, last = simulation.T_world_base(stamps_ns[[0, -1]])
    truth = (np.linalg.inv(first) @ last)[:3, 3]
    assert np.linalg.norm(position - truth) < 0.1 * np.linalg.norm(truth)


def test_a_covered_lidar_and_a_lost_track_are_published_with_a_growing_covariance_and_a_diagnostic(robot):
    robot.start(*NO_TF, "-p", "use_imu:=false")
    scans = list(Simulation(Scenario("warehouse", duration_s=6, **SMALL)).scans())
    elsewhere = Simulation(Scenario("room", duration_s=1, **SMALL)).scan(0)
    scans[10:45] = [replace(scan, points=np.full_like(scan.points, np.nan)) for scan in scans[10:45]]
    scans[45:50] = [replace(elsewhere, stamp_ns=scan.stamp_ns) for scan in scans[45:50]]
    expected, points = library_estimates(scans), robot.connect(PointCloud2, "points")
    robot.play(map(message_of, scans[:45]), expected[:45], points)
    robot.wait_for_diagnostic("estimate", lambda r: r["status"] in ("coasting", "lost") and r["level"] != OK)
    variances = [np.trace(each.pose.covariance.reshape(6, 6)) for each in robot.odometry]
    assert (np.diff(variances[10:]) >= 0).all() and variances[-1] > 100 * np.median(variances[:10])
    robot.play(map(message_of, scans[45:]), expected, points)
    assert_published(robot.odometry, expected)


def test_a_corridors_axis_shows_in_both_covariances(robot):
    """The base faces 60 degrees off the corridor, and the lidar 130, so a matrix in the wrong axes points elsewhere."""
    simulation = Simulation(Scenario("corridor", duration_s=4, rest_s=1, rig_rpy_deg=(0, 0, 60), **SMALL))
    drive(robot, simulation)
    assert_published(robot.odometry, measured(simulation)[1], frames=("odom", "base_link"))  # Each is its own scan's.
    last = robot.odometry[-1]
    start, end = simulation.T_world_base([simulation.start_ns, stamp_ns(last)])
    along_in_base = end[:3, :3].T @ (end - start)[:3, 3] / np.linalg.norm((end - start)[:3, 3])
    assert abs(along_in_base[1]) > 0.7
    for covariance, along in [
        (last.pose.covariance.reshape(6, 6), pose_of(last)[:3, :3] @ along_in_base),
        (last.twist.covariance.reshape(6, 6), along_in_base),
    ]:
        variances, axes = np.linalg.eigh(covariance[:3, :3])
        assert abs(axes[:, 2] @ along) > np.cos(np.radians(10))
        assert variances[2] > 5 * max(variances[1], *covariance.diagonal()[3:])
    robot.wait_for_diagnostic("estimate", lambda r: (r["status"], r["level"]) == ("degenerate", WARN))
