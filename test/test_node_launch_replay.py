"""launch_testing of replay.launch.py, against `mola-lo run` on the same bag."""

import tempfile
import unittest
from pathlib import Path

import pytest

pytest.importorskip("launch_testing", reason="needs launch_testing, which rclpy's wheels lack: source ROS 2")

import numpy as np
from launch_testing import asserts, post_shutdown_test
from launch_testing.actions import ReadyToTest
from robot import Robot, enter_own_domain, included, needs_colcon_build, pose_of, stamp_ns, unhurried
from rosgraph_msgs.msg import Clock

from launch import LaunchDescription
from mola_lo_py import Config
from mola_lo_py.cli.run import run
from mola_lo_py.files.trajectories import read_tum
from mola_lo_py.simulation import Scenario, Simulation
from mola_lo_py.simulation.bag import write_bag


@pytest.mark.launch_test
def generate_test_description():
    needs_colcon_build()
    folder, environment = tempfile.TemporaryDirectory(), pytest.MonkeyPatch()
    enter_own_domain(folder.name, environment)
    out = Path(folder.name)
    list(write_bag(Simulation(Scenario("warehouse", lidar="spin16", duration_s=4, rest_s=1)), out / "bag"))
    run(out / "bag", out, Config())
    replay = included("replay.launch.py", bag=str(out / "bag"), params_file=unhurried(out))
    return LaunchDescription([replay, ReadyToTest()]), {"folder": folder, "environment": environment}


class TestRunning(unittest.TestCase):
    def test_every_scan_gives_the_pose_that_run_gives(self, folder):
        robot, offline = Robot(Path(folder.name)), read_tum(Path(folder.name, "trajectory.tum"))
        self.addCleanup(robot.close)
        clock = robot.listen(Clock, "/clock")
        robot.wait_until(lambda: robot.odometry and stamp_ns(robot.odometry[-1]) == offline.stamps_ns[-1])
        count = len(robot.odometry)
        assert count >= 20 and list(map(stamp_ns, robot.odometry)) == offline.stamps_ns[-count:].tolist()
        np.testing.assert_allclose(list(map(pose_of, robot.odometry)), offline.poses[-count:], atol=1e-6)
        assert abs(clock[-1].clock.sec - robot.odometry[-1].header.stamp.sec) <= 1


@post_shutdown_test()
class TestEnded(unittest.TestCase):
    def test_exit_statuses_are_zero(self, proc_info, folder, environment):
        environment.undo()
        folder.cleanup()
        asserts.assertExitCodes(proc_info)
