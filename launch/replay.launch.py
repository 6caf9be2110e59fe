"""Starts the node, and plays a bag once it is ready. It takes the arguments of lidar_odometry.launch.py too."""

import runpy
from pathlib import Path

from launch.actions import (
    DeclareLaunchArgument,
    IncludeLaunchDescription,
    OpaqueFunction,
    RegisterEventHandler,
    Shutdown,
)
from launch.conditions import IfCondition
from launch.event_handlers import OnProcessExit
from launch.launch_description_sources import PythonLaunchDescriptionSource
from launch_ros.actions import Node

from launch import LaunchDescription

LARGE_CLOUDS = runpy.run_path(str(Path(__file__).with_name("large_clouds.py")))["environment"]()


def generate_launch_description():
    odometry = PythonLaunchDescriptionSource(str(Path(__file__).with_name("lidar_odometry.launch.py")))
    return LaunchDescription(
        [
            DeclareLaunchArgument("bag", description="A ROS 2 or ROS 1 bag."),
            DeclareLaunchArgument("rate", default_value="1.0", description="Times real time."),
            DeclareLaunchArgument("loop", default_value="false", description="Whether the bag starts over at its end."),
            IncludeLaunchDescription(odometry, launch_arguments=[("use_sim_time", "true")]),
            OpaqueFunction(function=playback),
        ]
    )


def playback(context):
    given = context.launch_configurations
    loops, has_view = (IfCondition(given[name]).evaluate(context) for name in ("loop", "rviz"))
    player = Node(
        package="mola_lo_py",
        executable="play_bag",
        arguments=[str(Path(given["bag"]).expanduser()), f"--rate={given['rate']}", *(["--loop"] if loops else [])],
        additional_env=LARGE_CLOUDS,
        output="screen",
    )

    def end_all(event, context):
        leave_result_on_view = has_view and event.action is player and event.returncode == 0
        return None if leave_result_on_view or context.is_shutdown else Shutdown()

    return [RegisterEventHandler(OnProcessExit(on_exit=end_all)), player]
