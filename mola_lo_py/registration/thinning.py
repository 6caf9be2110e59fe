"""Range filter and voxel downsampling, in one pass over the raw points.

Voxels are noted in bricks of 4x4x4, one bit each, so that the table of those seen stays in the processor's cache.
"""

import numpy as np
from numba import types
from numpy.typing import ArrayLike

from mola_lo_py.errors import InputError
from mola_lo_py.geometry import Array
from mola_lo_py.geometry.vectors import column_at, dot, put_vector, vector_at
from mola_lo_py.jit import for_any_layout, inlined, kernel
from mola_lo_py.registration.grid import HASH_FACTOR, cell_of, key_of

MAX_POINTS = 20_000_000
_BATCH, _NO_KEY = 512, -1
_WITHIN_BRICK = 3 << 40 | 3 << 20 | 3


def checked_points(name: str, value: ArrayLike) -> Array:
    """A user's (N, 3) cloud as float32 or float64, without a copy if it is one already."""
    points = checked_numbers(name, value)
    if points.shape == (0,):
        return points.reshape(0, 3)
    if points.ndim != 2 or points.shape[1] != 3:
        raise InputError(f"{name} must have the shape (N, 3), not {points.shape}")
    if len(points) > MAX_POINTS:
        raise InputError(f"{name} has {len(points):,} rows; the limit is {MAX_POINTS:,}")
    return points


def checked_per_point(name: str, value: ArrayLike | None, count: int) -> Array | None:
    if value is None:
        return None
    values = checked_numbers(name, value)
    if values.shape != (count,):
        raise InputError(f"{name} must have one value per point, the shape ({count},), not {values.shape}")
    return values


def checked_numbers(name: str, value: ArrayLike) -> Array:
    try:
        array = np.asarray(value)
        return array if array.dtype in (np.float32, np.float64) else array.astype(float, casting="same_kind")
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a plain array of real numbers") from None


def thin(points: Array, voxel_size: float, min_range: float, max_range: float) -> Array:
    """The rows of `points` that are the first of their voxel, among those within range. NaN is never within range."""
    return thinned(points, voxel_size, min_range, max_range)[0]


def thinned(points: Array, voxel_size: float, min_range: float, max_range: float) -> tuple[Array, Array]:
    """Those rows, and their points as float64."""
    compiled = for_any_layout(_first_of_each_voxel, points.dtype, *[types.float64] * 3)
    rows, kept = compiled(points, float(voxel_size), float(min_range), float(max_range))
    return rows, kept


@kernel
def _first_of_each_voxel(points: Array, voxel_size: float, min_range: float, max_range: float) -> tuple[Array, Array]:
    rows, count = np.empty(len(points), np.int64), 0
    bricks, used = np.zeros((1 << 12, 2), np.int64), 0
    columns, keys, places = np.empty((3, _BATCH)), np.empty(_BATCH, np.int64), np.empty(_BATCH, np.int64)
    for start in range(0, len(points), _BATCH):
        batch = points[start : start + _BATCH]
        _fill_keys(keys, columns, batch, voxel_size, min_range, max_range)
        for k in range(_run_starts(keys, len(batch), places)):
            key = keys[np.uint64(places[k])]
            brick, bit = key & ~_WITHIN_BRICK, 1 << (key >> 36 & 48 | key >> 18 & 12 | key & 3)
            slot = _slot_for(bricks, brick)
            seen = bricks[slot, 1]
            bricks[slot, 0], bricks[slot, 1], rows[np.uint64(count)] = brick, seen | bit, start + places[k]
            count += (seen & bit == 0) & (key != _NO_KEY)
            used += seen == 0
        if 3 * used > len(bricks):
            bricks = _enlarged(bricks)
    kept = np.empty((count, 3))
    for k in range(count):
        put_vector(kept, k, 0, vector_at(points, rows[k], 0))
    return rows[:count], kept


@inlined
def _fill_keys(keys: Array, columns: Array, points: Array, size: float, min_range: float, max_range: float) -> None:
    """Copying the points into columns first lets the arithmetic vectorise, whatever their layout."""
    for i in range(len(points)):
        columns[0, i], columns[1, i], columns[2, i] = points[i, 0], points[i, 1], points[i, 2]
    for i in range(len(points)):
        point = column_at(columns, 0, i)
        within = (dot(point, point) >= min_range * min_range) & (dot(point, point) <= max_range * max_range)
        keys[i] = key_of(0, cell_of(point, size)) if within else _NO_KEY


@inlined
def _run_starts(keys: Array, length: int, places: Array) -> int:
    """List the keys that differ from the one before. Along a beam, that turns most points away."""
    count, before = 0, _NO_KEY
    for i in range(length):
        places[np.uint64(count)] = i
        count, before = count + (keys[i] != before), keys[i]
    return count


@inlined
def _slot_for(bricks: Array, brick: int) -> np.uint64:
    """The brick's row of an open-addressed table, or the empty one where it belongs."""
    last = np.uint64(len(bricks) - 1)
    slot = np.uint64((brick ^ brick >> 29) * HASH_FACTOR >> 36) & last
    while (bricks[slot, 0] != brick) & (bricks[slot, 1] != 0):
        slot = (slot + np.uint64(1)) & last
    return slot


@kernel
def _enlarged(bricks: Array) -> Array:
    larger = np.zeros((4 * len(bricks), 2), np.int64)
    for row in range(len(bricks)):
        if bricks[row, 1] != 0:
            slot = _slot_for(larger, bricks[row, 0])
            larger[slot, 0], larger[slot, 1] = bricks[row, 0], bricks[row, 1]
    return larger
