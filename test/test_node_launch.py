"""The package as colcon installs it, started through the real `ros2` command."""

import re
from pathlib import Path

import pytest

pytest.importorskip("ros2launch", reason="needs ros2 launch, which rclpy's wheels lack: source ROS 2")

import numpy as np
from bag_builder import ROS1, livox_message, write_bag
from nav_msgs.msg import Odometry
from robot import (
    NO_TF,
    PATIENCE_S,
    assert_published,
    large_cloud_environment,
    library_estimates,
    message_of,
    needs_colcon_build,
    pose_of,
    unhurried,
    warehouse_scans,
)
from sensor_msgs.msg import PointCloud2

LAUNCH = ("ros2", "launch", "mola_lo_py", "lidar_odometry.launch.py")
REPLAY = (*LAUNCH[:-1], "replay.launch.py")


@pytest.fixture(autouse=True)
def installed():
    needs_colcon_build()


@pytest.fixture(scope="module")
def scans():
    return warehouse_scans()


def test_launch_without_arguments_gives_odometry_and_ends_cleanly(robot, scans):
    robot.start(command=LAUNCH)
    robot.stream(map(message_of, scans), robot.connect(PointCloud2, "points"), until=lambda: len(robot.odometry) >= 15)
    assert {(each.header.frame_id, each.child_frame_id) for each in robot.odometry} == {("odom", "lidar")}
    assert max(pose_of(each)[0, 3] for each in robot.odometry) > 1
    pid = re.search(r"started with pid \[(\d+)\]", robot.output)[1]
    assert ("config/fastdds.xml" in Path(f"/proc/{pid}/environ").read_text()) or not large_cloud_environment()
    assert robot.interrupt() == 0
    assert "process has finished cleanly" in robot.output
    assert "XMLPARSER" not in robot.output  # How Fast DDS refuses a profile.


def test_a_given_argument_overrides_the_parameter_file_and_the_others_leave_it_alone(robot, scans):
    (robot.folder / "robot.yaml").write_text(
        "lidar_odometry:\n  ros__parameters:\n    odom_frame: start\n    base_frame: chassis\n"
        "    node.queued_scans: 100\n"
    )
    arguments = ["params_file:=robot.yaml", "base_frame:=lidar", "publish_tf:=false", "use_sim_time:=true"]
    robot.start(*arguments, "points:=/ouster/points", command=LAUNCH)
    expected = library_estimates(scans)
    robot.play(map(message_of, scans), expected, robot.connect(PointCloud2, "/ouster/points"))
    assert_published(robot.odometry, expected, frames=("start", "lidar"))
    assert "chassis" not in robot.output
    assert robot.node.count_subscribers("/clock") == 1
    assert robot.node.count_publishers("/tf") == 0


def test_a_missing_parameter_file_stops_the_launch(robot):
    robot.start("params_file:=absent.yaml", command=LAUNCH)
    assert robot.process.wait(PATIENCE_S) != 0
    assert "'absent.yaml' is not a file" in robot.output


def test_a_bag_that_cannot_be_played_ends_the_replay(robot):
    robot.start("bag:=absent", command=REPLAY)
    robot.process.wait(PATIENCE_S)
    assert "No such file or directory: 'absent'" in robot.output


def test_a_ros_1_bag_of_livox_messages_is_replayed_in_a_loop_and_in_a_namespace(robot, scans):
    def entry(scan):
        rows = scan.points[::3], scan.time_offsets[::3], scan.intensities[::3]
        return "/rover/livox/lidar", scan.end_ns, livox_message(*rows, scan.stamp_ns, store=ROS1)

    bag = write_bag(robot.folder / "drive", "bag", map(entry, scans))
    odometry = robot.listen(Odometry, "/rover/lidar_odometry/odom")
    robot.start(
        f"bag:={bag}",
        "loop:=true",
        "namespace:=rover",
        "base_frame:=lidar",
        f"params_file:={unhurried(robot.folder)}",
        command=REPLAY,
    )
    robot.wait_until(lambda: len(odometry) >= 2 * len(scans))
    assert pose_of(odometry[len(scans) - 1])[0, 3] > 1
    np.testing.assert_allclose(pose_of(odometry[len(scans)]), np.eye(4), atol=1e-9)
    assert robot.interrupt() == 0


def test_ros2_run_starts_the_node(robot):
    robot.start("--ros-args", *NO_TF, command=("ros2", "run", "mola_lo_py", "lidar_odometry"))
    robot.wait_for_output("Ready")
    assert robot.interrupt() == 0


def test_ros2_run_finds_the_command_line_tool(robot):
    robot.start("config", command=("ros2", "run", "mola_lo_py", "mola-lo"))
    assert robot.process.wait(PATIENCE_S) == 0
    assert "base_frame" in robot.output
