"""Range filter and voxel downsampling, in one pass over the raw points."""

import numpy as np
from numba import types
from numpy.typing import ArrayLike

from mola_lo_py.errors import InputError
from mola_lo_py.geometry import Array
from mola_lo_py.geometry.vectors import dot
from mola_lo_py.jit import kernel
from mola_lo_py.registration.grid import cell_of, key_of, slot_of

MAX_POINTS = 20_000_000
_BLOCK, _NO_KEY = 1024, -1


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
    element = types.float32 if points.dtype == np.float32 else types.float64
    # One compiled version serves every layout, so that no driver's format compiles anew on the robot.
    any_layout = types.Array(element, 2, "A", readonly=True, aligned=False)
    compiled = _first_of_each_voxel.compile((any_layout, types.float64, types.float64, types.float64))  # type: ignore[attr-defined]
    rows: Array = compiled(points, float(voxel_size), float(min_range), float(max_range))
    return rows


@kernel
def _first_of_each_voxel(points: Array, voxel_size: float, min_range: float, max_range: float) -> Array:
    rows, count = np.empty(len(points), np.int64), 0
    seen, recent = np.full(1 << 14, _NO_KEY, np.int64), np.full(1 << 11, _NO_KEY, np.int64)
    keys, places = np.empty(_BLOCK, np.int64), np.empty(_BLOCK, np.int64)
    for start in range(0, len(points), _BLOCK):
        length = min(_BLOCK, len(points) - start)
        _fill_keys(keys, points[start : start + length], voxel_size, min_range, max_range)
        for k in range(_not_recent(keys, length, recent, places)):
            rows[count] = start + places[k]
            count += _is_new(seen, keys[places[k]])
        if 2 * count > len(seen):
            seen = _enlarged(seen)
    return rows[:count]


@kernel
def _fill_keys(keys: Array, points: Array, voxel_size: float, min_range: float, max_range: float) -> None:
    for i in range(len(points)):
        point = (np.float64(points[i, 0]), np.float64(points[i, 1]), np.float64(points[i, 2]))
        within = (dot(point, point) >= min_range * min_range) & (dot(point, point) <= max_range * max_range)
        keys[i] = key_of(0, cell_of(point, voxel_size)) if within else _NO_KEY


@kernel
def _not_recent(keys: Array, length: int, recent: Array, places: Array) -> int:
    """List the keys that a small cache has not just met. This turns most points away without a branch."""
    count = 0
    for i in range(length):
        key = keys[i]
        slot = np.uint64(slot_of(key, len(recent)))
        places[np.uint64(count)] = i
        count += (recent[slot] != key) & (key != _NO_KEY)
        recent[slot] = key
    return count


@kernel
def _is_new(seen: Array, key: int) -> bool:
    """Add a key to an open-addressed set."""
    slot = slot_of(key, len(seen))
    while seen[slot] != key:
        if seen[slot] == _NO_KEY:
            seen[slot] = key
            return True
        slot = (slot + 1031) & (len(seen) - 1)  # A long odd stride steps clear of the runs that walls make.
    return False


@kernel
def _enlarged(seen: Array) -> Array:
    larger = np.full(4 * len(seen), _NO_KEY, np.int64)
    for key in seen:
        if key != _NO_KEY:
            _is_new(larger, key)
    return larger
