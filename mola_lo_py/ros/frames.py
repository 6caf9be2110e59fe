"""What the node asks of TF and tells it, and what it does without it."""

import importlib.util
import logging
import time
from typing import TYPE_CHECKING

from nav_msgs.msg import Odometry
from rclpy.node import Node

from mola_lo_py.config import Config
from mola_lo_py.sensors.mounts import Mounts, TransformTree, find_mounts, frame_name
from mola_lo_py.sensors.notices import Notices

if TYPE_CHECKING:
    from mola_lo_py.ros import tf

log = logging.getLogger(__name__)

PATIENCE_S = 3.0


class Frames:
    def __init__(self, node: Node, config: Config) -> None:
        self._node = node
        self._base_frame = frame_name(config.base_frame)
        self._notices = Notices()
        self._first_asked: float | None = None
        self._listener: tf.Listener | None = None
        self._broadcaster: tf.Broadcaster | None = None
        if config.publish_tf:
            self._load_tf(broadcast=True)

    def mounts(self, lidar_frame: str, imu_frame: str | None) -> Mounts | None:
        """Where the sensors are, or None while that is awaited. Call until it answers."""
        self._first_asked = self._first_asked or time.monotonic()
        sensor_frames = {lidar_frame, imu_frame or lidar_frame}
        if self._listener is None and sensor_frames != {self._base_frame}:
            self._load_tf(broadcast=False)
        if self._listener is None:
            return find_mounts(TransformTree(), self._base_frame, lidar_frame, imu_frame)

        tree = self._listener.tree()
        missing = {frame for frame in sensor_frames if tree.lookup(self._base_frame, frame) is None}
        if missing and time.monotonic() < self._first_asked + PATIENCE_S:
            return None
        if lidar_frame in missing and self._base_frame in tree:
            self._notices.warning("Waiting for a transform from %r to the lidar's %r.", self._base_frame, lidar_frame)
            return None
        mounts = find_mounts(tree, self._base_frame, lidar_frame, imu_frame)
        self._avoid_second_parent(mounts.pose_frame, self._listener.parents())
        self._listener.stop()
        return mounts

    def broadcast(self, odometry: Odometry) -> None:
        if self._broadcaster is not None:
            self._broadcaster.send(odometry)

    def _load_tf(self, broadcast: bool) -> None:
        if importlib.util.find_spec("tf2_ros") is None:
            self._notices.warning(
                "tf2_ros is not installed, so no transform is read or broadcast: "
                "the odometry topic gives the pose of the cloud's own frame."
            )
            return
        from mola_lo_py.ros import tf

        self._listener = tf.Listener(self._node)
        self._broadcaster = tf.Broadcaster(self._node) if broadcast else None

    def _avoid_second_parent(self, child: str, parents: dict[str, str]) -> None:
        if self._broadcaster is not None and child in parents:
            self._broadcaster = None
            log.warning(
                "Not broadcasting a transform to %r, which already has the parent %r. "
                "Turn that broadcaster off, or set base_frame to the robot's root frame.",
                child,
                parents[child],
            )
