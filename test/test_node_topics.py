"""How the node finds its inputs, and copes with their timing."""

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
    robot_in_own_domain,
    stamp_ns,
)
from sensor_msgs.msg import Imu, PointCloud2
from std_srvs.srv import Trigger

from mola_lo_py.simulation import START_NS, Scenario, Simulation

LIDAR_ALONE = (*NO_TF, "-p", "use_imu:=false")


@pytest.fixture
def robot(tmp_path, monkeypatch):
    with robot_in_own_domain(tmp_path, monkeypatch) as robot:
        yield robot


@pytest.fixture(scope="module")
def scans():
    return list(Simulation(Scenario("warehouse", lidar="spin16", columns=512, duration_s=1.5)).scans())


def test_the_only_topics_are_taken_until_the_usual_one_is_published(robot, scans):
    robot.start(*NO_TF)
    points = robot.connect(PointCloud2, "/ouster/points")
    robot.connect(Imu, "/ouster/imu")
    expected = library_estimates(scans)
    robot.play(map(message_of, scans), expected, points)
    assert_published(robot.odometry, expected)
    assert "Reading /ouster/points, reliable, since nobody publishes on /points" in robot.output

    robot.odometry.clear()
    robot.play(map(message_of, scans), expected, robot.connect(PointCloud2, "/points"))
    assert_published(robot.odometry, expected)


def test_several_topics_are_listed_and_a_remapped_one_is_awaited(robot):
    robot.start(*NO_TF, "-r", "imu:=/xsens/imu")
    topics = [(PointCloud2, "/rear"), (PointCloud2, "/front"), (Imu, "/camera/imu")]
    publishers = [robot.node.create_publisher(*topic, 1) for topic in topics]
    robot.wait_for_output("Waiting for clouds: nobody publishes on /points; PointCloud2 topics: /front, /rear")
    robot.wait_for_output("nobody publishes on /xsens/imu; Imu topics: /camera/imu")
    report = robot.wait_for_diagnostic("input", lambda report: report["level"] == DiagnosticStatus.ERROR)
    assert "/front, /rear" in report["message"]
    assert [publisher.get_subscription_count() for publisher in publishers] == [0, 0, 0]


def test_an_external_attitude_levels_odom(robot, scans):
    key = "imu_gravity_correction.odometry_attitude"
    robot.start(*LIDAR_ALONE, "-p", f"{key}.enabled:=true", "-p", f"{key}.topic:=/wheels")
    points, wheels = robot.connect(PointCloud2, "points"), robot.connect(Odometry, "/wheels")
    for attitude_ns in range(START_NS, START_NS + 2 * 10**9, 5 * 10**7):
        message = Odometry(header=message_of(replace(scans[0], stamp_ns=attitude_ns)).header)
        message.pose.pose.orientation.x, message.pose.pose.orientation.w = np.sin(0.05), np.cos(0.05)
        wheels.publish(message)
    robot.play(map(message_of, scans), [], points)
    robot.wait_for_odometry(5)
    np.testing.assert_allclose(pose_of(robot.odometry[0])[2, :3], [0, np.sin(0.1), np.cos(0.1)], atol=0.02)


def test_a_looping_bag_and_a_reset_each_start_a_new_odom_and_path(robot, scans):
    paths = robot.listen(Path, "/lidar_odometry/path")
    robot.start(*LIDAR_ALONE, "-p", "use_sim_time:=true", "-p", "node.path_poses:=3")
    points, expected = robot.connect(PointCloud2, "points"), library_estimates(scans)
    for _ in range(2):
        robot.odometry.clear()
        robot.play(map(message_of, scans), expected, points, period_s=0.08)
        assert_published(robot.odometry, expected)
    assert max(len(path.poses) for path in paths) == 3
    assert all(sorted(path.poses, key=stamp_ns) == path.poses for path in paths)

    # No clock is published, as when a bag is paused.
    assert robot.call(Trigger, "reset").success
    robot.odometry.clear()
    later = [replace(scan, stamp_ns=scan.stamp_ns + 2 * 10**9) for scan in scans]
    expected = library_estimates(later)
    robot.play(map(message_of, later), expected, points)
    assert_published(robot.odometry, expected)


@pytest.mark.parametrize("option", [None, "node.shift_uptime_stamps:=false", "use_sim_time:=true"])
def test_stamps_since_power_on_are_shifted_to_the_wall_clock(robot, scans, option):
    robot.start(*LIDAR_ALONE, *(["-p", option] if option else []))
    scans = [replace(scan, stamp_ns=scan.stamp_ns - START_NS + 500 * 10**9) for scan in scans[:6]]
    points, expected, started_ns = robot.connect(PointCloud2, "points"), library_estimates(scans), time.time_ns()
    robot.play(map(message_of, scans), expected, points, period_s=0.1)
    if option:
        assert_published(robot.odometry, expected)
        return
    stamps_ns = [started_ns, *map(stamp_ns, robot.odometry), time.time_ns()]
    assert (np.diff(stamps_ns) > 0).all()
    report = robot.wait_for_diagnostic("frames", lambda report: float(report["stamp_shift_s"]) > 0)
    assert float(report["stamp_shift_s"]) == pytest.approx(started_ns * 1e-9 - 500, abs=5)
    assert "from its power-on" in robot.output


def test_a_late_node_drops_its_oldest_scans_and_counts_them(robot):
    robot.start(*LIDAR_ALONE, "-p", "node.queued_scans:=1", "-p", "registration.method:=vgicp", command=NODE)
    scans = list(Simulation(Scenario("warehouse", lidar="spin16", columns=512, duration_s=2)).scans())
    messages, points = [message_of(scan) for scan in scans[:10] + scans[11:]], robot.connect(PointCloud2, "points")
    for message in messages:  # All at once, but within the depth of the subscription.
        points.publish(message)
    robot.wait_until(lambda: robot.odometry and stamp_ns(robot.odometry[-1]) == scans[-1].end_ns)
    dropped = len(messages) - len(robot.odometry)
    assert dropped > 0
    robot.wait_for_diagnostic("input", lambda r: (r["dropped_scans"], r["scan_gaps"]) == (str(dropped), "1"))
