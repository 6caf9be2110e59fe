"""Saving a map and localising in one, without TF."""

import pytest

pytest.importorskip("rclpy", reason="needs rclpy: source ROS 2, or run `make test-node`")

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from geometry_msgs.msg import PoseWithCovarianceStamped
from robot import (
    NO_TF,
    assert_published,
    library_estimates,
    message_of,
    pose_of,
    stamp_ns,
    surveyed_room,
)
from scipy.spatial import cKDTree
from sensor_msgs.msg import PointCloud2
from std_srvs.srv import Trigger

from mola_lo_py.files.clouds import read_cloud, write_cloud

LIDAR_ALONE = (*NO_TF, "-p", "use_imu:=false")


def click(robot, near, off_m=0.7, frame="map", answer="Searching the map"):
    """As RViz's 2D Pose Estimate does, 15 degrees off."""
    message, yaw = PoseWithCovarianceStamped(), np.arctan2(near[1, 0], near[0, 0]) + np.radians(15)
    message.header.frame_id, pose = frame, message.pose.pose
    pose.position.x, pose.position.y = near[0, 3] + off_m, near[1, 3]
    pose.orientation.z, pose.orientation.w = np.sin(yaw / 2), np.cos(yaw / 2)
    publisher, before = robot.node.create_publisher(PoseWithCovarianceStamped, "initialpose", 1), robot.output
    robot.wait_until(publisher.get_subscription_count)
    publisher.publish(message)
    robot.wait_until(lambda: robot.output.count(answer) > before.count(answer))


def test_the_map_is_saved_on_request_at_a_reset_and_at_the_end_and_none_is_overwritten_unasked(robot):
    robot.start(*LIDAR_ALONE, "-p", "mapping.file:=maps/site.ply")
    simulation, scans, surfaces = surveyed_room()
    folder, points = robot.folder / "maps", robot.connect(PointCloud2, "points")
    assert "no scan" in robot.call(Trigger, "save_map").message and not folder.exists()

    def assert_shows_the_room(name, first_scan):
        T_world_odom = simulation.T_world_base(first_scan.end_ns) @ simulation.T_base_lidar
        saved = read_cloud(folder / name).points @ T_world_odom[:3, :3].T + T_world_odom[:3, 3]
        assert len(saved) > 2000 and np.quantile(cKDTree(surfaces).query(saved)[0], 0.9) < 0.1

    robot.play(map(message_of, scans[:15]), library_estimates(scans[:15]), points)
    answer = robot.call(Trigger, "save_map")
    assert answer.success and str(folder / "site.ply") in answer.message
    assert_shows_the_room("site.ply", scans[0])

    robot.call(Trigger, "reset")
    robot.odometry.clear()
    robot.play(map(message_of, scans[25:]), library_estimates(scans[25:]), points)
    assert robot.interrupt() == 0
    assert sorted(file.name for file in folder.iterdir()) == ["site.1.ply", "site.2.ply", "site.ply"]
    for name, first_scan in (("site.ply", scans[0]), ("site.1.ply", scans[0]), ("site.2.ply", scans[25])):
        assert_shows_the_room(name, first_scan)


def test_no_map_pose_is_published_until_a_click_near_enough_and_odom_is_untouched(robot):
    simulation, scans, surfaces = surveyed_room()
    write_cloud(robot.folder / "site.pcd", surfaces)
    poses = robot.listen(PoseWithCovarianceStamped, "/lidar_odometry/map_pose")
    robot.start(*LIDAR_ALONE, "-p", "map:=site.pcd")
    expected, points = library_estimates(scans), robot.connect(PointCloud2, "points")
    assert "mapping.file" in robot.call(Trigger, "save_map").message
    truth = simulation.T_world_base([scan.end_ns for scan in scans]) @ simulation.T_base_lidar

    click(robot, truth[0], frame="odom", answer="Ignoring an initial pose in 'odom'")
    click(robot, truth[0], off_m=np.nan, answer="must be finite")
    click(robot, truth[0], off_m=200)
    robot.play(map(message_of, scans[:10]), expected[:10], points)
    robot.wait_for_diagnostic("estimate", lambda report: report["published"] == "10")
    report = robot.wait_for_diagnostic("localization", lambda report: report["agreement"] != "unknown")
    assert (report["level"], report["state"]) == (DiagnosticStatus.WARN, "searching") and not poses

    click(robot, truth[10])
    robot.play(map(message_of, scans[10:]), expected, points)
    robot.wait_until(lambda: poses and stamp_ns(poses[-1]) == scans[-1].end_ns)
    assert len(poses) >= 10 and poses[-1].header.frame_id == "map"
    np.testing.assert_allclose(list(map(pose_of, poses)), truth[-len(poses) :], atol=0.06)
    assert 0 < poses[-1].pose.covariance[0] < 0.1**2
    assert_published(robot.odometry, expected)
    robot.wait_for_diagnostic("localization", lambda report: report["level"] == DiagnosticStatus.OK)
