"""Starts the lidar odometry node. `--show-args` lists the arguments."""

from pathlib import Path

from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchDescription

# These become parameters only when given, so that they do not undo the parameter file.
PARAMETERS = {
    "base_frame": (str, "The frame whose pose is estimated; base_link unless set."),
    "odom_frame": (str, "The fixed frame; odom unless set."),
    "publish_tf": (bool, "Whether odom_frame -> base_frame is broadcast; true unless set."),
    "use_sim_time": (bool, "Whether the node's clock follows /clock; false unless set."),
}


def generate_launch_description():
    return LaunchDescription(
        [
            DeclareLaunchArgument("points", default_value="points", description="The PointCloud2 topic."),
            DeclareLaunchArgument("imu", default_value="imu", description="The Imu topic."),
            DeclareLaunchArgument("params_file", default_value="", description="A ROS parameter file of settings."),
            *(
                DeclareLaunchArgument(name, default_value="", description=text)
                for name, (_, text) in PARAMETERS.items()
            ),
            OpaqueFunction(function=odometry_node),
        ]
    )


def odometry_node(context):
    given = context.launch_configurations
    overrides = {
        name: ParameterValue(LaunchConfiguration(name), value_type=kind)
        for name, (kind, _) in PARAMETERS.items()
        if given[name]
    }
    files = [Path(given["params_file"]).expanduser()] if given["params_file"] else []
    if not all(file.is_file() for file in files):
        # launch_ros would only warn, and run on the defaults.
        raise FileNotFoundError(f"params_file {given['params_file']!r} is not a file")
    node = Node(
        package="mola_lo_py",
        executable="lidar_odometry",
        name="lidar_odometry",
        parameters=[*files, overrides],
        remappings=[("points", given["points"]), ("imu", given["imu"])],
        output="screen",
    )
    return [node]
