"""Each odometry behind one interface.

A system is a generator. For every scan it converts the input to the form that its library wants, and makes the
library's calls, those for the IMU included, inside `with clock.scan()`. It yields the lidar's pose, with the stamp
of the instant that the pose describes.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np

from benchmarks.recordings import Recording
from mola_lo_py import Config, LidarOdometry
from mola_lo_py.geometry import Array
from mola_lo_py.sensors.measurements import ImuSample, Scan

Settings = dict[str, Any]
Poses = Iterator[tuple[int, Array]]


@dataclass
class Clock:
    seconds: list[float] = field(default_factory=list)

    @contextmanager
    def scan(self) -> Iterator[None]:
        started = time.perf_counter()
        yield
        self.seconds.append(time.perf_counter() - started)


def ours(recording: Recording, settings: Settings, threads: int, clock: Clock) -> Poses:
    config = Config()
    config.update({**settings, "threads": threads})
    odometry = LidarOdometry(config, T_base_imu=recording.T_lidar_imu)
    provisional = []
    for scan, samples in _with_imu(recording.scans, recording.imu, beyond_end=1):
        with clock.scan():
            for sample in samples:
                odometry.add_imu(sample.stamp_ns, sample.acceleration, sample.angular_velocity)
            estimate = odometry.add_scan(scan.stamp_ns, scan.points, scan.time_offsets)
        if estimate.status == "initializing":
            provisional.append(estimate)
            continue
        yield from ((each.stamp_ns, each.pose) for each in [*map(odometry.finalized, provisional), estimate])
        provisional.clear()
    yield from ((each.stamp_ns, each.pose) for each in map(odometry.finalized, provisional))


def kiss_icp(recording: Recording, settings: Settings, threads: int, clock: Clock) -> Poses:
    from kiss_icp.config import load_config
    from kiss_icp.kiss_icp import KissICP

    config = load_config(None).model_copy(deep=True)
    config.registration.max_num_threads = threads
    for key, value in settings.items():
        section, name = key.split(".")
        setattr(getattr(config, section), name, value)
    odometry = KissICP(config)
    for scan in recording.scans:
        points, times = _float64(scan), np.empty(0) if scan.time_offsets is None else scan.time_offsets
        with clock.scan():
            odometry.register_frame(points, times)
        # It deskews to the last point's time.
        yield scan.end_ns if config.data.deskew else _middle_ns(scan), odometry.last_pose


def small_gicp(recording: Recording, settings: Settings, threads: int, clock: Clock) -> Poses:
    """A registration library, used as in its KITTI example: constant velocity, against a voxel map or the last scan."""
    import small_gicp as library

    thinning = {"downsampling_resolution": settings.get("downsampling", 0.25), "num_threads": threads}
    thinning["num_neighbors"] = settings.get("neighbors", 10)
    voxels = library.GaussianVoxelMap(settings.get("voxel_size", 1.0))
    voxels.set_lru(horizon=100, clear_cycle=10)
    pose, step, last = np.eye(4), np.eye(4), None
    for scan in recording.scans:
        points = _float64(scan)
        with clock.scan():
            cloud, tree = library.preprocess_points(points, **thinning)
            if not settings.get("scan_to_scan"):
                if last is not None:
                    found = library.align(voxels, cloud, pose @ step, num_threads=threads).T_target_source
                    pose, step = found, np.linalg.inv(pose) @ found
                voxels.insert(cloud, pose)
            elif last is not None:
                step = library.align(last[0], cloud, last[1], step, num_threads=threads).T_target_source
                pose = pose @ step
            last = cloud, tree
        # It cannot deskew, and the best rigid fit of a skewed sweep is the pose halfway through.
        yield _middle_ns(scan), pose


def rko_lio(recording: Recording, settings: Settings, threads: int, clock: Clock) -> Poses:
    """With the IMU as its base frame, which spares it differentiating the gyroscope for a lever arm."""
    from rko_lio.config import LIOConfig
    from rko_lio.lio import LIO

    assert recording.T_lidar_imu is not None
    T_imu_lidar = np.linalg.inv(recording.T_lidar_imu)
    odometry = LIO(LIOConfig(**settings, max_num_threads=threads))
    # Its own reader gives it only the samples from before a sweep's end.
    for scan, samples in _with_imu(recording.scans, _at_least_100_hz(recording.imu), beyond_end=0):
        points = _float64(scan)
        offsets = np.zeros(len(points)) if scan.time_offsets is None else scan.time_offsets
        stamps_ns = scan.stamp_ns + np.rint(offsets * 1e9).astype(np.int64)
        with clock.scan():
            for sample in samples:
                odometry.add_imu_measurement(sample.acceleration, sample.angular_velocity, sample.stamp_ns)
            odometry.register_scan(points, stamps_ns, T_imu_lidar, scan.stamp_ns, scan.end_ns)
        # Its initialisation turns the frame at the second scan, and takes the first to have had the same pose.
        if not (odometry.config.initialization_phase and scan is recording.scans[0]):
            yield scan.end_ns, odometry.pose() @ T_imu_lidar


System = Callable[[Recording, Settings, int, Clock], Poses]
OURS = "mola_lo_py"
SYSTEMS: dict[str, System] = {OURS: ours, "kiss-icp": kiss_icp, "small_gicp": small_gicp, "rko-lio": rko_lio}


def _float64(scan: Scan) -> Array:
    return np.ascontiguousarray(scan.points, dtype=np.float64)


def _middle_ns(scan: Scan) -> int:
    return scan.stamp_ns + scan.end_offset_ns // 2


def _with_imu(scans: list[Scan], imu: list[ImuSample], beyond_end: int) -> Iterator[tuple[Scan, list[ImuSample]]]:
    """Each scan with the new samples from before its end, and `beyond_end` more."""
    counts = np.searchsorted([sample.stamp_ns for sample in imu], [scan.end_ns for scan in scans]) + beyond_end
    return zip(scans, (imu[first:last] for first, last in pairwise([0, *counts])), strict=True)


def _at_least_100_hz(imu: list[ImuSample]) -> list[ImuSample]:
    """RKO-LIO averages the samples between two scans, and at KITTI's 10 Hz there may be none."""
    offsets_ns = np.array([sample.stamp_ns - imu[0].stamp_ns for sample in imu])
    if np.median(np.diff(offsets_ns)) <= 10**7:
        return imu
    dense_ns = np.arange(0, offsets_ns[-1], 10**7)
    channels = np.array([[*sample.acceleration, *sample.angular_velocity] for sample in imu]).T
    values = np.column_stack([np.interp(dense_ns, offsets_ns, channel) for channel in channels])
    return [ImuSample(imu[0].stamp_ns + int(t), row[:3], row[3:]) for t, row in zip(dense_ns, values, strict=True)]
