"""Starts the lidar odometry node. `--show-args` lists the arguments."""

import runpy
from pathlib import Path

from ament_index_python import get_package_share_path
from launch.actions import DeclareLaunchArgument, OpaqueFunction
from launch.conditions import IfCondition
from launch.substitutions import LaunchConfiguration
from launch_ros.actions import Node
from launch_ros.parameter_descriptions import ParameterValue

from launch import LaunchDescription

LARGE_CLOUDS = runpy.run_path(str(Path(__file__).with_name("large_clouds.py")))["environment"]()
ARGUMENTS = {
    "points": ("points", "The PointCloud2 topic. If nobody publishes on the default, the only one there is."),
    "imu": ("imu", "The Imu topic, likewise."),
    "params_file": ("", "A ROS parameter file of settings."),
    "namespace": ("", "The namespace of the node and its topics."),
    "rviz": ("false", "Whether RViz is started, with a ready view."),
}
# These become parameters only when given, so that they do not undo the parameter file.
PARAMETERS = {
    "base_frame": (str, "The frame whose pose is estimated; base_link unless set."),
    "odom_frame": (str, "The fixed frame; odom unless set."),
    "publish_tf": (bool, "Whether odom_frame -> base_frame is broadcast; true unless set."),
    "use_imu": (bool, "Whether an IMU is used if there is one; true unless set."),
    "use_sim_time": (bool, "Whether the node's clock follows /clock; false unless set."),
    "map": (str, "A PCD or PLY cloud to localise in."),
    "initial_pose": (str, "X,Y,Z,YAW_DEG in that map. Without it, the node waits for /initialpose."),
    "save_map": (str, "Keep the whole map, and save it in this PLY or PCD file on ~/save_map and at the end."),
}
SETTING_OF = {"initial_pose": "localization.initial_pose", "save_map": "mapping.file"}


def generate_launch_description():
    arguments = ARGUMENTS | {name: ("", text) for name, (_, text) in PARAMETERS.items()}
    declared = [
        DeclareLaunchArgument(name, default_value=default, description=text)
        for name, (default, text) in arguments.items()
    ]
    return LaunchDescription([*declared, OpaqueFunction(function=nodes)])


def nodes(context):
    given, config = context.launch_configurations, get_package_share_path("mola_lo_py") / "config"
    overrides = {
        SETTING_OF.get(name, name): ParameterValue(LaunchConfiguration(name), value_type=kind)
        for name, (kind, _) in PARAMETERS.items()
        if given[name]
    }
    files = [Path(given["params_file"]).expanduser()] if given["params_file"] else []
    if not all(file.is_file() for file in files):
        # launch_ros would only warn, and run on the defaults.
        raise FileNotFoundError(f"params_file {given['params_file']!r} is not a file")
    odometry = Node(
        package="mola_lo_py",
        executable="lidar_odometry",
        name="lidar_odometry",
        namespace=given["namespace"] or None,
        parameters=[*files, overrides],
        remappings=[("points", given["points"]), ("imu", given["imu"])],
        additional_env=LARGE_CLOUDS,
        output="screen",
        sigkill_timeout="120",  # Saving a large map takes longer than the usual 10 s.
    )
    fixed_frame = "map" if given["map"] else given["odom_frame"] or "odom"
    rviz = Node(
        package="rviz2",
        executable="rviz2",
        namespace=given["namespace"] or None,
        arguments=["-d", str(config / "lidar_odometry.rviz"), "-f", fixed_frame],
        parameters=[{"use_sim_time": overrides.get("use_sim_time", False)}],
        condition=IfCondition(given["rviz"]),
    )
    return [odometry, rviz]
