"""From a raw scan to a thinned cloud, and from that to where its points were at the sweep's end."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mola_lo_py.config import Config
from mola_lo_py.errors import InputError
from mola_lo_py.estimation.drawing import draw, taken
from mola_lo_py.estimation.motion import MotionModel
from mola_lo_py.estimation.state import State
from mola_lo_py.geometry import Array
from mola_lo_py.geometry.vectors import add_scaled, dot, put_vector, subtract, transformed, vector_at
from mola_lo_py.jit import kernel
from mola_lo_py.registration.cloud import Cloud
from mola_lo_py.registration.fit import LEAST_PAIRS
from mola_lo_py.registration.thinning import checked_per_point, checked_points, thin

_WANTED_POINTS = 5000
_SMALLEST_VOXEL, _LARGEST_VOXEL = 0.05, 2.0
_LONGEST_SWEEP_S = 2.0
_KNOT_SPACING_S = 0.0025
_LARGEST_CARRIER_M, _CARRIER_IN_SCENE = 3.0, 0.25


@dataclass(frozen=True)
class Sweep:
    end_ns: int
    cloud: Cloud
    """Each point in the lidar's frame at its own time, which is zero or negative."""
    voxel_size: float
    rows: Array
    """Where the cloud's points were in the scan."""
    raw_count: int
    duration_s: float

    @property
    def start_ns(self) -> int:
        return self.end_ns - round(self.duration_s * 1e9)

    def deskewed(self, motion: MotionModel, state: State) -> Cloud:
        """The cloud in the frame of `state`, which describes the sweep's end."""
        if self.duration_s == 0.0:
            return self.cloud
        times = np.arange(math.ceil(self.duration_s / _KNOT_SPACING_S) + 2) * -_KNOT_SPACING_S
        return self.cloud.with_points(_along_path(self.cloud.points, self.cloud.times, motion.path(state, times)))


@dataclass(frozen=True)
class RawScan:
    """A user's scan, checked."""

    end_ns: int
    points: Array
    times: Array | None
    end_offset_s: float
    intensities: Array | None


def raw_scan(
    stamp_ns: int, points: ArrayLike, time_offsets: ArrayLike | None, intensities: ArrayLike | None
) -> RawScan:
    points = checked_points("points", points)
    times = checked_per_point("time_offsets", time_offsets, len(points))
    end_offset_s = 0.0 if times is None else _last_time(times)
    weights = checked_per_point("intensities", intensities, len(points))
    return RawScan(stamp_ns + round(end_offset_s * 1e9), points, times, end_offset_s, weights)


class Sampler:
    """Thins scans on a voxel grid whose size follows the scene, so that a room and a motorway give as many points."""

    def __init__(self, config: Config) -> None:
        self.voxel_size = 0.3
        self._ranges = config.min_range, config.max_range
        self._weighted = config.registration.accumulation == "additive_weighted"
        self._settled = False
        self._returns = 0
        self._reach_m = 0.0

    def sweep(self, scan: RawScan) -> Sweep:
        rows = self._thin(scan.points)
        points = taken(scan.points, rows)
        self._reach_m = _reach_of_carrier(points)
        return self._sweep_of(scan, rows, points, self.voxel_size)

    def resampled(self, scan: RawScan, voxel_size: float) -> Sweep:
        """The last scan again, on another grid."""
        rows = thin(scan.points, voxel_size, *self._ranges)
        return self._sweep_of(scan, rows, taken(scan.points, rows), voxel_size)

    def _sweep_of(self, scan: RawScan, rows: Array, points: Array, voxel_size: float) -> Sweep:
        times = np.zeros(len(rows)) if scan.times is None else taken(scan.times, rows) - scan.end_offset_s
        count, duration_s = _keep_usable(rows, points, times, self._reach_m)
        if duration_s > _LONGEST_SWEEP_S:
            raise InputError(f"time_offsets must be seconds from stamp_ns, but they span {duration_s:g}")
        weights = None
        if self._weighted and scan.intensities is not None:
            # A point without intensity still counts a little, since some lidars report none at all.
            weights = np.nan_to_num(scan.intensities[rows[:count]], posinf=0.0).clip(1e-6, 1e9)
        cloud = Cloud.of(points[:count], times[:count], weights)
        return Sweep(scan.end_ns, cloud, voxel_size, rows[:count], self._returns, duration_s)

    def _thin(self, points: Array) -> Array:
        for _ in range(4):
            expected = self._returns
            rows, self._returns = draw(points, self.voxel_size, *self._ranges, expected)
            if 2 * self._returns < expected:  # The odds were too long for so few.
                rows, _ = draw(points, self.voxel_size, *self._ranges, self._returns)
            # A sparse scan must not drive the voxels down to where each holds one point.
            wanted = min(_WANTED_POINTS, 0.4 * self._returns)
            excess = len(rows) / max(wanted, 1)
            if self._returns < 3 * LEAST_PAIRS:
                break
            # The count goes roughly as size^-1.5. Small changes are made slowly, so that one odd scan matters little.
            urgent = excess > 2 or (not self._settled and not 0.7 < excess < 1.4)
            factor = excess ** (1 / 1.5) if urgent else max(excess, 0.25) ** 0.15
            self.voxel_size = min(max(self.voxel_size * factor, _SMALLEST_VOXEL), _LARGEST_VOXEL)
            if not urgent:
                break
        self._settled |= len(rows) >= LEAST_PAIRS
        return rows


def _reach_of_carrier(points: Array) -> float:
    """Within this range a point may be on the robot, or on whoever carries the lidar, and would hold the pose back.

    Giving up what is so near costs little: it is small beside the scene, and was seen from farther off on the way.
    """
    sample = points[:: len(points) // 300 + 1]
    if len(points) < 10 * LEAST_PAIRS:
        return 0.0
    squares = np.einsum("ij,ij->i", sample, sample)
    squares.sort()
    near, far = math.sqrt(squares[len(squares) // 12]), math.sqrt(squares[len(squares) * 9 // 10])
    return min(near, _CARRIER_IN_SCENE * far, _LARGEST_CARRIER_M)


@kernel
def _keep_usable(rows: Array, points: Array, times: Array, least_range: float) -> tuple[int, float]:
    """Move to the front the points that have a time and are far enough. Returns their count, and their span of time."""
    count, duration = 0, 0.0
    for i in range(len(rows)):
        point, time = vector_at(points, i, 0), times[i]
        if math.isfinite(time) and dot(point, point) >= least_range * least_range:
            put_vector(points, count, 0, point)
            rows[count], times[count] = rows[i], time
            count, duration = count + 1, max(duration, -time)
    return count, duration


def _last_time(times: Array) -> float:
    last = float(times.max(initial=-np.inf))
    if not math.isfinite(last):
        finite = times[np.isfinite(times)]
        last = float(finite.max()) if len(finite) else 0.0
    if abs(last) > 60.0:
        raise InputError(f"time_offsets must be seconds from stamp_ns, but they reach {last:g}")
    return last


@kernel
def _along_path(points: Array, times: Array, path: Array) -> Array:
    moved = np.empty((len(points), 3))
    for i in range(len(points)):
        place = -times[i] / _KNOT_SPACING_S
        knot, point = int(place), vector_at(points, i, 0)
        later, earlier = transformed(path[knot], point), transformed(path[knot + 1], point)
        put_vector(moved, i, 0, add_scaled(later, place - knot, subtract(earlier, later)))
    return moved
