"""KITTI odometry and raw folders. Every pose is the lidar's."""

import logging
import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mola_lo_py.errors import InputError
from mola_lo_py.files.scan_folders import read_bin
from mola_lo_py.files.scan_times import USUAL_RATE_HZ, for_files, from_names, read_times
from mola_lo_py.files.tables import Table, content_lines, read_table
from mola_lo_py.files.trajectories import Trajectory, are_rotations, poses_from, read_kitti
from mola_lo_py.geometry import Array, lie
from mola_lo_py.jit import kernel
from mola_lo_py.schema import Auto
from mola_lo_py.sensors.measurements import ImuSample, Scan

log = logging.getLogger(__name__)

ELEVATION_CORRECTION_DEG = 0.205  # KITTI's HDL-64E reads this much too low.
_EARTH_RADIUS_M = 6378137.0
# Columns of an OXTS record. The similar af al au and wf wl wu are in a levelled frame, not the unit's own.
_ACCELERATION, _ANGULAR_VELOCITY, _OXTS_COLUMNS = slice(11, 14), slice(17, 20), 30


@dataclass(frozen=True)
class KittiDrive:
    """One drive, from `open_kitti`. Scans are read as they are asked for."""

    folder: Path
    raw: bool
    """A raw drive, as opposed to an odometry sequence."""
    scan_files: list[Path]
    stamps_ns: Array
    T_lidar_imu: Array | None
    """None if the drive has no usable IMU."""

    def scans(self) -> Iterator[Scan]:
        """With corrected elevations. KITTI's points carry no times."""
        for path, stamp_ns in zip(self.scan_files, self.stamps_ns.tolist(), strict=True):
            points = read_bin(path, 4)
            raise_elevations(points, math.radians(ELEVATION_CORRECTION_DEG))
            yield Scan(stamp_ns, points[:, :3], intensities=points[:, 3])

    def imu_samples(self) -> Iterator[ImuSample]:
        if self.T_lidar_imu is not None:
            for stamp_ns, record in self._oxts():
                yield ImuSample(stamp_ns, record[_ACCELERATION], record[_ANGULAR_VELOCITY])

    def truth(self) -> Trajectory:
        """At the scans' stamps. A raw drive's is in an east-north-up frame, a sequence's in its first pose."""
        return self._raw_truth() if self.raw else self._sequence_truth()

    def _sequence_truth(self) -> Trajectory:
        name = f"{self.folder.name}.txt"
        inside = sorted((self.folder / "poses").glob("*.txt"))
        places = [self.folder / "poses.txt", self.folder / "poses" / name, self.folder.parent.parent / "poses" / name]
        path = _first_file(*places, *(inside if len(inside) == 1 else []))
        if path is None:
            raise InputError(f"no truth for {self.folder}: looked for {', '.join(map(str, places))}")
        poses = lidar_poses(read_kitti(path), self.folder / "calib.txt")
        return Trajectory(self.stamps_ns, for_files(poses, self.scan_files, path))

    def _raw_truth(self) -> Trajectory:
        from scipy.spatial.transform import Rotation  # Slow to import, and a run does not need it.

        if self.T_lidar_imu is None:
            raise InputError(f"no truth for {self.folder}: it needs oxts/ and calib_imu_to_velo.txt")
        stamps_ns, records = (np.array(column) for column in zip(*self._oxts(), strict=True))
        latitude, longitude = np.radians(records[:, :2].T)
        mercator = np.column_stack([longitude, np.log(np.tan(np.pi / 4 + latitude / 2))])
        positions = np.column_stack([_EARTH_RADIUS_M * np.cos(latitude[0]) * mercator, records[:, 2]])
        T_world_imu = poses_from(positions - positions[0], Rotation.from_euler("xyz", records[:, 3:6]).as_matrix())
        lidar = Trajectory(stamps_ns, T_world_imu @ np.linalg.inv(self.T_lidar_imu))
        covered = self.stamps_ns[lidar.covers(self.stamps_ns)]
        if not len(covered):
            raise InputError(f"no truth for {self.folder}: its OXTS records and its scans share no time")
        return Trajectory(covered, lidar.at(covered))

    def _oxts(self) -> Iterator[tuple[int, Array]]:
        paths = _numbered(self.folder / "oxts" / "data", ".txt")
        times = self.folder / "oxts" / "timestamps.txt"
        for path, stamp_ns in zip(paths, for_files(read_times(times), paths, times).tolist(), strict=True):
            table = read_table(path)
            if table.width != _OXTS_COLUMNS:
                raise table.error(0, f"{table.width} values; an OXTS record has {_OXTS_COLUMNS}")
            yield stamp_ns, table.numbers(range(_OXTS_COLUMNS))[0]


def is_kitti(folder: Path) -> bool:
    return any(any(folder.glob(pattern)) for pattern in ("velodyne/*.bin", "velodyne_points/data", "sequences/*"))


def open_kitti(folder: Path, rate_hz: float | Auto = "auto") -> KittiDrive:
    """`folder` holds velodyne/ (an odometry sequence) or velodyne_points/ (a raw drive)."""
    folder = folder.resolve()
    if (folder / "velodyne_points").is_dir():
        if rate_hz != "auto":
            log.warning("A raw drive's scans share a clock with its IMU, so input.scan_rate_hz is not used.")
        paths = _numbered(folder / "velodyne_points" / "data", ".bin")
        times = folder / "velodyne_points" / "timestamps.txt"
        return KittiDrive(folder, True, paths, for_files(read_times(times), paths, times), _imu_mount(folder))
    if (folder / "velodyne").is_dir():
        paths = _numbered(folder / "velodyne", ".bin")
        return KittiDrive(folder, False, paths, _sequence_stamps(folder / "times.txt", paths, rate_hz), None)
    if sequences := sorted(path.parent for path in folder.glob("sequences/*/velodyne")):
        raise InputError(f"{folder} is a whole KITTI data set; name one sequence, such as {sequences[0]}")
    raise InputError(f"{folder} is not a KITTI drive: it has neither velodyne/ nor velodyne_points/")


def find_calibration(poses_file: Path) -> Path | None:
    """The calib.txt that belongs to a file of camera poses."""
    folder = poses_file.resolve().parent
    if folder.name != "poses":
        return _first_file(folder / "calib.txt")
    return _first_file(folder.parent / "sequences" / poses_file.stem / "calib.txt", folder.parent / "calib.txt")


def lidar_poses(camera_poses: Array, calibration: Path) -> Array:
    """KITTI's truth is the left camera's motion. This is the lidar's, in the lidar's axes."""
    T_camera_lidar = _rigid(_calibration(calibration, "Tr", 12).reshape(3, 4), calibration)
    return np.asarray(np.linalg.inv(T_camera_lidar) @ camera_poses @ T_camera_lidar)


@kernel
def raise_elevations(points: Array, angle: float) -> None:
    """Turn each of (N, 4) float32 points upwards about the sensor, in place."""
    cos, sin = np.float32(math.cos(angle)), np.float32(math.sin(angle))
    for i in range(len(points)):
        x, y, z = points[i, 0], points[i, 1], points[i, 2]
        horizontal = np.sqrt(x * x + y * y)
        if horizontal > 0:
            shrink = cos - sin * z / horizontal
            points[i, 0], points[i, 1], points[i, 2] = x * shrink, y * shrink, z * cos + horizontal * sin


def _first_file(*paths: Path) -> Path | None:
    return next((path for path in paths if path.is_file()), None)


def _numbered(folder: Path, suffix: str) -> list[Path]:
    paths = [path for path in folder.glob(f"*{suffix}") if path.stem.isdecimal()]
    if not paths:
        raise InputError(f"{folder} holds no numbered {suffix} files")
    return sorted(paths, key=lambda path: int(path.stem))


def _sequence_stamps(times: Path, paths: list[Path], rate_hz: float | Auto) -> Array:
    if rate_hz == "auto":
        if times.exists():
            return for_files(read_times(times), paths, times)
        if (named_ns := from_names(paths)) is not None:
            return named_ns
        log.info("There is no %s, so the scans are taken to come at %g Hz.", times, rate_hz := USUAL_RATE_HZ)
    if int(paths[-1].stem) > 10**9:
        raise InputError(f"{paths[-1]} is not numbered as KITTI's scans are; give their times in {times}")
    return np.array([round(int(path.stem) * 1e9 / rate_hz) for path in paths], dtype=np.int64)


def _imu_mount(folder: Path) -> Array | None:
    if not (folder / "oxts").is_dir():
        return None
    path = _first_file(folder / "calib_imu_to_velo.txt", folder.parent / "calib_imu_to_velo.txt")
    if path is None:
        log.warning("No calib_imu_to_velo.txt in or beside %s; going on without the IMU.", folder)
        return None
    return _rigid(np.column_stack([_calibration(path, "R", 9).reshape(3, 3), _calibration(path, "T", 3)]), path)


def _calibration(path: Path, key: str, count: int) -> Array:
    for number, line in content_lines(path):
        name, _, values = line.partition(":")
        if name.strip() == key:
            table = Table(path, [], [values.replace(",", " ").split()], [number])
            if table.width != count:
                raise table.error(0, f"{key} has {table.width} values, not {count}")
            return np.asarray(table.numbers(range(count))[0])
    raise InputError(f"{path} has no line '{key}: ...'")


def _rigid(matrix: Array, source: Path) -> Array:
    if not are_rotations(matrix[None, :, :3])[0]:
        raise InputError(f"the calibration in {source} is not a rigid transform")
    return lie.checked_transform(str(source), np.vstack([matrix, (0, 0, 0, 1)]))
