"""launch_testing of lidar_odometry.launch.py: with no arguments, on a robot whose topics have a driver's names."""

import tempfile
import unittest
from pathlib import Path

import pytest

pytest.importorskip("launch_testing", reason="needs launch_testing, which rclpy's wheels lack: source ROS 2")

import numpy as np
import yaml
from ament_index_python import get_package_share_path
from launch_testing import asserts, post_shutdown_test
from launch_testing.actions import ReadyToTest
from rclpy.time import Time
from robot import (
    PATIENCE_S,
    Robot,
    enter_own_domain,
    included,
    link,
    matrix,
    message_of,
    needs_colcon_build,
    stamp_ns,
)
from sensor_msgs.msg import Imu, PointCloud2
from tf2_ros import Buffer, StaticTransformBroadcaster, TransformListener

from launch import LaunchDescription
from mola_lo_py.simulation import Scenario, Simulation


@pytest.mark.launch_test
def generate_test_description():
    needs_colcon_build()
    folder, environment = tempfile.TemporaryDirectory(), pytest.MonkeyPatch()
    enter_own_domain(folder.name, environment)
    actions = [included("lidar_odometry.launch.py"), ReadyToTest()]
    return LaunchDescription(actions), {"folder": folder, "environment": environment}


class TestRunning(unittest.TestCase):
    def test_tf_leads_from_odom_to_the_lidar(self, proc_output, folder):
        robot = Robot(Path(folder.name))
        self.addCleanup(robot.close)
        mount = {"lidar_xyz": (0.4, -0.2, 0.6), "lidar_rpy_deg": (0, 10, 90)}
        simulation = Simulation(Scenario("warehouse", lidar="spin16", columns=512, duration_s=20, rest_s=1, **mount))
        buffer = Buffer()
        self.listener, mounts = TransformListener(buffer, robot.node), StaticTransformBroadcaster(robot.node)
        mounts.sendTransform(
            [link("base_link", "lidar", simulation.T_base_lidar), link("base_link", "imu", simulation.T_base_imu)]
        )
        proc_output.assertWaitFor("Ready", timeout=PATIENCE_S)
        points, imu = robot.connect(PointCloud2, "/ouster/points"), robot.connect(Imu, "/ouster/imu")
        messages = (message_of(each, imu_frame="imu") for each in simulation.measurements())
        robot.stream(messages, points, imu, until=lambda: len(robot.odometry) >= 25)

        stamps_ns = [stamp_ns(robot.odometry[0]), stamp_ns(robot.odometry[24])]
        robot.wait_until(lambda: buffer.can_transform("odom", "lidar", Time(nanoseconds=stamps_ns[1])))
        found = [buffer.lookup_transform("odom", "lidar", Time(nanoseconds=each)).transform for each in stamps_ns]
        first, last = (matrix(each.translation, each.rotation) for each in found)
        true_first, true_last = simulation.T_world_base(stamps_ns) @ simulation.T_base_lidar
        assert np.linalg.norm((true_last - true_first)[:3, 3]) > 0.5
        np.testing.assert_allclose(np.linalg.inv(first) @ last, np.linalg.inv(true_first) @ true_last, atol=0.05)

        view = yaml.safe_load((get_package_share_path("mola_lo_py") / "config/lidar_odometry.rviz").read_text())
        shown = [each["Topic"]["Value"] for each in view["Visualization Manager"]["Displays"] if "Topic" in each]
        assert [robot.node.count_publishers(topic) for topic in shown] == [0, 1, 1, 1, 1]  # There is no map.


@post_shutdown_test()
class TestEnded(unittest.TestCase):
    def test_exit_status_is_zero(self, proc_info, folder, environment):
        environment.undo()
        folder.cleanup()
        asserts.assertExitCodes(proc_info)
