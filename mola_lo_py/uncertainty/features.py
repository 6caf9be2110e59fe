"""The features that our evaluator computes. All are in the lidar's own axes, so none depends on the heading.

Changing what one means needs a new version, and a model trained on it.
"""

import math
from typing import NamedTuple

import numpy as np

from mola_lo_py.geometry import Array
from mola_lo_py.geometry.eigen import eigen
from mola_lo_py.geometry.matrices import cholesky
from mola_lo_py.jit import kernel
from mola_lo_py.registration.cloud import Cloud
from mola_lo_py.registration.solver import Solution
from mola_lo_py.registration.system import retimed
from mola_lo_py.uncertainty.evaluation import Evaluation, FeatureSet
from mola_lo_py.uncertainty.residuals import Residuals, survey

_AXES = ("x", "y", "z", "rx", "ry", "rz")
_SMALLEST = 1e-9


class Solved(NamedTuple):
    """How the solver ended."""

    log_points: float
    paired_share: float
    inlier_share: float
    log_residual_m: float
    log_cell_m: float
    """In `register`, the spacing of the points."""
    log_iterations: float
    converged: float
    log_witnesses: float
    unobserved: float
    log_shift_m: float
    """From the guess, as is the turn."""
    log_turn_rad: float


class Tracked(NamedTuple):
    """What only the odometry knows. NaN: missing."""

    log_interval_s: float
    log_sweep_s: float
    log_speed: float
    log_rate: float
    travel_x: float
    travel_z: float
    log_prior_m: float
    log_prior_rad: float
    log_velocity_fix: float
    log_rate_fix: float
    log_surprise: float
    log_map_scans: float
    log_scans_here: float
    log_voxel_m: float
    log_points_per_voxel: float
    log_imu_period_s: float
    log_force_noise: float
    log_rate_noise: float


REMEMBERED = (
    "log_shift_m",
    "log_turn_rad",
    "log_velocity_fix",
    "log_rate_fix",
    "log_surprise",
    "log_residual_m",
    "inlier_share",
)
"""The odometry also gives each of these as it was at the last scan, and as its recent RMS."""

_ONCE = (*Solved._fields, *Residuals._fields, *(f"log_sector_scatter_{axis}" for axis in _AXES))
_OVER_TIME = (
    *Tracked._fields,
    *(f"{name}_{when}" for when in ("last", "recent") for name in REMEMBERED),
    *(f"log_move_{axis}_recent" for axis in _AXES),
)
_OF_COVARIANCE = (
    *(f"log_factor_{axis}" for axis in _AXES),
    *(f"factor_share_{axis}" for axis in _AXES),
    *(f"log_{part}_sigma_{rank}" for part in ("linear", "angular") for rank in (1, 2, 3)),
)
FEATURES = FeatureSet(1001, (*_ONCE, *_OVER_TIME, *_OF_COVARIANCE))
MAY_BE_MISSING = ("log_interval_s", "log_sweep_s", "log_imu_period_s", "log_surprise_last")
"""One of each group that goes missing together."""
_IS_LOG = np.array([name.startswith("log_") for name in FEATURES.names])
_NO_HISTORY = np.full(len(_OVER_TIME), np.nan)


def solved(solution: Solution, source: Cloud, cell_size: float, move: Array) -> Solved:
    """Here and in `Tracked`, values are plain; `evaluated` takes the logarithms."""
    fit, (x, y, z, rx, ry, rz) = solution.fit, move[:6].tolist()
    counts = len(source), fit.pairs / len(source), fit.inliers / len(source)
    ending = solution.iterations, solution.converged, fit.least_witnesses, fit.unobserved.shape[1]
    return Solved(*counts, fit.residual_m, cell_size, *ending, math.hypot(x, y, z), math.hypot(rx, ry, rz))


def of_registration(summary: Solved, solution: Solution, source: Cloud, pose_factor: Array) -> Array:
    """The features that any registration has. `pose_factor` is the Cholesky factor of its pose's covariance."""
    points, pairs, fit = retimed(source.points, source.times, solution.twist), solution.pairs, solution.fit
    residuals, scatter = survey(points, pairs.targets, pairs.axes, solution.T, fit.rows, fit.weights, pose_factor)
    return np.array(summary + residuals + tuple(scatter.tolist()))


def evaluated(covariance: Array, once: Array, over_time: Array = _NO_HISTORY, ok: bool = True) -> Evaluation:
    factor = cholesky(covariance)
    return Evaluation(covariance, factor, FEATURES, _values(once, over_time, covariance, factor, _IS_LOG), ok)


@kernel
def _values(once: Array, over_time: Array, covariance: Array, factor: Array, is_log: Array) -> Array:
    values, start = np.empty(len(is_log)), len(once) + len(over_time)
    for i in range(start):
        values[i] = once[i] if i < len(once) else over_time[i - len(once)]
    for first in (0, 3):
        x, y, z = covariance[first], covariance[first + 1], covariance[first + 2]
        variances = eigen((x[first], x[first + 1], x[first + 2], y[first + 1], y[first + 2], z[first + 2]))[0]
        for k in range(3):
            axis, part = first + k, 0.0
            for row in range(axis, first + 3):
                part += factor[row, axis] ** 2
            values[start + axis] = factor[axis, axis]
            values[start + 6 + axis] = part / (variances[0] + variances[1] + variances[2])
            values[start + 12 + axis] = math.sqrt(abs(variances[k]))
    for i in range(len(values)):
        if is_log[i]:
            values[i] = math.log(values[i] + _SMALLEST)
    return values
