"""The package as colcon installs it, started through the real `ros2` command."""

import pytest

pytest.importorskip("ros2launch", reason="needs ros2 launch, which rclpy's wheels lack: source ROS 2")

from robot import (
    NO_TF,
    PATIENCE_S,
    assert_published,
    library_estimates,
    message_of,
    needs_colcon_build,
    robot_in_own_domain,
)
from sensor_msgs.msg import PointCloud2

from mola_lo_py.simulation import Scenario, Simulation

needs_colcon_build()

LAUNCH = ("ros2", "launch", "mola_lo_py", "lidar_odometry.launch.py")


@pytest.fixture
def robot(tmp_path, monkeypatch):
    with robot_in_own_domain(tmp_path, monkeypatch) as robot:
        yield robot


@pytest.fixture(scope="module")
def scans():
    return list(Simulation(Scenario("warehouse", lidar="spin16", columns=512, duration_s=1.5)).scans())


def test_launch_without_arguments_gives_odometry_and_ends_cleanly(robot, scans):
    robot.start(command=LAUNCH)
    expected = library_estimates(scans)
    robot.play(map(message_of, scans), expected, robot.connect(PointCloud2, "points"), period_s=0.1)
    assert_published(robot.odometry, expected)
    assert robot.interrupt() == 0
    assert "process has finished cleanly" in robot.output
    assert "XMLPARSER" not in robot.output  # How Fast DDS refuses a profile.


def test_a_given_argument_overrides_the_parameter_file_and_the_others_leave_it_alone(robot, scans):
    (robot.folder / "robot.yaml").write_text(
        "lidar_odometry:\n  ros__parameters:\n    odom_frame: start\n    base_frame: chassis\n"
    )
    arguments = ["params_file:=robot.yaml", "base_frame:=lidar", "publish_tf:=false", "use_sim_time:=true"]
    robot.start(*arguments, "points:=/ouster/points", command=LAUNCH)
    expected = library_estimates(scans)
    robot.play(map(message_of, scans), expected, robot.connect(PointCloud2, "/ouster/points"), period_s=0.1)
    assert_published(robot.odometry, expected, frames=("start", "lidar"))
    assert "chassis" not in robot.output
    assert robot.node.count_subscribers("/clock") == 1
    assert robot.node.count_publishers("/tf") == 0


def test_a_missing_parameter_file_stops_the_launch(robot):
    robot.start("params_file:=absent.yaml", command=LAUNCH)
    assert robot.process.wait(PATIENCE_S) != 0
    assert "'absent.yaml' is not a file" in robot.output


def test_a_bag_that_cannot_be_played_ends_the_replay(robot):
    robot.start("bag:=absent", command=(*LAUNCH[:-1], "replay.launch.py"))
    robot.process.wait(PATIENCE_S)
    assert "No such file or directory: 'absent'" in robot.output and "Traceback" not in robot.output


def test_ros2_run_starts_the_node(robot):
    robot.start("--ros-args", *NO_TF, command=("ros2", "run", "mola_lo_py", "lidar_odometry"))
    robot.wait_for_output("Ready")
    assert robot.interrupt() == 0


def test_ros2_run_finds_the_command_line_tool(robot):
    robot.start("config", command=("ros2", "run", "mola_lo_py", "mola-lo"))
    assert robot.process.wait(PATIENCE_S) == 0
    assert "base_frame" in robot.output
