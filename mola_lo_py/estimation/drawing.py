"""One point of each voxel, drawn by a lot that its range decides.

Drivers order a sweep by beam or by firing, with or without its misses. Taking each voxel's first point would let that
show in the trajectory.
"""

from functools import cache
from typing import Any

import numpy as np
from numba import from_dtype, types
from numpy.typing import DTypeLike

from mola_lo_py.geometry import Array
from mola_lo_py.geometry.vectors import column_at, dot
from mola_lo_py.jit import kernel
from mola_lo_py.registration.grid import HASH_FACTOR, cell_of, key_of

_BATCH, _NO_KEY, _NO_LOT = 512, -1, 2**63 - 1
_ROW = 2**25 - 1  # A lot's low bits hold its point's row.


def draw(points: Array, voxel_size: float, min_range: float, max_range: float) -> tuple[Array, int]:
    """The rows drawn, in the order of their lots, and how many points were within range."""
    lots, returns = _compiled_for(points.dtype)(points, float(voxel_size), float(min_range), float(max_range))
    return np.sort(lots) & _ROW, returns


@cache
def _compiled_for(element: DTypeLike) -> Any:
    any_layout = types.Array(from_dtype(element), 2, "A", readonly=True, aligned=False)
    return _least_lots.compile((any_layout, types.float64, types.float64, types.float64))  # type: ignore[attr-defined]


@kernel
def _least_lots(points: Array, voxel_size: float, min_range: float, max_range: float) -> tuple[Array, int]:
    slots, count, returns = np.zeros(1 << 15, np.int32), 0, 0
    voxels = np.empty((len(points) + 2, 2), np.int64)  # Key and least lot. Row 0 stands for an empty slot.
    columns, keys, lots = np.empty((3, _BATCH)), np.empty(_BATCH, np.int64), np.empty(_BATCH, np.int64)
    for start in range(0, len(points), _BATCH):
        batch = points[start : start + _BATCH]
        returns += _fill(keys, lots, columns, batch, start, voxel_size, min_range, max_range)
        for i in range(len(batch)):
            if keys[i] != _NO_KEY:
                voxels[0, 0] = keys[i]
                slot = _slot_for(slots, voxels, keys[i])
                is_new = slots[slot] == 0
                voxels[count + 1, 0], voxels[count + 1, 1] = keys[i], _NO_LOT
                count += is_new
                entry = np.uint64(slots[slot] + is_new * count)
                slots[slot], voxels[entry, 1] = entry, min(voxels[entry, 1], lots[i])
        if 4 * count > len(slots):
            slots = np.zeros(4 * len(slots), np.int32)
            for row in range(1, count + 1):
                voxels[0, 0] = voxels[row, 0]
                slots[_slot_for(slots, voxels, voxels[row, 0])] = row
    return voxels[1 : count + 1, 1], returns


@kernel
def _fill(
    keys: Array, lots: Array, columns: Array, points: Array, start: int, size: float, near: float, far: float
) -> int:
    for i in range(len(points)):
        columns[0, i], columns[1, i], columns[2, i] = points[i, 0], points[i, 1], points[i, 2]
    returns = 0
    for i in range(len(points)):
        point = column_at(columns, 0, i)
        square = dot(point, point)
        within = (square >= near * near) & (square <= far * far)
        keys[i] = key_of(0, cell_of(point, size)) if within else _NO_KEY
        lots[i] = (np.float64(square).view(np.int64) >> 12) * HASH_FACTOR & ~_ROW | start + i
        returns += within
    return returns


@kernel
def _slot_for(slots: Array, voxels: Array, key: int) -> np.uint64:
    """The key's slot, or the empty one where it belongs. Row 0 of `voxels` must hold the key, to end the search."""
    last = np.uint64(len(slots) - 1)
    slot = np.uint64((key ^ key >> 29) * HASH_FACTOR >> 36) & last
    while voxels[np.uint64(slots[slot]), 0] != key:
        slot = (slot + np.uint64(1)) & last
    return slot
