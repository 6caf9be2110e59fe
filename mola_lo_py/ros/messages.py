"""ROS messages: their classes by name, and estimates as messages."""

import functools
import importlib
import importlib.util
from typing import Any

from builtin_interfaces.msg import Time
from geometry_msgs.msg import PoseWithCovariance, TransformStamped
from nav_msgs.msg import Odometry
from std_msgs.msg import Header

from mola_lo_py.estimate import Estimate
from mola_lo_py.files.trajectories import position_and_quaternion
from mola_lo_py.geometry import Array

CLOUD = "sensor_msgs/msg/PointCloud2"


@functools.cache
def message_class(message_type: str) -> Any:
    """None if its package is not installed."""
    package, _, name = message_type.split("/")
    return importlib.util.find_spec(package) and getattr(importlib.import_module(f"{package}.msg"), name)


def header(stamp_ns: int, frame: str) -> Header:
    seconds, nanoseconds = divmod(stamp_ns, 10**9)
    return Header(stamp=Time(sec=seconds, nanosec=nanoseconds), frame_id=frame)


def odometry_message(stamp_ns: int, odom_frame: str, pose_frame: str, estimate: Estimate) -> Odometry:
    """An Estimate already has the frames and the order of this message."""
    message = Odometry(header=header(stamp_ns, odom_frame), child_frame_id=pose_frame)
    message.pose = pose_with_covariance(estimate.pose, estimate.covariance)
    v, w = message.twist.twist.linear, message.twist.twist.angular
    v.x, v.y, v.z, w.x, w.y, w.z = estimate.twist.tolist()
    message.twist.covariance = estimate.twist_covariance.flatten()
    return message


def pose_with_covariance(pose: Array, covariance: Array) -> PoseWithCovariance:
    message = PoseWithCovariance(covariance=covariance.flatten())
    p, q = message.pose.position, message.pose.orientation
    p.x, p.y, p.z, q.x, q.y, q.z, q.w = position_and_quaternion(pose)
    return message


def transform_message(stamp_ns: int, parent: str, child: str, T_parent_child: Array) -> TransformStamped:
    message = TransformStamped(header=header(stamp_ns, parent), child_frame_id=child)
    p, q = message.transform.translation, message.transform.rotation
    p.x, p.y, p.z, q.x, q.y, q.z, q.w = position_and_quaternion(T_parent_child)
    return message
