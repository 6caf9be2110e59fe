"""launch_testing of lidar_odometry.launch.py with a map: `map -> odom` on TF, and both services."""

import tempfile
import unittest
from pathlib import Path

import pytest

pytest.importorskip("launch_testing", reason="needs launch_testing, which rclpy's wheels lack: source ROS 2")

import numpy as np
from launch_testing import asserts, post_shutdown_test
from launch_testing.actions import ReadyToTest
from rclpy.qos import DurabilityPolicy, QoSProfile
from rclpy.time import Time
from robot import (
    Robot,
    enter_own_domain,
    included,
    link,
    matrix,
    message_of,
    needs_colcon_build,
    pose_of,
    surveyed_room,
    unhurried,
)
from scipy.spatial import cKDTree
from sensor_msgs.msg import PointCloud2
from std_srvs.srv import Trigger
from tf2_ros import Buffer, StaticTransformBroadcaster, TransformListener

from launch import LaunchDescription
from mola_lo_py.files.clouds import read_cloud, write_cloud


@pytest.mark.launch_test
def generate_test_description():
    needs_colcon_build()
    folder, environment = tempfile.TemporaryDirectory(), pytest.MonkeyPatch()
    enter_own_domain(folder.name, environment)
    simulation, scans, surfaces = surveyed_room()
    write_cloud(Path(folder.name, "site.ply"), surfaces)
    first = simulation.T_world_base(scans[0].end_ns)
    yaw_deg = np.degrees(np.arctan2(first[1, 0], first[0, 0]))
    node = included(
        "lidar_odometry.launch.py",
        map=f"{folder.name}/site.ply",
        initial_pose=",".join(map(str, [first[0, 3] + 0.7, *first[1:3, 3], yaw_deg - 15])),
        save_map=f"{folder.name}/today.pcd",
        use_imu="false",
        params_file=unhurried(folder.name),
    )
    return LaunchDescription([node, ReadyToTest()]), {"folder": folder, "environment": environment}


class TestRunning(unittest.TestCase):
    def test_tf_leads_from_the_map_to_the_base_also_after_a_reset(self, folder):
        robot, buffer, shown = Robot(Path(folder.name)), Buffer(), []
        self.addCleanup(robot.close)
        simulation, scans, surfaces = surveyed_room()
        self.listener = TransformListener(buffer, robot.node)
        StaticTransformBroadcaster(robot.node).sendTransform(link("base_link", "lidar", simulation.T_base_lidar))
        latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
        robot.node.create_subscription(PointCloud2, "/lidar_odometry/map", shown.append, latched)
        points = robot.connect(PointCloud2, "points")

        def assert_localised_after(part):
            robot.play(map(message_of, part), [], points)
            end = Time(nanoseconds=part[-1].end_ns)
            robot.wait_until(lambda: buffer.can_transform("map", "base_link", end))
            found = buffer.lookup_transform("map", "base_link", end).transform
            truth = simulation.T_world_base(part[-1].end_ns)
            np.testing.assert_allclose(matrix(found.translation, found.rotation), truth, atol=0.06)

        assert_localised_after(scans[:20])
        assert robot.call(Trigger, "save_map").success
        saved = read_cloud(Path(folder.name, "today.pcd")).points
        assert len(saved) > 2000 and np.quantile(cKDTree(surfaces).query(saved)[0], 0.9) < 0.1
        assert robot.call(Trigger, "reset").success
        assert_localised_after(scans[20:])
        robot.wait_for_odometry(21)
        assert np.linalg.norm(pose_of(robot.odometry[20])[:3, 3]) < 1e-6
        robot.wait_until(lambda: shown)
        assert (shown[0].header.frame_id, shown[0].width) == ("map", len(surfaces))


@post_shutdown_test()
class TestEnded(unittest.TestCase):
    def test_exit_status_is_zero(self, proc_info, folder, environment):
        environment.undo()
        folder.cleanup()
        asserts.assertExitCodes(proc_info)
