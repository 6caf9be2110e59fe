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
from mola_lo_py.files.bag_files import is_bag_file
from mola_lo_py.files.kitti import is_kitti, open_kitti
from mola_lo_py.files.read_ahead import read_ahead
from mola_lo_py.files.scan_folders import ScanFolder, scan_files
from mola_lo_py.sensors.measurements import ImuSample, Measurement, Scan
from mola_lo_py.sensors.mounts import GivenMounts, Mounts
from mola_lo_py.sensors.pipeline import Pipeline

log = logging.getLogger(__name__)


class _Source(Protocol):
    scan_count: int
    mounts: Mounts

    def measurements(self, pipeline: Pipeline) -> Iterator[Measurement | None]:
        """Runs on a thread of its own, and so may use the pipeline only to decode."""

    def detected(self) -> dict[str, Any]: ...


class Recording:
    def __init__(self, source: _Source, stack: ExitStack) -> None:
        self._source, self._stack = source, stack
        self.scan_count, self.mounts = source.scan_count, source.mounts

    def play(self, pipeline: Pipeline) -> Iterator[list[Estimate]]:
        """Give the pipeline one measurement after another, and yield its answer to each scan and any other answers."""
        for measurement in read_ahead(self._source.measurements(pipeline), self._stack):
            if (estimates := pipeline.add(measurement)) or isinstance(measurement, Scan):
                yield estimates

    def detected(self) -> dict[str, Any]:
        """What was found in the data so far, ready for JSON."""
        return self._source.detected()


@contextmanager
def open_recording(path: Path, config: Config) -> Iterator[Recording]:
    if not path.exists():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
    with ExitStack() as stack:
        yield Recording(_source(path, config, stack), stack)


def _source(path: Path, config: Config, stack: ExitStack) -> _Source:
    if path.name == "metadata.yaml" or (path.name in ("velodyne", "velodyne_points") and is_kitti(path.parent)):
        path = path.parent
    has_bag = path.is_dir() and any(map(is_bag_file, path.iterdir()))
    if not has_bag and (is_kitti(path) or (files := scan_files(path))):
        if config.imu_gravity_correction.odometry_attitude.enabled:
            raise InputError(f"imu_gravity_correction.odometry_attitude needs a bag, and {path} is not one")
        return _KittiSource(path, config) if is_kitti(path) else _FolderSource(path, files, config)
    # Only bags pay for importing rosbags.
    from mola_lo_py.files.bag_source import BagSource
    from mola_lo_py.files.bags import Bag

    if config.input.scan_rate_hz != "auto":
        log.warning("A bag's messages have their own stamps, so input.scan_rate_hz is not used.")
    return BagSource(Bag(path, stack), config)


class _KittiSource:
    def __init__(self, folder: Path, config: Config) -> None:
        if config.mounts != Config().mounts:
            log.warning("A KITTI drive has its own calibration, so the settings under mounts are not used.")
        self._drive = open_kitti(folder, config.input.scan_rate_hz)
        self.scan_count = len(self._drive.scan_files)
        self.mounts = Mounts("velodyne", np.eye(4), self._drive.T_lidar_imu if config.use_imu else None)

    def measurements(self, pipeline: Pipeline) -> Iterator[Measurement]:
        streams: list[Iterator[Scan | ImuSample]] = [self._drive.scans()]
        if self.mounts.T_base_imu is not None:
            streams.append(self._drive.imu_samples())
        return heapq.merge(*streams, key=lambda measurement: measurement.stamp_ns)

    def detected(self) -> dict[str, Any]:
        return {"format": "KITTI raw" if self._drive.raw else "KITTI odometry"}


class _FolderSource:
    def __init__(self, path: Path, files: list[Path], config: Config) -> None:
        self._folder = ScanFolder(path, files, config.input.scan_rate_hz)
        self.scan_count = len(self._folder.files)
        T_base_lidar = GivenMounts.parse(config.mounts).T_base_lidar
        self.mounts = (
            Mounts("lidar", np.eye(4), None) if T_base_lidar is None else Mounts(config.base_frame, T_base_lidar, None)
        )

    def measurements(self, pipeline: Pipeline) -> Iterator[Measurement]:
        return self._folder.scans(pipeline)

    def detected(self) -> dict[str, Any]:
        return {"format": f"{self._folder.kind} scans", "stamps_from": self._folder.stamps_from}
