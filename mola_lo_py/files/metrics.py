"""How far a trajectory is from the truth. Both are (N, 4, 4) poses of the same body at the same instants."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from mola_lo_py.geometry import Array

KITTI_LENGTHS_M = range(100, 900, 100)
_KITTI_STRIDE = 10  # Poses between the starts of KITTI's segments.
_SHORTEST_ROUTE_M = 1e-3


@dataclass(frozen=True)
class Drift:
    """The mean error of the motion over segments of a route, by the segments' length."""

    translation_percent: float
    rotation_deg_per_100m: float
    segments: int


def rigid_fit(estimate: Array, truth: Array) -> Array:
    """The (4, 4) `T_truth_estimate` that brings the positions closest, with no change of scale."""
    source, target = estimate[:, :3, 3], truth[:, :3, 3]
    left, _, right = np.linalg.svd((target - target.mean(axis=0)).T @ (source - source.mean(axis=0)))
    fit = np.eye(4)
    fit[:3, :3] = left @ np.diag([1, 1, np.linalg.det(left @ right)]) @ right
    fit[:3, 3] = target.mean(axis=0) - fit[:3, :3] @ source.mean(axis=0)
    return fit


def ate(estimate: Array, truth: Array) -> float:
    """Absolute trajectory error: the RMS distance between the positions after a rigid fit, in metres."""
    errors = (rigid_fit(estimate, truth) @ estimate - truth)[:, :3, 3]
    return float(np.sqrt(np.mean(np.sum(errors**2, axis=1))))


def distances(poses: Array) -> Array:
    """(N,) metres travelled up to each pose."""
    steps = np.linalg.norm(np.diff(poses[:, :3, 3], axis=0), axis=1)
    return np.asarray(np.concatenate([[0.0], np.cumsum(steps)]))


def kitti_drift(estimate: Array, truth: Array) -> Drift | None:
    """KITTI's measure: segments of 100 to 800 m, from every tenth pose. None on a route under 100 m."""
    return _drift(estimate, truth, np.array(KITTI_LENGTHS_M), _KITTI_STRIDE)


def quarter_drift(estimate: Array, truth: Array) -> Drift | None:
    """The same over segments a quarter of the route long, from every pose. None if the truth stands still."""
    route_m = distances(truth)[-1]
    return _drift(estimate, truth, np.array([route_m / 4]), 1) if route_m > _SHORTEST_ROUTE_M else None


def height_errors(estimate: Array, truth: Array, level: bool = True) -> Array:
    """(N,) metres by which the estimate is too high, having started at the true height.

    `level` says that z is up in both, so that a tilt of the estimate's frame is an error and counts. An estimate made
    without an IMU knows no up: with `level` false, it is first turned so that its first attitude is the true one.
    """
    if not level:
        estimate = truth[0] @ np.linalg.inv(estimate[0]) @ estimate
    errors = estimate[:, 2, 3] - truth[:, 2, 3]
    return np.asarray(errors - errors[0])


def _drift(estimate: Array, truth: Array, lengths_m: Array, stride: int) -> Drift | None:
    travelled = distances(truth)
    first, length_m = (grid.ravel() for grid in np.meshgrid(np.arange(0, len(truth), stride), lengths_m))
    last = np.searchsorted(travelled, travelled[first] + length_m, side="right")
    fits = last < len(truth)
    if not fits.any():
        return None
    first, last, length_m = first[fits], last[fits], length_m[fits]
    estimated_motion = np.linalg.inv(estimate[first]) @ estimate[last]
    errors = np.linalg.inv(estimated_motion) @ np.linalg.inv(truth[first]) @ truth[last]
    metres = np.linalg.norm(errors[:, :3, 3], axis=1)
    degrees = np.degrees(Rotation.from_matrix(errors[:, :3, :3]).magnitude())
    return Drift(float(100 * np.mean(metres / length_m)), float(100 * np.mean(degrees / length_m)), len(first))
