"""GICP and VGICP: a Gaussian point meets the nearest target Gaussian, or that of the voxel it falls in."""

import math

from mola_lo_py.geometry import Array
from mola_lo_py.geometry.eigen import eigen
from mola_lo_py.geometry.vectors import (
    add_scaled_matrix,
    put_vector,
    rotated_matrix,
    scaled,
    squared_distance,
    symmetric_at,
    vector_at,
)
from mola_lo_py.jit import kernel
from mola_lo_py.registration.cells import CENTROID, COVARIANCE, USABLE
from mola_lo_py.registration.cloud import Cloud
from mola_lo_py.registration.covariances import invertible
from mola_lo_py.registration.grid import NONE, Grid, cell_of, find, gather, key_of, scratch_for
from mola_lo_py.registration.pairs import PAIRED, Matcher, Pairs
from mola_lo_py.threads import Threads


class GicpMatcher(Matcher):
    """Pairs a point with the nearest shape within one cell size."""

    rank = 3

    def _pair_in(
        self, grid: Grid, rows: Array, pairs: Pairs, source: Cloud, T_target_source: Array, threads: Threads
    ) -> None:
        threads.share(_pair_nearest, len(rows), rows, grid, self.shapes, source.covariances, T_target_source, pairs)


class VgicpMatcher(Matcher):
    rank = 3

    def _pair_in(
        self, grid: Grid, rows: Array, pairs: Pairs, source: Cloud, T_target_source: Array, threads: Threads
    ) -> None:
        threads.share(_pair_own_voxel, len(rows), rows, grid, self.shapes, source.covariances, T_target_source, pairs)


@kernel
def _pair_nearest(
    start: int, stop: int, rows: Array, grid: Grid, shapes: Array, covariances: Array, T: Array, pairs: Pairs
) -> None:
    found = scratch_for(grid)
    for i in range(start, stop):
        query = vector_at(pairs.queries, rows[i], 0)
        nearest = NONE
        # Most points have a neighbour close by, and a small ball touches few cells.
        for radius in (0.2 * grid.cell_size, grid.cell_size):
            least = radius * radius
            for candidate in range(gather(grid, query, radius, found)):
                entry = found[candidate]
                square = squared_distance(query, vector_at(shapes, entry, CENTROID))
                if square <= least and shapes[entry, USABLE]:
                    nearest, least = entry, square
            if nearest != NONE:
                _pair_gaussians(pairs, rows[i], covariances, T, shapes, nearest)
                break


@kernel
def _pair_own_voxel(
    start: int, stop: int, rows: Array, grid: Grid, shapes: Array, covariances: Array, T: Array, pairs: Pairs
) -> None:
    for i in range(start, stop):
        voxel = find(grid, key_of(grid.level, cell_of(vector_at(pairs.queries, rows[i], 0), grid.cell_size)))
        if voxel != NONE and shapes[voxel, USABLE]:
            _pair_gaussians(pairs, rows[i], covariances, T, shapes, voxel)


@kernel
def _pair_gaussians(pairs: Pairs, row: int, covariances: Array, T: Array, shapes: Array, entry: int) -> None:
    """Weigh the pair by (C_target + R C_source R^T)^-1."""
    turned = rotated_matrix(T, symmetric_at(covariances, row, 0))
    values, major, middle, minor = eigen(
        invertible(add_scaled_matrix(symmetric_at(shapes, entry, COVARIANCE), 1.0, turned))
    )
    put_vector(pairs.axes, row, 0, scaled(1.0 / math.sqrt(values[2]), minor))
    put_vector(pairs.axes, row, 3, scaled(1.0 / math.sqrt(values[1]), middle))
    put_vector(pairs.axes, row, 6, scaled(1.0 / math.sqrt(values[0]), major))
    put_vector(pairs.targets, row, 0, vector_at(shapes, entry, CENTROID))
    pairs.states[row] = PAIRED
