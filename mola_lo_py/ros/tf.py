"""All use of tf2_ros, which rclpy's wheels lack."""

from collections import deque

from geometry_msgs.msg import TransformStamped
from rclpy.node import Node
from tf2_ros import TransformBroadcaster, TransformListener

from mola_lo_py.sensors.mounts import TransformTree, frame_name
from mola_lo_py.sensors.timing import header_stamp_ns


class Tf:
    """Stands where a listener's Buffer would.

    A Buffer cannot tell the node's own transforms from another broadcaster's, and refuses those of a looping bag.
    Mounts are rigid, so the latest transform to each frame is all that is needed.
    """

    def __init__(self, node: Node, broadcast: bool) -> None:
        self._static: dict[str, TransformStamped] = {}
        self._moving: dict[str, TransformStamped] = {}
        self._sent: deque[tuple[int, str, str]] = deque(maxlen=1000)
        self._tree = TransformTree()
        self._broadcaster = TransformBroadcaster(node) if broadcast else None
        self._listener = TransformListener(self, node)

    def set_transform(self, transform: TransformStamped, authority: str) -> None:
        if _identity(transform) not in self._sent:
            self._moving[frame_name(transform.child_frame_id)] = transform

    def set_transform_static(self, transform: TransformStamped, authority: str) -> None:
        self._static[frame_name(transform.child_frame_id)] = transform

    def forget_moving(self) -> None:
        """Whoever still broadcasts is soon heard again."""
        self._moving = {}

    def parents(self) -> dict[str, str]:
        """By child frame, as others broadcast them."""
        return {child: frame_name(link.header.frame_id) for child, link in (self._static | self._moving).items()}

    def tree(self) -> TransformTree:
        for link in (self._static | self._moving).values():
            self._tree.add(link)
        return self._tree

    def send(self, transform: TransformStamped) -> None:
        if self._broadcaster is not None:
            self._sent.appendleft(_identity(transform))
            self._broadcaster.sendTransform(transform)


def _identity(transform: TransformStamped) -> tuple[int, str, str]:
    return header_stamp_ns(transform), transform.header.frame_id, transform.child_frame_id
