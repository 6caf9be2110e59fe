"""What a registration's residuals say beyond their variance: how they are spread, and whether regions disagree."""

import math
from typing import NamedTuple

import numpy as np

from mola_lo_py.geometry import Array
from mola_lo_py.geometry.vectors import (
    Vector,
    add_scaled,
    cross,
    dot,
    rotated_back,
    scaled,
    subtract,
    transformed,
    vector_at,
)
from mola_lo_py.jit import kernel

_MOST_PAIRS = 1024
_SECTORS = 24
_PULL, _HEIGHT, _WEIGHT = 0, 6, 7  # Columns of a sector's sums.


class Residuals(NamedTuple):
    within_5_mm: float
    within_2_cm: float
    within_8_cm: float
    log_range_m: float
    one_sidedness: float
    """The length of the mean ray: 0 for a view all round."""
    incidence: float
    mean_height: float
    """Of points above their surfaces, towards the lidar, in RMS heights. Dust and moving things stand in front."""
    log_sector_height: float
    """The same for each sector on its own, as an RMS."""


@kernel
def survey(
    points: Array, targets: Array, axes: Array, T: Array, rows: Array, weights: Array, pose_factor: Array
) -> tuple[Residuals, Array]:
    """Also, for each whitened axis of the pose, how hard the sectors pull against each other."""
    sums, stride = np.zeros((_SECTORS, 8)), 1 + len(rows) // _MOST_PAIRS
    count = close = near = loose = ranges = incidence = squares = costs = 0.0
    rays = (0.0, 0.0, 0.0)
    for k in range(0, len(rows), stride):
        point, axis, weight = vector_at(points, rows[k], 0), vector_at(axes, rows[k], 0), weights[k]
        whitened = dot(axis, subtract(transformed(T, point), vector_at(targets, rows[k], 0)))
        normal, distance = rotated_back(T, axis), math.sqrt(dot(point, point)) + 1e-9
        sigma, facing = 1.0 / math.sqrt(dot(axis, axis)), -dot(normal, point) / distance
        height = whitened * math.copysign(sigma, facing)
        count, ranges, rays = count + 1.0, ranges + distance, add_scaled(rays, 1.0 / distance, point)
        close, near, loose = close + (abs(height) < 0.005), near + (abs(height) < 0.02), loose + (abs(height) < 0.08)
        incidence += abs(facing) * sigma
        squares, costs = squares + weight * height**2, costs + weight * whitened**2
        _add_to_sector(sums, _sector(point, distance), point, scaled(weight * whitened, normal), height, weight)

    weight, height, sector_squares = 0.0, 0.0, 0.0
    for sector in range(_SECTORS):
        weight, height = weight + sums[sector, _WEIGHT], height + sums[sector, _HEIGHT]
        sector_squares += sums[sector, _HEIGHT] ** 2 / (sums[sector, _WEIGHT] + 1.0)
    shares = close / count, near / count, loose / count
    view = ranges / count, math.sqrt(dot(rays, rays)) / count, incidence / count
    heights = height / math.sqrt(squares * weight), math.sqrt(sector_squares / squares)
    return Residuals(*shares, *view, *heights), _scatter(sums, pose_factor, stride * weight / costs)


@kernel
def _sector(point: Vector, distance: float) -> int:
    """Eight directions round the lidar's z axis, each below, level and above."""
    octant = (point[0] < 0.0) + 2 * (point[1] < 0.0) + 4 * (abs(point[0]) < abs(point[1]))
    return octant + 8 * ((point[2] > -0.15 * distance) + (point[2] > 0.02 * distance))


@kernel
def _add_to_sector(sums: Array, sector: int, point: Vector, force: Vector, height: float, weight: float) -> None:
    torque = cross(point, force)
    for i in range(3):
        sums[sector, _PULL + i] += force[i]
        sums[sector, _PULL + 3 + i] += torque[i]
    sums[sector, _HEIGHT] += weight * height
    sums[sector, _WEIGHT] += weight


@kernel
def _scatter(sums: Array, pose_factor: Array, per_variance: float) -> Array:
    """The diagonal of a sandwich covariance, in the whitened space and as standard deviations."""
    scatter = np.zeros(6)
    for axis in range(6):
        for sector in range(_SECTORS):
            pull = 0.0
            for row in range(axis, 6):
                pull += pose_factor[row, axis] * sums[sector, _PULL + row]
            scatter[axis] += pull * pull
        scatter[axis] = per_variance * math.sqrt(scatter[axis])
    return scatter
