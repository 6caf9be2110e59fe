"""Where the sensors sit on the robot, from static transforms."""

import logging
import math
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mola_lo_py.errors import InputError
from mola_lo_py.geometry import Array, lie
from mola_lo_py.node_config import MountsConfig
from mola_lo_py.notices import Notices

log = logging.getLogger(__name__)

# For when TF does not say: the frames of a lidar and of its own IMU, then the IMU's place and yaw in the former.
_BUILT_IN_IMUS = (
    (r".* livox_frame", (0.0, 0.0, 0.0), 0.0),  # The driver lets only the cloud's frame be renamed.
    (r"unilidar_lidar unilidar_imu", (-0.007698, -0.014655, 0.00667), 0.0),
    (r"(.*os1?)_sensor \1_imu", (0.006253, -0.011775, 0.007645), 0.0),
    (r"(.*os1?)_lidar \1_imu", (-0.006253, 0.011775, -0.028535), math.pi),
)


def frame_name(frame_id: str) -> str:
    """ROS 1 data may begin a frame with a slash, which tf2 ignores."""
    return frame_id.removeprefix("/")


def is_optical(frame: str) -> bool:
    """By REP 103 such a frame has z forward, x right and y down."""
    return "_optical" in frame


def pose_of(message: Any) -> Array | None:
    """`T_parent_child` of a geometry_msgs/TransformStamped. None if it holds no valid pose."""
    t, q = message.transform.translation, message.transform.rotation
    sine = math.hypot(q.x, q.y, q.z)
    if not (math.hypot(t.x, t.y, t.z) < 1e9 and abs(math.hypot(sine, q.w) - 1) <= 0.1):
        return None
    scale = 2 * math.atan2(sine, q.w) / sine if sine else 0.0
    return _pose((t.x, t.y, t.z), [scale * q.x, scale * q.y, scale * q.z])


class TransformTree:
    """Static transforms. As in tf2, a frame has one parent, and the latest word on it counts."""

    def __init__(self, messages: Iterable[Any] = ()) -> None:
        self._links: dict[str, tuple[str, Array]] = {}  # child: (parent, T_parent_child)
        self._notices = Notices(log)
        for message in messages:
            self.add(message)

    def add(self, message: Any) -> None:
        """From a geometry_msgs/TransformStamped."""
        parent, child = frame_name(message.header.frame_id), frame_name(message.child_frame_id)
        if (T_parent_child := pose_of(message)) is None:
            self._notices.warning("The transform from %r to %r is not a valid pose, and is ignored.", parent, child)
        else:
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
        if is_optical(lidar):
            log.warning(
                "%r is an optical frame, so its z is forward. For poses with x forward and z up, "
                'set mounts.lidar_xyz_rpy_deg to "0 0 0 -90 0 -90".',
                lidar,
            )
        base, T_base_lidar = lidar, np.eye(4)
    mounts = Mounts(base, T_base_lidar, None)
    if imu_frame is None:
        return mounts
    T_base_imu = find_imu(tree, mounts, lidar, frame_name(imu_frame), given)
    if T_base_imu is None:
        log.warning(
            "No static transform joins the IMU's frame %r to %r; going on without the IMU. "
            "mounts.imu_xyz_rpy_deg can stand in for it.",
            imu_frame,
            base,
        )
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
    if T_lidar_imu is None:
        T_lidar_imu = _built_in_imu(lidar_frame, imu_frame)
    return None if T_lidar_imu is None else mounts.T_base_lidar @ T_lidar_imu


def _built_in_imu(lidar_frame: str, imu_frame: str) -> Array | None:
    for frames, position, yaw in _BUILT_IN_IMUS:
        if re.fullmatch(frames, f"{lidar_frame} {imu_frame}"):
            return _pose(position, [0.0, 0.0, yaw])
    return None


def _parsed(sensor: str, text: str) -> Array | None:
    if text == "auto":
        return None
    # With commas, spaces separate nothing, so that a decimal comma is refused and not misread.
    words = text.strip(" []()").split("," if "," in text else None)
    with suppress(ValueError):
        values = np.array(words, dtype=float)
        if len(values) == 6 and (abs(values) < 1e4).all():
            roll, pitch, yaw = np.diag(np.radians(values[3:]))
            return _pose(values[:3], yaw, pitch, roll)
    raise InputError(f"setting 'mounts.{sensor}_xyz_rpy_deg' must be auto or x y z roll pitch yaw, not {text!r}")


def _pose(translation: ArrayLike, *rotation_vectors: ArrayLike) -> Array:
    pose = np.eye(4)
    pose[:3, 3] = translation
    for vector in rotation_vectors:
        pose[:3, :3] = pose[:3, :3] @ lie.exp_rotation(np.array(vector, dtype=float))
    return pose
