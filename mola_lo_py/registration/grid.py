"""A spatial hash of numbered entries, one to a cell, shared by cells of several sizes."""

import math
from typing import NamedTuple

import numpy as np

from mola_lo_py.geometry import Array
from mola_lo_py.geometry.vectors import Vector
from mola_lo_py.jit import inlined

NONE = -1
LEVEL_SHIFT = 60
HASH_FACTOR = 0x1E3779B97F4A7C15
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


@inlined
def cell_of(point: Vector, cell_size: float) -> Cell:
    per_metre = 1.0 / cell_size
    return math.floor(point[0] * per_metre), math.floor(point[1] * per_metre), math.floor(point[2] * per_metre)


@inlined
def key_of(level: int, cell: Cell) -> int:
    """Three bits of level and 20 for each axis, so keys repeat a million cells apart."""
    return level << LEVEL_SHIFT | (cell[0] & 0xFFFFF) << 40 | (cell[1] & 0xFFFFF) << 20 | cell[2] & 0xFFFFF


@inlined
def slot_of(key: int, slots: int) -> int:
    """Cells above one another get adjacent slots, which share a cache line. `slots` is a power of two."""
    return (((key >> 20) * HASH_FACTOR >> 36) + key) & (slots - 1)


@inlined
def enter(grid: Grid, entry: int, key: int) -> None:
    slot = slot_of(key, len(grid.heads))
    grid.keys[entry], grid.links[entry] = key, grid.heads[slot]
    grid.heads[slot] = entry


@inlined
def find(grid: Grid, key: int) -> int:
    """The entry with this key, or NONE."""
    return along_chain(grid, grid.heads[np.uint64(slot_of(key, len(grid.heads)))], key)


@inlined
def along_chain(grid: Grid, entry: int, key: int) -> int:
    while entry != NONE and grid.keys[np.uint64(entry)] != key:
        entry = grid.links[np.uint64(entry)]
    return entry


@inlined
def chains_around(grid: Grid, centre: Vector, reach: int, found: Array) -> int:
    """List the first entry and the key for each cell within `reach` cells that has a chain, and return how many.

    Whether a cell is empty cannot be predicted, so this has no branch for it.
    """
    cell, count = cell_of(centre, grid.cell_size), 0
    for x in range(-reach, reach + 1):
        for y in range(-reach, reach + 1):
            for z in range(-reach, reach + 1):
                key = key_of(grid.level, (cell[0] + x, cell[1] + y, cell[2] + z))
                head = grid.heads[np.uint64(slot_of(key, len(grid.heads)))]
                found[0, np.uint64(count)], found[1, np.uint64(count)] = head, key
                count += head != NONE
    return count


@inlined
def scratch_for(grid: Grid, radius: float) -> Array:
    """Room for the chains around a point, out to this radius."""
    width = 2 * math.ceil(radius / grid.cell_size) + 1
    return np.empty((2, width * width * width), np.int64)
