"""A bag as a recording: its topics chosen, its mounts found, its messages decoded."""

import logging
from collections.abc import Iterator
from itertools import islice
from typing import Any

import numpy as np

from mola_lo_py.config import Config
from mola_lo_py.files import topics
from mola_lo_py.files.bags import TRANSFORMS, Bag, is_static_tf
from mola_lo_py.notices import Notices
from mola_lo_py.sensors.decoding import decode_attitude
from mola_lo_py.sensors.measurements import Measurement
from mola_lo_py.sensors.mounts import (
    GivenMounts,
    Mounts,
    TransformTree,
    find_imu,
    find_lidar,
    find_mounts,
    frame_name,
    pose_of,
)
from mola_lo_py.sensors.pipeline import Pipeline
from mola_lo_py.sensors.timing import header_stamp_ns

log = logging.getLogger(__name__)

_TF_WATCH_NS, _MOST_TF_LINKS = 5 * 10**9, 50_000
_RIGID = 0.01  # In metres, and in radians.


class BagSource:
    def __init__(self, bag: Bag, config: Config) -> None:
        self._bag, self._base_frame = bag, frame_name(config.base_frame)
        self._notices = Notices(log)
        self._lidar, lidar_frame = topics.lidar_topic(bag, config.lidar_topic)
        self._lidar_frame = self._named(lidar_frame)
        attitude = config.imu_gravity_correction.odometry_attitude
        self._attitude = topics.attitude_topic(bag, attitude.topic) if attitude.enabled else None
        self.scan_count = bag.counts[self._lidar]

        imus = topics.imu_samples(bag, config.imu_topic) if config.use_imu else {}
        imu_frames = {topic: self._named(topics.frame_of(message)) for topic, message in imus.items()}
        given = GivenMounts.parse(config.mounts)
        tree = self._transforms(given, list(imu_frames.values()))

        def is_mounted(frame: str) -> bool:
            T_base_lidar = find_lidar(tree, self._base_frame, self._lidar_frame, given)
            base = self._lidar_frame if T_base_lidar is None else self._base_frame
            lidar = Mounts(base, np.eye(4), None)
            return find_imu(tree, lidar, self._lidar_frame, frame or self._base_frame, given) is not None

        imu = topics.imu_topic(bag, imus, self._lidar, is_mounted)
        self._imu_frame = imu_frames[imu] if imu else None
        self.mounts = find_mounts(tree, self._base_frame, self._lidar_frame, self._imu_frame, given)
        self._imu = None if self.mounts.T_base_imu is None else imu
        log.info(
            "Reading clouds from %s, %s.", self._lidar.name, f"the IMU from {self._imu.name}" if self._imu else "no IMU"
        )

    def measurements(self, pipeline: Pipeline) -> Iterator[Measurement | None]:
        for topic, message in self._bag.messages(list(filter(None, (self._lidar, self._imu, self._attitude)))):
            if topic == self._imu:
                yield pipeline.decoded_imu(message) if self._is_in(self._imu_frame, message) else None
            elif topic == self._lidar:
                yield pipeline.decoded_cloud(message) if self._is_in(self._lidar_frame, message) else None
            else:
                yield decode_attitude(message)
        for topic, count in self._bag.undecodable.items():
            log.warning("Messages on %s that could not be decoded, and were skipped: %d.", topic.name, count)

    def detected(self) -> dict[str, Any]:
        return {
            "format": "ROS 1 bag" if self._lidar.encoding == "ros1" else "ROS 2 bag",
            "lidar_topic": self._lidar.name,
            "lidar_frame": self._lidar_frame,
            "imu_topic": self._imu.name if self._imu else None,
            "imu_frame": self._imu_frame,
            "attitude_topic": self._attitude.name if self._attitude else None,
            "truncated_files": sorted(map(str, self._bag.damaged.copy())),
        }

    def _named(self, frame: str) -> str:
        if not frame:
            self._notices.warning("Messages without a frame_id are taken to be in %r.", self._base_frame)
        return frame or self._base_frame

    def _is_in(self, frame: str | None, message: Any) -> bool:
        """Two sensors may publish on one topic."""
        found = topics.frame_of(message) or self._base_frame
        if found != frame:
            self._notices.warning("Skipping messages in frame %r on the topic of %r.", found, frame)
        return found == frame

    def _transforms(self, given: GivenMounts, imu_frames: list[str]) -> TransformTree:
        """/tf is read only if /tf_static leaves a sensor unjoined."""
        static = [
            link
            for _, each in self._bag.messages(list(filter(is_static_tf, self._bag.counts)))
            for link in each.transforms
        ]
        tree = TransformTree(static)
        unjoined = [frame for frame in imu_frames if tree.lookup(self._lidar_frame, frame) is None]
        if unjoined or find_lidar(tree, self._base_frame, self._lidar_frame, given) is None:
            return TransformTree([*_rigid_links(self._bag), *static])
        return tree


def _rigid_links(bag: Bag) -> list[Any]:
    """The transforms on /tf that hold still in its first seconds. One that moves is no mount."""
    moving_topics = [topic for topic in bag.counts if topic.message_type == TRANSFORMS and not is_static_tf(topic)]
    first: dict[str, Any] = {}
    moved: set[str] = set()
    links = (link for _, message in bag.messages(moving_topics) for link in message.transforms)
    for link in islice(links, _MOST_TF_LINKS):
        earliest = first.setdefault(link.child_frame_id, link)
        if header_stamp_ns(link) > header_stamp_ns(earliest) + _TF_WATCH_NS and header_stamp_ns(earliest):
            break
        if link.child_frame_id not in moved and link.transform != earliest.transform:
            before, now = pose_of(earliest), pose_of(link)
            if before is None or now is None or abs(now - before).max() > _RIGID:
                moved.add(link.child_frame_id)
    return [link for child, link in first.items() if child not in moved]
