"""What the node asks of TF and tells it, and what it does without it."""

import importlib.util
import logging
import time
from typing import TYPE_CHECKING

import numpy as np
from rclpy.node import Node

from mola_lo_py.config import Config
from mola_lo_py.geometry import Array
from mola_lo_py.ros.messages import transform_message
from mola_lo_py.sensors.mounts import (
    GivenMounts,
    Mounts,
    TransformTree,
    find_imu,
    find_lidar,
    find_mounts,
    frame_name,
)

if TYPE_CHECKING:
    from mola_lo_py.ros.tf import Tf

log = logging.getLogger(__name__)

PATIENCE_S = 3.0


class Frames:
    def __init__(self, node: Node, config: Config) -> None:
        self._config = config
        self._base_frame, self._odom_frame = frame_name(config.base_frame), frame_name(config.odom_frame)
        self._given = GivenMounts.parse(config.mounts)
        self._first_asked: float | None = None
        self._tf: Tf | None = None
        if importlib.util.find_spec("tf2_ros") is not None:
            from mola_lo_py.ros import tf

            self._tf = tf.Tf(node, config.publish_tf)
        self.problems: dict[str, str] = {}
        """What is wrong now, by subject, for the diagnostics."""
        if config.publish_tf:
            self._complain_if_without_tf()

    def mounts(self, lidar_frame: str, imu_frame: str | None) -> Mounts | None:
        """The lidar's mount, or None while either sensor's is awaited. Call until it answers."""
        self._first_asked = self._first_asked or time.monotonic()
        tree, base = self._tree(), self._base_frame
        T_base_lidar = find_lidar(tree, base, lidar_frame, self._given)
        all_known = T_base_lidar is not None and (
            imu_frame is None
            or find_imu(tree, Mounts(base, T_base_lidar, None), lidar_frame, imu_frame, self._given) is not None
        )
        if not all_known and self._tf is not None and time.monotonic() < self._first_asked + PATIENCE_S:
            return None
        if T_base_lidar is None:
            self._complain_if_without_tf()
            if base in tree:
                self._complain("lidar", f"Waiting for a transform from {base!r} to the lidar's {lidar_frame!r}.")
                return None
        self.problems.pop("lidar", None)
        return find_mounts(tree, base, lidar_frame, None, self._given)

    def imu_mount(self, mounts: Mounts, lidar_frame: str, imu_frame: str) -> Array | None:
        """`T_base_imu`, if it is known by now."""
        T_base_imu = find_imu(self._tree(), mounts, lidar_frame, imu_frame, self._given)
        if T_base_imu is None:
            self._complain(
                "imu",
                f"No transform joins the IMU's frame {imu_frame!r} to {mounts.pose_frame!r}; going on with the lidar "
                "alone until one does. mounts.imu_xyz_rpy_deg can stand in for it.",
            )
        elif self.problems.pop("imu", None):
            log.info("The mount of %r is known now, so the IMU is used.", imu_frame)
        return T_base_imu

    def broadcast(self, stamp_ns: int, pose_frame: str, T_odom_base: Array) -> None:
        self._send("odom", stamp_ns, self._odom_frame, pose_frame, T_odom_base)

    def broadcast_map(self, stamp_ns: int, map_frame: str, T_map_odom: Array) -> None:
        if "odom" not in self.problems:  # Or `odom` is another source's, which this transform does not fit.
            self._send("map", stamp_ns, map_frame, self._odom_frame, T_map_odom)

    def reset(self) -> None:
        if self._tf is not None:
            self._tf.forget_moving()

    def _send(self, subject: str, stamp_ns: int, parent: str, child: str, T_parent_child: Array) -> None:
        if self._tf is None or not self._config.publish_tf:
            return
        if self._config.node.invert_tf:
            parent, child, T_parent_child = child, parent, np.linalg.inv(T_parent_child)
        if conflict := _conflict(self._tf.parents(), parent, child):
            self._complain(subject, f"Not broadcasting {parent} -> {child}: {conflict}.")
        else:
            self.problems.pop(subject, None)
            self._tf.send(transform_message(stamp_ns, parent, child, T_parent_child))

    def _tree(self) -> TransformTree:
        return TransformTree() if self._tf is None else self._tf.tree()

    def _complain_if_without_tf(self) -> None:
        if self._tf is None:
            self._complain("tf2_ros", "tf2_ros is not installed, so no transform is read or broadcast.")

    def _complain(self, subject: str, problem: str) -> None:
        if self.problems.get(subject) != problem:
            self.problems[subject] = problem
            log.warning("%s", problem)


def _conflict(parents: dict[str, str], parent: str, child: str) -> str | None:
    """Why a transform from `parent` to `child` would break the tree."""
    if child in parents:
        return (
            f"{child!r} already has the parent {parents[child]!r}. Turn that broadcaster off and call ~/reset, "
            "or set base_frame to the robot's root frame"
        )
    while parent in parents:
        parent = parents.pop(parent)  # Broken data may hold a loop.
    return "that would close a loop. Give odom_frame another name" if parent == child else None
