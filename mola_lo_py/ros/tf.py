"""All use of tf2_ros, which rclpy's wheels lack. It is imported only when the node needs TF."""

import re

from geometry_msgs.msg import Transform, TransformStamped, Vector3
from nav_msgs.msg import Odometry
from rclpy.node import Node
from rclpy.time import Time
from tf2_ros import Buffer, TransformBroadcaster, TransformListener

from mola_lo_py.sensors.mounts import TransformTree


class Listener:
    """Hears TF until `stop`. Mounts are rigid, so they are looked up once."""

    def __init__(self, node: Node) -> None:
        self._buffer = Buffer()
        self._listener = TransformListener(self._buffer, node)

    def parents(self) -> dict[str, str]:
        """By child frame."""
        return dict(re.findall(r"^Frame (.+) exists with parent (.+)\.$", self._buffer.all_frames_as_string(), re.M))

    def tree(self) -> TransformTree:
        """The latest of every transform, in the form in which a bag's are searched."""
        tree = TransformTree()
        for child, parent in self.parents().items():
            if self._buffer.can_transform(parent, child, Time()):
                tree.add(self._buffer.lookup_transform(parent, child, Time()))
        return tree

    def stop(self) -> None:
        self._listener.unregister()


class Broadcaster:
    def __init__(self, node: Node) -> None:
        self._broadcaster = TransformBroadcaster(node)

    def send(self, odometry: Odometry) -> None:
        pose = odometry.pose.pose
        translation = Vector3(x=pose.position.x, y=pose.position.y, z=pose.position.z)
        transform = Transform(translation=translation, rotation=pose.orientation)
        self._broadcaster.sendTransform(
            TransformStamped(header=odometry.header, child_frame_id=odometry.child_frame_id, transform=transform)
        )
