"""What the node publishes, against the simulator's truth and against `mola-lo run`."""

import pytest

pytest.importorskip("rclpy", reason="needs rclpy: source ROS 2, or run `make test-node`")

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from nav_msgs.msg import Odometry
from robot import message_of, mount_parameters, pose_of, robot_in_own_domain, stamp_ns
from sensor_msgs.msg import Imu, PointCloud2

from mola_lo_py.cli.main import main
from mola_lo_py.files.trajectories import read_tum
from mola_lo_py.simulation import Scan, Scenario, Simulation
from mola_lo_py.simulation.bag import write_bag

SMALL = {"lidar": "spin16", "columns": 512, "lidar_xyz": (0.4, -0.2, 0.6), "lidar_rpy_deg": (0, 10, 70)}


@pytest.fixture
def robot(tmp_path, monkeypatch):
    with robot_in_own_domain(tmp_path, monkeypatch) as robot:
        yield robot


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
    measurements = sorted(simulation.measurements(), key=arrival_ns)
    points, imu = robot.connect(PointCloud2, "points"), robot.connect(Imu, "imu")
    robot.play((message_of(each, imu_frame="imu") for each in measurements), [], points, imu, period_s=0.05)
    last_ns = max(each.end_ns for each in measurements if isinstance(each, Scan))
    robot.wait_until(lambda: robot.odometry and stamp_ns(robot.odometry[-1]) == last_ns)


def largest_difference_m(messages, offline):
    assert len(messages) >= 20 and list(map(stamp_ns, messages)) == list(offline)[-len(messages) :]
    return max(np.linalg.norm((pose_of(each) - offline[stamp_ns(each)])[:3, 3]) for each in messages)


@pytest.mark.parametrize("imu_late_s", [-0.3, 0.3])
def test_the_trajectory_is_that_of_run_with_either_topic_late(robot, simulation, offline, imu_late_s):
    drive(robot, simulation, imu_late_s=imu_late_s)
    assert largest_difference_m(robot.odometry, offline) < 1e-6
    report = robot.wait_for_diagnostic("estimate", lambda report: report["published"] == str(len(robot.odometry)))
    assert (report["level"], report["status"]) == (DiagnosticStatus.OK, "ok")
    assert 0 <= float(report["failure_probability"]) < 0.5
    assert min(float(report["gravity_sigma_deg"]), float(report["latency_median_ms"])) > 0


def test_output_at_the_imus_rate_follows_the_truth_and_leaves_the_scans_alone(robot, simulation, offline):
    fast = robot.listen(Odometry, "/lidar_odometry/odom_imu_rate")
    drive(robot, simulation, "-p", "node.imu_rate_output:=true", imu_late_s=-0.02)
    assert largest_difference_m(robot.odometry, offline) < 1e-3
    robot.wait_until(lambda: fast and stamp_ns(fast[-1]) == simulation.end_ns)
    stamps_ns = np.array([stamp_ns(each) for each in fast])
    assert (np.diff(stamps_ns) > 0).all() and np.median(np.diff(stamps_ns)) == 5_000_000
    truth, poses = simulation.T_world_base(stamps_ns), np.array([pose_of(each) for each in fast])
    np.testing.assert_allclose(np.linalg.inv(poses[0]) @ poses, np.linalg.inv(truth[0]) @ truth, atol=0.05)


def test_a_corridors_axis_shows_in_both_covariances(robot):
    """The base faces 60 degrees off the corridor, and the lidar 130, so a matrix in the wrong axes points elsewhere."""
    simulation = Simulation(Scenario("corridor", duration_s=4, rest_s=1, rig_rpy_deg=(0, 0, 60), **SMALL))
    drive(robot, simulation)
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
    robot.wait_for_diagnostic("estimate", lambda r: (r["status"], r["level"]) == ("degenerate", DiagnosticStatus.WARN))
