"""How the node finds its inputs, and copes with their timing."""

import importlib.util
import time
from dataclasses import replace

import pytest

pytest.importorskip("rclpy", reason="needs rclpy: source ROS 2, or run `make test-node`")

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from nav_msgs.msg import Odometry, Path
from robot import (
    NO_TF,
    NODE,
    assert_published,
    library_estimates,
    message_of,
    pose_of,
    stamp_ns,
    warehouse_scans,
)
from sensor_msgs.msg import Imu, PointCloud2
from std_srvs.srv import Trigger

from mola_lo_py.simulation import START_NS

LIDAR_ALONE = (*NO_TF, "-p", "use_imu:=false")


@pytest.fixture(scope="module")
def scans():
    return warehouse_scans()


def test_with_defaults_and_no_tf_the_only_topics_are_taken_until_the_usual_one_is_published(robot, scans):
    robot.start()
    points = robot.connect(PointCloud2, "/ouster/points")
    robot.connect(Imu, "/ouster/imu")
    expected = library_estimates(scans)
    robot.play(map(message_of, scans), expected, points)
    assert_published(robot.odometry, expected)
    assert "Reading /ouster/points, reliable, since nobody publishes on /points" in robot.output
    assert "no frame 'base_link'" in robot.output
    assert ("tf2_ros is not installed" in robot.output) == (importlib.util.find_spec("tf2_ros") is None)

    robot.odometry.clear()
    robot.play(map(message_of, scans), expected, robot.connect(PointCloud2, "/points"))
    assert_published(robot.odometry, expected)


def test_silence_is_explained_with_the_topics_that_there_are(robot):
    robot.start(*NO_TF, "-r", "imu:=/xsens/imu")
    topics = [(PointCloud2, "/rear"), (PointCloud2, "/front"), (Imu, "/camera/imu"), (Path, "/xsens/imu")]
    publishers = [robot.node.create_publisher(*topic, 1) for topic in topics]
    robot.wait_for_output("Waiting for clouds: nobody publishes on /points; PointCloud2 topics: /front, /rear")
    robot.wait_for_output("/xsens/imu carries nav_msgs/msg/Path; Imu topics: /camera/imu")
    report = robot.wait_for_diagnostic("input", lambda report: report["level"] == DiagnosticStatus.ERROR)
    assert "/front, /rear" in report["message"]
    assert [publisher.get_subscription_count() for publisher in publishers] == [0, 0, 0, 0]


def test_an_external_attitude_levels_odom(robot, scans):
    key = "imu_gravity_correction.odometry_attitude"
    robot.start(*LIDAR_ALONE, "-p", f"{key}.enabled:=true", "-p", f"{key}.topic:=/wheels")
    points, wheels = robot.connect(PointCloud2, "points"), robot.connect(Odometry, "/wheels")
    for attitude_ns in range(START_NS, START_NS + 3 * 10**9, 5 * 10**7):
        message = Odometry(header=message_of(replace(scans[0], stamp_ns=attitude_ns)).header)
        message.pose.pose.orientation.x, message.pose.pose.orientation.w = np.sin(0.05), np.cos(0.05)
        wheels.publish(message)
    robot.wait_for_diagnostic("input", lambda report: float(report["attitude_rate_hz"]) > 0)
    robot.play(map(message_of, scans), [], points)
    robot.wait_for_odometry(5)
    np.testing.assert_allclose(pose_of(robot.odometry[0])[2, :3], [0, np.sin(0.1), np.cos(0.1)], atol=0.02)


def test_a_lidar_that_falls_silent_is_named_and_awaited_and_goes_on_where_it_was(robot, scans):
    """As when a bag is paused, or a driver restarts while a camera's clouds are the only ones."""
    robot.start(*LIDAR_ALONE, "-p", "use_sim_time:=true")
    points, expected = robot.connect(PointCloud2, "/ouster/points"), library_estimates(scans)
    robot.play(map(message_of, scans[:10]), expected[:10], points)
    camera = robot.node.create_publisher(PointCloud2, "/camera/points", 1)
    robot.node.destroy_publisher(points)
    robot.wait_for_output("nobody publishes on /ouster/points; PointCloud2 topics: /camera/points")
    assert camera.get_subscription_count() == 0
    robot.play(map(message_of, scans[10:]), expected, robot.connect(PointCloud2, "/ouster/points"))
    assert_published(robot.odometry, expected)


def test_a_looping_bag_starts_a_new_odom_once_and_the_path_stays_bounded(robot, scans):
    paths = robot.listen(Path, "/lidar_odometry/path")
    robot.start(*LIDAR_ALONE, "-p", "use_sim_time:=true", "-p", "node.path_poses:=3")
    points, expected = robot.connect(PointCloud2, "points"), library_estimates(scans)
    for _ in range(2):
        robot.odometry.clear()
        robot.play(map(message_of, scans), expected, points)
        assert_published(robot.odometry, expected)
    robot.wait_until(lambda: paths and len(paths[-1].poses) >= 3)
    assert max(len(path.poses) for path in paths) == 3
    assert all(sorted(path.poses, key=stamp_ns) == path.poses for path in paths)


def test_the_reset_service_makes_the_next_scan_the_origin(robot, scans):
    robot.start(*LIDAR_ALONE)
    points = robot.connect(PointCloud2, "points")
    robot.play(map(message_of, scans[:10]), library_estimates(scans[:10]), points)
    assert np.linalg.norm(pose_of(robot.odometry[-1])[:3, 3]) > 0.5
    assert robot.call(Trigger, "reset").success
    robot.odometry.clear()
    expected = library_estimates(scans[10:])
    robot.play(map(message_of, scans[10:]), expected, points)
    assert_published(robot.odometry, expected)
    np.testing.assert_allclose(pose_of(robot.odometry[0]), np.eye(4), atol=1e-9)


@pytest.mark.parametrize("option", [None, "node.shift_uptime_stamps:=false", "use_sim_time:=true"])
def test_stamps_since_power_on_are_shifted_to_the_wall_clock(robot, scans, option):
    robot.start(*LIDAR_ALONE, *(["-p", option] if option else []))
    scans = [replace(scan, stamp_ns=scan.stamp_ns - START_NS + 500 * 10**9) for scan in scans[:6]]
    expected = library_estimates(scans)
    points, started_ns = robot.connect(PointCloud2, "points"), time.time_ns()
    robot.play(map(message_of, scans), expected, points)
    if option:
        assert_published(robot.odometry, expected)
        return
    stamps_ns = [started_ns, *map(stamp_ns, robot.odometry), time.time_ns()]
    assert (np.diff(stamps_ns) > 0).all()
    shift_s = (stamps_ns[-2] - expected[-1].stamp_ns) * 1e-9
    robot.wait_for_diagnostic("frames", lambda report: abs(float(report["stamp_shift_s"]) - shift_s) < 1e-3)
    assert "from its power-on" in robot.output


def test_a_late_node_drops_and_counts_its_oldest_scans_and_predicts_across_them(robot, scans):
    robot.start(*LIDAR_ALONE, "-p", "node.queued_scans:=1", command=NODE)
    messages, points = [message_of(scan) for scan in scans], robot.connect(PointCloud2, "points")
    for first in range(0, len(scans), 4):
        for message in messages[first : first + 4]:  # All at once.
            points.publish(message)
        robot.wait_until(lambda last=scans[first + 3]: last.end_ns in map(stamp_ns, robot.odometry))
    kept = [scan for scan in scans if scan.end_ns in map(stamp_ns, robot.odometry)]
    assert len(kept) < len(scans)
    assert_published(robot.odometry, library_estimates(kept))
    robot.wait_for_diagnostic("input", lambda report: report["dropped_scans"] == str(len(scans) - len(kept)))
    assert "cannot keep up" in robot.output
