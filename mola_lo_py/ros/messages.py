"""Estimates as ROS messages."""

from builtin_interfaces.msg import Time
from geometry_msgs.msg import Point, Pose, Quaternion, Twist, Vector3
from nav_msgs.msg import Odometry

from mola_lo_py.estimate import Estimate
from mola_lo_py.files.trajectories import position_and_quaternion


def odometry_message(estimate: Estimate, odom_frame: str, pose_frame: str) -> Odometry:
    """An Estimate already has the frames and the order of this message."""
    seconds, nanoseconds = divmod(estimate.stamp_ns, 10**9)
    x, y, z, qx, qy, qz, qw = position_and_quaternion(estimate.pose)
    vx, vy, vz, wx, wy, wz = estimate.twist.tolist()

    message = Odometry(child_frame_id=pose_frame)
    message.header.frame_id = odom_frame
    message.header.stamp = Time(sec=seconds, nanosec=nanoseconds)
    message.pose.pose = Pose(position=Point(x=x, y=y, z=z), orientation=Quaternion(x=qx, y=qy, z=qz, w=qw))
    message.pose.covariance = estimate.covariance.flatten()
    message.twist.twist = Twist(linear=Vector3(x=vx, y=vy, z=vz), angular=Vector3(x=wx, y=wy, z=wz))
    message.twist.covariance = estimate.twist_covariance.flatten()
    return message
