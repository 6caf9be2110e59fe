"""A spatial hash of numbered entries, shared by cells of several sizes."""

import math
from typing import NamedTuple

import numpy as np

from mola_lo_py.geometry import Array
from mola_lo_py.geometry.vectors import Vector, vector_at
from mola_lo_py.jit import kernel

NONE = -1
LEVEL_SHIFT = 60
Cell = tuple[int, int, int]


class Grid(NamedTuple):
    """Entries whose cells hash alike form a chain. Several grids may share the arrays, each under its own `level`."""

    heads: Array
    """The first entry of each chain."""
    links: Array
    """The entry that follows each entry."""
    keys: Array
    """The level and cell of each entry."""
    level: int
    cell_size: float


def empty_grid(capacity: int, cell_size: float) -> Grid:
    heads = np.full(1 << (4 * max(capacity, 1024) - 1).bit_length(), NONE, np.int32)
    return Grid(heads, np.empty(capacity, np.int32), np.empty(capacity, np.int64), 0, float(cell_size))


def grid_of(positions: Array, cell_size: float) -> Grid:
    """A grid whose entry i lies at positions[i, :3]."""
    grid = empty_grid(len(positions), cell_size)
    _enter_all(grid, positions)
    return grid


@kernel
def cell_of(point: Vector, cell_size: float) -> Cell:
    per_metre = 1.0 / cell_size
    return math.floor(point[0] * per_metre), math.floor(point[1] * per_metre), math.floor(point[2] * per_metre)


@kernel
def key_of(level: int, cell: Cell) -> int:
    """Three bits of level and 20 for each axis, so keys repeat a million cells apart."""
    return level << LEVEL_SHIFT | (cell[0] & 0xFFFFF) << 40 | (cell[1] & 0xFFFFF) << 20 | cell[2] & 0xFFFFF


@kernel
def slot_of(key: int, slots: int) -> int:
    """Cells above one another get adjacent slots, which share a cache line. `slots` is a power of two."""
    return (((key >> 20) * 0x1E3779B97F4A7C15 >> 36) + key) & (slots - 1)


@kernel
def enter(grid: Grid, entry: int, key: int) -> None:
    slot = slot_of(key, len(grid.heads))
    grid.keys[entry], grid.links[entry] = key, grid.heads[slot]
    grid.heads[slot] = entry


@kernel
def find(grid: Grid, key: int) -> int:
    """The newest entry with this key, or NONE."""
    entry: int = grid.heads[slot_of(key, len(grid.heads))]
    while entry != NONE and grid.keys[entry] != key:
        entry = grid.links[entry]
    return entry


@kernel
def gather(grid: Grid, centre: Vector, radius: float, found: Array) -> int:
    """List in `found` the entries of every cell that a ball's bounding box touches, and return how many."""
    low = cell_of((centre[0] - radius, centre[1] - radius, centre[2] - radius), grid.cell_size)
    high = cell_of((centre[0] + radius, centre[1] + radius, centre[2] + radius), grid.cell_size)
    heads, links, keys = grid.heads, grid.links, grid.keys
    count = 0
    for x in range(low[0], high[0] + 1):
        for y in range(low[1], high[1] + 1):
            for z in range(low[2], high[2] + 1):
                key = key_of(grid.level, (x, y, z))
                entry = heads[slot_of(key, len(heads))]
                while entry != NONE:
                    found[count] = entry
                    count += keys[entry] == key
                    entry = links[entry]
    return count


@kernel
def scratch_for(grid: Grid) -> Array:
    """Room for any result of `gather`."""
    return np.empty(len(grid.keys) + 1, np.int32)


@kernel
def _enter_all(grid: Grid, positions: Array) -> None:
    for entry in range(len(positions)):
        enter(grid, entry, key_of(grid.level, cell_of(vector_at(positions, entry, 0), grid.cell_size)))
