"""Whatever `mola-lo run` is given, behind one interface."""

import errno
import heapq
import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from mola_lo_py.config import Config
from mola_lo_py.errors import InputError
from mola_lo_py.estimate import Estimate
from mola_lo_py.files.bags import CLOUD, IMU, ODOMETRY, Bag, is_static_tf
from mola_lo_py.files.kitti import is_kitti, open_kitti
from mola_lo_py.files.salvage import Topic
from mola_lo_py.sensors.measurements import ImuSample, Scan
from mola_lo_py.sensors.mounts import GivenMounts, Mounts, TransformTree, find_mounts
from mola_lo_py.sensors.pipeline import Pipeline

log = logging.getLogger(__name__)

_ATTITUDE = "imu_gravity_correction.odometry_attitude"


class Recording(Protocol):
    scan_count: int
    mounts: Mounts

    def play(self, pipeline: Pipeline) -> Iterator[list[Estimate]]:
        """Give the pipeline one measurement after another, and yield its answer to each."""

    def detected(self) -> dict[str, Any]:
        """What was found in the data so far, ready for JSON."""


@contextmanager
def open_recording(path: Path, config: Config) -> Iterator[Recording]:
    if not path.exists():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    if path.name == "metadata.yaml":
        path = path.parent
    with ExitStack() as stack:
        yield _KittiRecording(path, config) if is_kitti(path) else _BagRecording(Bag(path, stack), config)


class _KittiRecording:
    def __init__(self, folder: Path, config: Config) -> None:
        if config.imu_gravity_correction.odometry_attitude.enabled:
            raise InputError(f"{_ATTITUDE} needs a bag with a {ODOMETRY} topic, and {folder} is a KITTI drive")
        if config.mounts != Config().mounts:
            log.warning("A KITTI drive has its own calibration, so the settings under mounts are not used.")
        self._drive = open_kitti(folder)
        self.scan_count = len(self._drive.scan_files)
        self.mounts = Mounts("velodyne", np.eye(4), self._drive.T_lidar_imu if config.use_imu else None)

    def play(self, pipeline: Pipeline) -> Iterator[list[Estimate]]:
        streams: list[Iterator[Scan | ImuSample]] = [self._drive.scans()]
        if self.mounts.T_base_imu is not None:
            streams.append(self._drive.imu_samples())
        return map(pipeline.add, heapq.merge(*streams, key=lambda measurement: measurement.stamp_ns))

    def detected(self) -> dict[str, Any]:
        return {"format": "KITTI raw" if self._drive.raw else "KITTI odometry"}


class _BagRecording:
    def __init__(self, bag: Bag, config: Config) -> None:
        self._bag = bag
        self._lidar = _lidar_topic(bag, config.lidar_topic)
        self._imu = _imu_topic(bag, config.imu_topic) if config.use_imu else None
        attitude = config.imu_gravity_correction.odometry_attitude
        self._attitude = _attitude_topic(bag, attitude.topic) if attitude.enabled else None
        self._lidar_frame = _frame_of(bag, self._lidar)
        if self._lidar_frame is None:
            raise InputError(f"no message on {self._lidar.name} in {bag.path} can be decoded as a PointCloud2")
        self._imu_frame = _frame_of(bag, self._imu) if self._imu else None
        if self._imu and self._imu_frame is None:
            log.warning("No message on %s can be decoded; going on without the IMU.", self._imu.name)
        self.scan_count = bag.counts[self._lidar]
        tree, given = _static_transforms(bag), GivenMounts.parse(config.mounts)
        self.mounts = find_mounts(tree, config.base_frame, self._lidar_frame, self._imu_frame, given)
        if self.mounts.T_base_imu is None:
            self._imu = None
        log.info(
            "Reading clouds from %s, %s.", self._lidar.name, f"the IMU from {self._imu.name}" if self._imu else "no IMU"
        )

    def play(self, pipeline: Pipeline) -> Iterator[list[Estimate]]:
        inputs = {CLOUD: pipeline.add_cloud, IMU: pipeline.add_imu, ODOMETRY: pipeline.add_attitude}
        for topic, message in self._bag.messages(list(filter(None, (self._lidar, self._imu, self._attitude)))):
            yield inputs[topic.message_type](message)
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
            "truncated_files": sorted(map(str, self._bag.damaged)),
        }


def _lidar_topic(bag: Bag, wanted: str) -> Topic:
    topics = _topics(bag, CLOUD, "lidar_topic", wanted)
    if not topics:
        others = ", ".join(sorted(f"{topic.name} ({topic.message_type})" for topic in bag.counts))
        raise InputError(f"{bag.path} has no PointCloud2 messages; it has {others or 'no readable messages at all'}")
    if len(topics) > 1:
        raise InputError(f"{bag.path} has several cloud topics: {_names(topics)}; choose with --set lidar_topic=NAME")
    return topics[0]


def _imu_topic(bag: Bag, wanted: str) -> Topic | None:
    topics = _topics(bag, IMU, "imu_topic", wanted)
    if len(topics) > 1:
        log.warning("Several IMU topics: %s. Going on without; choose with --set imu_topic=NAME.", _names(topics))
    return topics[0] if len(topics) == 1 else None


def _attitude_topic(bag: Bag, wanted: str) -> Topic:
    topics = _topics(bag, ODOMETRY, f"{_ATTITUDE}.topic", wanted)
    if not topics:
        raise InputError(f"{_ATTITUDE} is enabled, but {bag.path} has no {ODOMETRY} messages")
    if len(topics) > 1:
        raise InputError(
            f"{bag.path} has several odometry topics: {_names(topics)}; choose with --set {_ATTITUDE}.topic=NAME"
        )
    log.info("Reading the attitude from %s.", topics[0].name)
    return topics[0]


def _topics(bag: Bag, message_type: str, setting: str, wanted: str) -> list[Topic]:
    topics = [topic for topic in bag.counts if topic.message_type == message_type]
    if wanted == "auto":
        return topics
    if named := [topic for topic in topics if topic.name.lstrip("/") == wanted.lstrip("/")]:
        return named[:1]
    raise InputError(
        f"{setting} is {wanted!r}, but {bag.path} has no {message_type} there; it has {_names(topics) or 'none'}"
    )


def _names(topics: list[Topic]) -> str:
    return ", ".join(sorted(topic.name for topic in topics))


def _frame_of(bag: Bag, topic: Topic) -> str | None:
    return next((str(message.header.frame_id) for _, message in bag.messages([topic])), None)


def _static_transforms(bag: Bag) -> TransformTree:
    tree = TransformTree()
    for _, message in bag.messages(list(filter(is_static_tf, bag.counts))):
        for transform in message.transforms:
            tree.add(transform)
    return tree
