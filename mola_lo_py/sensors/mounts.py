"""Where the sensors sit on the robot, from static transforms."""

import logging
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from mola_lo_py.errors import InputError
from mola_lo_py.geometry import Array
from mola_lo_py.node_config import MountsConfig
from mola_lo_py.notices import Notices

log = logging.getLogger(__name__)


def frame_name(frame_id: str) -> str:
    """ROS 1 data may begin a frame with a slash, which tf2 ignores."""
    return frame_id.removeprefix("/")


class TransformTree:
    """Static transforms. As in tf2, a frame has one parent, and the latest word on it counts."""

    def __init__(self) -> None:
        self._links: dict[str, tuple[str, Array]] = {}  # child: (parent, T_parent_child)
        self._notices = Notices(log)

    def add(self, message: Any) -> None:
        """From a geometry_msgs/TransformStamped."""
        parent, child = frame_name(message.header.frame_id), frame_name(message.child_frame_id)
        t, q = message.transform.translation, message.transform.rotation
        values = np.array([t.x, t.y, t.z, q.x, q.y, q.z, q.w])
        if not (abs(values) < 1e9).all() or abs(np.linalg.norm(values[3:]) - 1) > 0.1:
            self._notices.warning("The transform from %r to %r is not a valid pose, and is ignored.", parent, child)
            return
        self._links[child] = parent, _pose(values[:3], Rotation.from_quat(values[3:]))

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


@dataclass(frozen=True)
class GivenMounts:
    """From the settings. They overrule TF."""

    T_base_lidar: Array | None = None
    T_base_imu: Array | None = None

    @classmethod
    def parse(cls, config: MountsConfig) -> "GivenMounts":
        return cls(_parsed("lidar", config.lidar_xyz_rpy_deg), _parsed("imu", config.imu_xyz_rpy_deg))


def find_mounts(
    tree: TransformTree, base_frame: str, lidar_frame: str, imu_frame: str | None, given: GivenMounts | None = None
) -> Mounts:
    base, lidar, given = frame_name(base_frame), frame_name(lidar_frame), given or GivenMounts()
    T_base_lidar = find_lidar(tree, base, lidar, given)
    if T_base_lidar is None:
        if base in tree:
            log.warning("No static transform joins %r to %r, so poses are the lidar's.", base, lidar)
        else:
            log.info("The data knows no frame %r (setting base_frame), so poses are those of %r.", base, lidar)
        base, T_base_lidar = lidar, np.eye(4)
    mounts = Mounts(base, T_base_lidar, None)
    if imu_frame is None:
        return mounts
    T_base_imu = find_imu(tree, mounts, lidar, frame_name(imu_frame), given)
    if T_base_imu is None:
        log.warning("No static transform joins the IMU's frame %r to %r; going on without the IMU.", imu_frame, base)
    return Mounts(base, T_base_lidar, T_base_imu)


def find_lidar(tree: TransformTree, base_frame: str, lidar_frame: str, given: GivenMounts) -> Array | None:
    return tree.lookup(base_frame, lidar_frame) if given.T_base_lidar is None else given.T_base_lidar


def find_imu(tree: TransformTree, mounts: Mounts, lidar_frame: str, imu_frame: str, given: GivenMounts) -> Array | None:
    """`T_base_imu`. A lidar's own IMU may be joined to the base only through a lidar mount that was given."""
    if given.T_base_imu is not None:
        return given.T_base_imu
    if imu_frame != lidar_frame and (T_base_imu := tree.lookup(mounts.pose_frame, imu_frame)) is not None:
        return T_base_imu
    T_lidar_imu = tree.lookup(lidar_frame, imu_frame)
    return None if T_lidar_imu is None else mounts.T_base_lidar @ T_lidar_imu


def _parsed(sensor: str, text: str) -> Array | None:
    if text == "auto":
        return None
    # With commas, spaces separate nothing, so that a decimal comma is refused and not misread.
    words = text.strip(" []()").split("," if "," in text else None)
    with suppress(ValueError):
        values = np.array(words, dtype=float)
        if len(values) == 6 and (abs(values) < 1e4).all():
            return _pose(values[:3], Rotation.from_euler("xyz", values[3:], degrees=True))
    raise InputError(f"setting 'mounts.{sensor}_xyz_rpy_deg' must be auto or x y z roll pitch yaw, not {text!r}")


def _pose(translation: Array, rotation: Rotation) -> Array:
    pose = np.eye(4)
    pose[:3, :3], pose[:3, 3] = rotation.as_matrix(), translation
    return pose
