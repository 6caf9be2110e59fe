"""What a map cell remembers of its points, and the shape it offers to a matcher.

A cell has a row of `sums`, which points add to, and a row of `shapes`, which is refitted from it.
"""

import math
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from mola_lo_py.config import Accumulation, Regularization
from mola_lo_py.geometry import Array
from mola_lo_py.geometry.eigen import eigen
from mola_lo_py.geometry.vectors import (
    Vector,
    add_scaled,
    add_scaled_matrix,
    dot,
    inverted,
    multiplied,
    outer,
    put_symmetric,
    put_vector,
    rotated_matrix,
    scaled,
    scaled_matrix,
    squared_distance,
    subtract,
    symmetric_at,
    vector_at,
)
from mola_lo_py.jit import inlined, kernel
from mola_lo_py.registration.cloud import Cloud
from mola_lo_py.registration.covariances import REGULARIZATIONS, invertible, regularized
from mola_lo_py.registration.grid import NONE, Grid, along_chain, chains_around

# Columns of `sums`.
_WEIGHT, _MEAN, _SCATTER, _VIEWPOINT, _FITTED_WEIGHT, SUM_COLUMNS = 0, 1, 4, 10, 13, 14

# Columns of `shapes`: a centroid, then a plane's normal and variance or a Gaussian's covariance.
# A cell that offers nothing has 0 in its USABLE column.
CENTROID, USABLE, NORMAL, VARIANCE, COVARIANCE, SHAPE_COLUMNS = 0, 3, 4, 7, 4, 10

_LEAST_POINTS = 8
_LEAST_WIDTH = 0.1  # Of the cell size. One beam's trace is narrower, and has no normal.
_MOST_THICKNESS = 0.6  # Of the width. A thicker cell is a thinly sampled corner, whose normal follows the beams...
_BULK_M = 0.2  # ...unless it is this thick: then it is foliage or rock, and may be all that there is to hold on to.
_LEAST_INCIDENCE = 0.02  # Radians. One beam's trace round a corner is flat, but in a plane through the lidar.
_PRIOR_THICKNESS, _LEAST_THICKNESS_M = 0.05, 0.005  # The first is of the cell size.
_REFIT_GROWTH = 1.15  # Fewer new points than this hardly move a plane.


class CellModel(Protocol):
    def add(self, sums: Array, cells: Array, points_map: Array, cloud: Cloud, T_map_cloud: Array) -> None:
        """Add point i of the cloud to cell cells[i]."""

    def refit(self, sums: Array, shapes: Array, cells: Array, cell_size: float) -> None:
        """Rewrite the shapes of these cells."""


@dataclass(frozen=True)
class SurfaceCells:
    """Cells that keep their points' moments. They offer a plane, or with a regularisation a Gaussian."""

    regularization: Regularization | None = None
    has_viewpoint: bool = True
    """Whether the origin of each inserted cloud is where its points were seen from."""

    def add(self, sums: Array, cells: Array, points_map: Array, cloud: Cloud, T_map_cloud: Array) -> None:
        _add_moments(sums, cells, points_map, T_map_cloud)

    def refit(self, sums: Array, shapes: Array, cells: Array, cell_size: float) -> None:
        grown = _grown(sums, shapes, cells)
        _fit_planes(sums, shapes, grown, cell_size, _LEAST_INCIDENCE if self.has_viewpoint else 0.0)
        if self.regularization:
            _fit_gaussians(sums, shapes, grown, REGULARIZATIONS.index(self.regularization))


@dataclass(frozen=True)
class VoxelCells:
    """VGICP's voxels, which accumulate their points' own covariances."""

    accumulation: Accumulation

    def add(self, sums: Array, cells: Array, points_map: Array, cloud: Cloud, T_map_cloud: Array) -> None:
        weights = cloud.weights if self.accumulation == "additive_weighted" else np.ones(len(cloud))
        multiply = self.accumulation == "multiplicative"
        _add_gaussians(sums, cells, points_map, cloud.covariances, weights, T_map_cloud, multiply)

    def refit(self, sums: Array, shapes: Array, cells: Array, cell_size: float) -> None:
        _fit_voxels(sums, shapes, cells, self.accumulation == "multiplicative")


@inlined
def shapes_within(grid: Grid, shapes: Array, centre: Vector, radius: float, found: Array) -> int:
    """List in found[0] the usable cells whose centroid is inside the radius, and return how many."""
    # The usual reach is spelt out, so that the compiler unrolls its loops.
    if radius <= grid.cell_size:
        chains = chains_around(grid, centre, 1, found)
    else:
        chains = chains_around(grid, centre, math.ceil(radius / grid.cell_size), found)
    count = 0
    for chain in range(chains):
        entry = along_chain(grid, found[0, chain], found[1, chain])
        if entry != NONE:
            cell = found[0, np.uint64(count)] = np.uint64(entry)
            inside = squared_distance(centre, vector_at(shapes, cell, CENTROID)) < radius * radius
            count += inside & (shapes[cell, USABLE] != 0.0)
    return count


@kernel
def _add_moments(sums: Array, cells: Array, points: Array, T_map_cloud: Array) -> None:
    """Welford's update, which stays exact far from the origin."""
    viewpoint = (T_map_cloud[0, 3], T_map_cloud[1, 3], T_map_cloud[2, 3])
    for i in range(len(cells)):
        cell = cells[i]
        sums[cell, _WEIGHT] += 1.0
        share = 1.0 / sums[cell, _WEIGHT]
        offset = _move_mean(sums, cell, _MEAN, vector_at(points, i, 0), share)
        _move_mean(sums, cell, _VIEWPOINT, viewpoint, share)
        scatter = add_scaled_matrix(symmetric_at(sums, cell, _SCATTER), 1.0 - share, outer(offset))
        put_symmetric(sums, cell, _SCATTER, scatter)


@inlined
def _move_mean(sums: Array, cell: int, column: int, value: Vector, share: float) -> Vector:
    mean = vector_at(sums, cell, column)
    offset = subtract(value, mean)
    put_vector(sums, cell, column, add_scaled(mean, share, offset))
    return offset


@kernel
def _grown(sums: Array, shapes: Array, cells: Array) -> Array:
    """Move the centroids of the cells that have grown enough, and list those with the points for a shape."""
    grown, count = np.empty(len(cells), np.uint32), 0
    for cell in cells:
        if sums[cell, _WEIGHT] >= _REFIT_GROWTH * sums[cell, _FITTED_WEIGHT]:
            sums[cell, _FITTED_WEIGHT], shapes[cell, USABLE] = sums[cell, _WEIGHT], 0.0
            put_vector(shapes, cell, CENTROID, vector_at(sums, cell, _MEAN))
            grown[count] = cell
            count += sums[cell, _WEIGHT] >= _LEAST_POINTS
    return grown[:count]


@kernel
def _fit_planes(sums: Array, shapes: Array, cells: Array, cell_size: float, least_incidence: float) -> None:
    for cell in cells:
        count, centroid = sums[cell, _WEIGHT], vector_at(sums, cell, _MEAN)
        (_, across, through), _, _, normal = eigen(scaled_matrix(1.0 / count, symmetric_at(sums, cell, _SCATTER)))
        ray = subtract(centroid, vector_at(sums, cell, _VIEWPOINT))
        shapes[cell, USABLE] = (
            (across >= (_LEAST_WIDTH * cell_size) ** 2)
            & ((through <= _MOST_THICKNESS**2 * across) | (through > _BULK_M**2))
            & (dot(ray, normal) ** 2 >= least_incidence**2 * dot(ray, ray))
        )
        put_vector(shapes, cell, NORMAL, normal)
        # Few points fit a plane too well: three degrees of freedom go to the fit, and the rest earn trust slowly.
        variance = (count * through + (_PRIOR_THICKNESS * cell_size) ** 2) / (count - 3.0)
        shapes[cell, VARIANCE] = variance + _LEAST_THICKNESS_M**2


@kernel
def _fit_gaussians(sums: Array, shapes: Array, cells: Array, regularization: int) -> None:
    for cell in cells:
        covariance = scaled_matrix(1.0 / sums[cell, _WEIGHT], symmetric_at(sums, cell, _SCATTER))
        put_symmetric(shapes, cell, COVARIANCE, regularized(covariance, regularization))


@kernel
def _add_gaussians(
    sums: Array, cells: Array, points: Array, covariances: Array, weights: Array, T_map_cloud: Array, multiply: bool
) -> None:
    for i in range(len(cells)):
        cell, weight = cells[i], weights[i]
        vector, matrix = vector_at(points, i, 0), rotated_matrix(T_map_cloud, symmetric_at(covariances, i, 0))
        if multiply:
            matrix = inverted(invertible(matrix))
            vector = multiplied(matrix, vector)
        sums[cell, _WEIGHT] += weight
        put_vector(sums, cell, _MEAN, add_scaled(vector_at(sums, cell, _MEAN), weight, vector))
        put_symmetric(sums, cell, _SCATTER, add_scaled_matrix(symmetric_at(sums, cell, _SCATTER), weight, matrix))


@kernel
def _fit_voxels(sums: Array, shapes: Array, cells: Array, multiply: bool) -> None:
    for cell in cells:
        weight, vector, matrix = sums[cell, _WEIGHT], vector_at(sums, cell, _MEAN), symmetric_at(sums, cell, _SCATTER)
        if multiply:
            covariance = inverted(matrix)
            mean = multiplied(covariance, vector)
        else:
            mean, covariance = scaled(1.0 / weight, vector), scaled_matrix(1.0 / weight, matrix)
        put_vector(shapes, cell, CENTROID, mean)
        put_symmetric(shapes, cell, COVARIANCE, covariance)
        shapes[cell, USABLE] = weight > 0.0
