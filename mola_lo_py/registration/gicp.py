"""GICP and VGICP: a Gaussian point meets the nearest target Gaussian, or that of the voxel it falls in."""

import math

import numpy as np

from mola_lo_py.geometry import Array
from mola_lo_py.geometry.vectors import (
    Symmetric,
    Vector,
    add_scaled_matrix,
    inverted,
    longest_row,
    outer,
    put_vector,
    rotated_matrix,
    scaled,
    squared_distance,
    symmetric_at,
    vector_at,
)
from mola_lo_py.jit import inlined, kernel
from mola_lo_py.registration.cells import CENTROID, COVARIANCE, USABLE, shapes_within
from mola_lo_py.registration.cloud import Cloud
from mola_lo_py.registration.covariances import invertible
from mola_lo_py.registration.grid import NONE, Grid, cell_of, find, key_of, scratch_for
from mola_lo_py.registration.pairs import PAIRED, CellMatcher, Matcher, Pairs
from mola_lo_py.registration.tree import Tree, nearest
from mola_lo_py.threads import Threads


class GicpMatcher(Matcher):
    """Pairs a point with the nearest of a cloud's points, within `max_distance`."""

    rank = 3

    def __init__(self, tree: Tree, covariances: Array, max_distance: float) -> None:
        self._target = tree, covariances, max_distance
        self.cell_sizes = [max_distance]

    def _pair_at(self, scale: int, rows: Array, pairs: Pairs, source: Cloud, T: Array, threads: Threads) -> None:
        threads.share(_pair_nearest_point, len(rows), rows, *self._target, source.covariances, T, pairs)


class CellGicpMatcher(CellMatcher):
    """GICP against a map, whose points are its cells' centroids: the nearest within one cell size."""

    rank = 3

    def _pair_at(self, scale: int, rows: Array, pairs: Pairs, source: Cloud, T: Array, threads: Threads) -> None:
        threads.share(_pair_nearest_cell, len(rows), rows, self.grids[scale], self.shapes, source.covariances, T, pairs)


class VgicpMatcher(CellMatcher):
    rank = 3

    def _pair_at(self, scale: int, rows: Array, pairs: Pairs, source: Cloud, T: Array, threads: Threads) -> None:
        threads.share(_pair_own_voxel, len(rows), rows, self.grids[scale], self.shapes, source.covariances, T, pairs)


@kernel
def _pair_nearest_point(
    start: int, stop: int, rows: Array, tree: Tree, theirs: Array, reach: float, ours: Array, T: Array, pairs: Pairs
) -> None:
    stack = np.empty(len(tree.nodes), np.int64)
    for i in range(start, stop):
        place = nearest(tree, pairs.queries, rows[i], reach, stack)
        if place != NONE:
            mean, covariance = vector_at(tree.points, place, 0), symmetric_at(theirs, tree.rows[place], 0)
            _pair_gaussians(pairs, rows[i], ours, T, mean, covariance)


@kernel
def _pair_nearest_cell(
    start: int, stop: int, rows: Array, grid: Grid, shapes: Array, ours: Array, T: Array, pairs: Pairs
) -> None:
    found = scratch_for(grid, grid.cell_size)
    for i in range(start, stop):
        query, best, least = vector_at(pairs.queries, rows[i], 0), NONE, math.inf
        for candidate in range(shapes_within(grid, shapes, query, grid.cell_size, found)):
            cell = found[0, candidate]
            square = squared_distance(query, vector_at(shapes, cell, CENTROID))
            best, least = (cell, square) if square < least else (best, least)
        if best != NONE:
            mean, covariance = vector_at(shapes, best, CENTROID), symmetric_at(shapes, best, COVARIANCE)
            _pair_gaussians(pairs, rows[i], ours, T, mean, covariance)


@kernel
def _pair_own_voxel(
    start: int, stop: int, rows: Array, grid: Grid, shapes: Array, ours: Array, T: Array, pairs: Pairs
) -> None:
    for i in range(start, stop):
        voxel = find(grid, key_of(grid.level, cell_of(vector_at(pairs.queries, rows[i], 0), grid.cell_size)))
        if voxel != NONE and shapes[voxel, USABLE]:
            mean, covariance = vector_at(shapes, voxel, CENTROID), symmetric_at(shapes, voxel, COVARIANCE)
            _pair_gaussians(pairs, rows[i], ours, T, mean, covariance)


@inlined
def _pair_gaussians(pairs: Pairs, row: int, ours: Array, T: Array, mean: Vector, covariance: Symmetric) -> None:
    """Weigh the pair by (C_target + R C_source R^T)^-1. Its axes are that matrix's pivoted Cholesky factor."""
    weight = inverted(invertible(add_scaled_matrix(covariance, 1.0, rotated_matrix(T, symmetric_at(ours, row, 0)))))
    for column in (0, 3, 6):
        longest, pivot = longest_row(weight)
        axis = scaled(1.0 / math.sqrt(pivot) if pivot > 0.0 else 0.0, longest)
        put_vector(pairs.axes, row, column, axis)
        weight = add_scaled_matrix(weight, -1.0, outer(axis))
    put_vector(pairs.targets, row, 0, mean)
    pairs.states[row] = PAIRED
