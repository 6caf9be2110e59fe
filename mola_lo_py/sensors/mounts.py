"""Where the sensors sit on the robot, from static transforms."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from mola_lo_py.geometry import Array

log = logging.getLogger(__name__)


def frame_name(frame_id: str) -> str:
    """ROS 1 data may begin a frame with a slash, which tf2 ignores."""
    return frame_id.removeprefix("/")


class TransformTree:
    """Static transforms. As in tf2, a frame has one parent, and the latest word on it counts."""

    def __init__(self) -> None:
        self._links: dict[str, tuple[str, Array]] = {}  # child: (parent, T_parent_child)

    def add(self, message: Any) -> None:
        """From a geometry_msgs/TransformStamped."""
        parent, child = frame_name(message.header.frame_id), frame_name(message.child_frame_id)
        t, q = message.transform.translation, message.transform.rotation
        values = np.array([t.x, t.y, t.z, q.x, q.y, q.z, q.w])
        if not (abs(values) < 1e9).all() or abs(np.linalg.norm(values[3:]) - 1) > 0.1:
            log.warning("The static transform from %r to %r is not a valid pose, and is ignored.", parent, child)
            return
        T_parent_child = np.eye(4)
        T_parent_child[:3, :3], T_parent_child[:3, 3] = Rotation.from_quat(values[3:]).as_matrix(), values[:3]
        self._links[child] = parent, T_parent_child

    def __contains__(self, frame: str) -> bool:
        return frame in self._links or any(parent == frame for parent, _ in self._links.values())

    def lookup(self, target: str, source: str) -> Array | None:
        """`T_target_source`, or None if no chain joins the two."""
        above_target = self._ancestors(target)
        for frame, T_frame_source in self._ancestors(source).items():
            if frame in above_target:
                return np.asarray(np.linalg.inv(above_target[frame]) @ T_frame_source)
        return None

    def _ancestors(self, frame: str) -> dict[str, Array]:
        """`T_ancestor_frame` by ancestor, from the frame itself upwards."""
        ancestors = {frame: np.eye(4)}
        while frame in self._links and self._links[frame][0] not in ancestors:  # Broken data may hold a loop.
            parent, T_parent_child = self._links[frame]
            ancestors[parent] = T_parent_child @ ancestors[frame]
            frame = parent
        return ancestors


@dataclass(frozen=True)
class Mounts:
    pose_frame: str
    """The base of the two transforms: the base frame, or the lidar's when the data knows no other."""
    T_base_lidar: Array
    T_base_imu: Array | None
    """None if there is no IMU or no telling where it is."""


def find_mounts(tree: TransformTree, base_frame: str, lidar_frame: str, imu_frame: str | None) -> Mounts:
    base, lidar = frame_name(base_frame), frame_name(lidar_frame)
    T_base_lidar = tree.lookup(base, lidar)
    if T_base_lidar is None:
        if base in tree:
            log.warning("No static transform joins %r to %r, so poses are the lidar's.", base, lidar)
        else:
            log.info("The data knows no frame %r (setting base_frame), so poses are those of %r.", base, lidar)
        base, T_base_lidar = lidar, np.eye(4)
    if imu_frame is None:
        return Mounts(base, T_base_lidar, None)
    T_base_imu = tree.lookup(base, frame_name(imu_frame))
    if T_base_imu is None:
        log.warning("No static transform joins the IMU's frame %r to %r; going on without the IMU.", imu_frame, base)
    return Mounts(base, T_base_lidar, T_base_imu)
