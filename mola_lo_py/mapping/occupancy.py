"""Where a cloud has points, to a quarter of a cell: each cell's 4 x 4 x 4 parts are the bits of one number."""

import math
from typing import NamedTuple

import numpy as np

from mola_lo_py.geometry import Array
from mola_lo_py.geometry.vectors import Vector, add_scaled, dot, normalized, subtract, vector_at
from mola_lo_py.jit import kernel
from mola_lo_py.mapping.numbering import entry_for, sparse_grid
from mola_lo_py.registration.grid import NONE, Grid, cell_of, find, key_of

_EIGHT_PARTS = 0x330033  # The 2 x 2 x 2 parts in a cell's first corner.
_RAY_START_M, _RAY_BEYOND_M = 1.0, 10.0


class Occupancy(NamedTuple):
    grid: Grid
    bits: Array


def occupancy_of(points: Array, cell_size: float) -> Occupancy:
    grid, bits = sparse_grid(len(points), cell_size), np.zeros(len(points), np.int64)
    _mark(grid, bits, points)
    return Occupancy(grid, bits)


@kernel
def are_touching(grid: Grid, bits: Array, points: Array, margin: float) -> Array:
    """Whether a cube of this half-width around each point touches an occupied part. It must be under half a part."""
    touching = np.zeros(len(points), np.bool_)
    for i in range(len(points)):
        for corner in range(8):
            signs = (2.0 * (corner & 1) - 1, (corner & 2) - 1.0, 0.5 * (corner & 4) - 1)
            key, bit = _part_of(add_scaled(vector_at(points, i, 0), margin, signs), grid.cell_size)
            cell = find(grid, key)
            if cell != NONE and bits[cell] >> bit & 1:
                touching[i] = True
                break
    return touching


@kernel
def rays_meet(grid: Grid, bits: Array, origin: Vector, points: Array) -> Array:
    """Whether the ray to each point passes through something, or stops somewhat short of it."""
    meeting = np.zeros(len(points), np.bool_)
    for i in range(len(points)):
        ray = subtract(vector_at(points, i, 0), origin)
        direction, distance = normalized(ray), _RAY_START_M
        while distance < math.sqrt(dot(ray, ray)) + _RAY_BEYOND_M and not meeting[i]:
            key, bit = _part_of(add_scaled(origin, distance, direction), grid.cell_size)
            cell = find(grid, key)
            meeting[i] = cell != NONE and bits[cell] >> (bit & 0b101010) & _EIGHT_PARTS != 0
            distance += 0.4 * grid.cell_size
    return meeting


@kernel
def _part_of(point: Vector, cell_size: float) -> tuple[int, int]:
    """The key of the point's cell, and the number of its bit."""
    x, y, z = cell_of(point, cell_size / 4)
    return key_of(0, (x >> 2, y >> 2, z >> 2)), (x & 3) << 4 | (y & 3) << 2 | z & 3


@kernel
def _mark(grid: Grid, bits: Array, points: Array) -> None:
    count = 0
    for i in range(len(points)):
        key, bit = _part_of(
            (np.float64(points[i, 0]), np.float64(points[i, 1]), np.float64(points[i, 2])), grid.cell_size
        )
        cell, count = entry_for(grid, key, count)
        bits[cell] |= 1 << bit
