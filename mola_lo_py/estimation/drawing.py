"""Thinning a scan by lot, so that the order in which a driver lists its points never shows in the trajectory.

A point's lot follows from its range. Near the lidar points are many times denser than voxels, so most lose at once,
in a pass that vectorises. Of the rest, the lowest lot of each voxel wins.
"""

import numpy as np
from numba import types

from mola_lo_py.geometry import Array
from mola_lo_py.geometry.vectors import column_at, dot
from mola_lo_py.jit import for_any_layout, inlined, kernel
from mola_lo_py.registration.grid import HASH_FACTOR, cell_of

_BATCH, _LOTS, _LOST = 1024, 2**31, -1
_ROW_BITS, _AXIS_BITS = 25, 12  # Voxels 4096 apart share a key, and one of them goes without a point.
_ROW, _AXIS = 2**_ROW_BITS - 1, 2**_AXIS_BITS - 1
_ROWS = types.int64[::1]
_ENTRANTS = 40.0  # Over the solid angle scanned, this is how many points of a voxel seen square on stay in the draw.


def draw(points: Array, voxel_size: float, min_range: float, max_range: float, usual_returns: int) -> tuple[Array, int]:
    """The rows drawn, voxel by voxel, and how many points were within range."""
    chance = _ENTRANTS / (voxel_size**2 * max(usual_returns, 1))
    compiled = for_any_layout(_winners, points.dtype, *[types.float64] * 4)
    winners, returns = compiled(points, voxel_size, float(min_range), float(max_range), chance)
    winners.sort()
    return winners & _ROW, returns


def taken(values: Array, rows: Array) -> Array:
    """values[rows] as float64, several times as fast as NumPy for a driver's strided view."""
    table: Array = for_any_layout(_taken, values.dtype, _ROWS)(values if values.ndim == 2 else values[:, None], rows)
    return table if values.ndim == 2 else table[:, 0]


@kernel
def _taken(values: Array, rows: Array) -> Array:
    table = np.empty((len(rows), values.shape[1]))
    for k in range(len(rows)):
        for column in range(values.shape[1]):
            table[k, column] = values[np.uint64(rows[k]), column]
    return table


@kernel
def _winners(points: Array, voxel_size: float, near: float, far: float, chance: float) -> tuple[Array, int]:
    """Each voxel's key, with its winner's row in the low bits. `chance` is that of entering from one metre."""
    slots, count, returns = np.zeros(1 << 15, np.int32), 0, 0
    keys, best = np.empty(len(points) + 2, np.int64), np.empty(len(points) + 2, np.int64)
    columns, lots, entrants = np.empty((3, _BATCH)), np.empty(_BATCH, np.int64), np.empty(_BATCH, np.int64)
    for start in range(0, len(points), _BATCH):
        batch = points[start : start + _BATCH]
        returns += _draw_lots(lots, columns, batch, near, far, chance)
        for k in range(_list_entrants(entrants, lots, len(batch))):
            i = np.uint64(entrants[k])
            x, y, z = cell_of((columns[0, i], columns[1, i], columns[2, i]), voxel_size)
            key = ((x & _AXIS) << _AXIS_BITS | y & _AXIS) << _AXIS_BITS | z & _AXIS
            slot = _slot_for(slots, keys, key)
            is_new = slots[slot] == 0
            keys[count + 1], best[count + 1] = key, _LOTS << _ROW_BITS
            count += is_new
            entry = np.uint64(slots[slot] + is_new * count)
            slots[slot], best[entry] = entry, min(best[entry], lots[i] << _ROW_BITS | start + entrants[k])
        if 4 * count > len(slots):
            slots = np.zeros(4 * len(slots), np.int32)
            for voxel in range(1, count + 1):
                slots[_slot_for(slots, keys, keys[voxel])] = voxel
    for voxel in range(1, count + 1):
        keys[voxel] = keys[voxel] << _ROW_BITS | best[voxel] & _ROW
    return keys[1 : count + 1], returns


@inlined
def _draw_lots(lots: Array, columns: Array, points: Array, near: float, far: float, chance: float) -> int:
    """Returns how many points are within range. Copying them into columns lets the rest vectorise."""
    for i in range(len(points)):
        columns[0, i], columns[1, i], columns[2, i] = points[i, 0], points[i, 1], points[i, 2]
    returns = 0
    for i in range(len(points)):
        point = column_at(columns, 0, i)
        square = dot(point, point)
        within = (square >= near * near) & (square <= far * far)
        # Without the lowest bits, which depend on the order of the sum.
        lot = (np.float64(square).view(np.int64) >> 12) * HASH_FACTOR >> 32 & _LOTS - 1
        lots[i] = lot if within & (np.int32(lot) < _LOTS * chance * square) else _LOST
        returns += within
    return returns


@inlined
def _list_entrants(entrants: Array, lots: Array, length: int) -> int:
    count = 0
    for i in range(length):
        entrants[np.uint64(count)] = i
        count += lots[i] != _LOST
    return count


@inlined
def _slot_for(slots: Array, keys: Array, key: int) -> np.uint64:
    """The key's slot, or the empty one where it belongs. An empty slot names keys[0], which ends the search."""
    last, keys[0] = np.uint64(len(slots) - 1), key
    slot = np.uint64(key * HASH_FACTOR >> 36) & last
    while keys[np.uint64(slots[slot])] != key:
        slot = (slot + np.uint64(1)) & last
    return slot
