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
    rows = np.empty(len(points), np.int64)
    seen = np.full(1 << 15, -1, np.int64)
    count, previous = 0, -1
    for row in range(len(points)):
        point = (np.float64(points[row, 0]), np.float64(points[row, 1]), np.float64(points[row, 2]))
        if not min_range * min_range <= dot(point, point) <= max_range * max_range:
            continue
        key = key_of(0, cell_of(point, voxel_size))
        if key != previous and _is_new(seen, key):
            rows[count] = row
            count += 1
            if 2 * count > len(seen):
                seen = _enlarged(seen)
        previous = key
    return rows[:count]


@kernel
def _is_new(seen: Array, key: int) -> bool:
    """Add a key to an open-addressed set."""
    slot = slot_of(key, len(seen))
    while seen[slot] != key:
        if seen[slot] == -1:
            seen[slot] = key
            return True
        slot = (slot + 1031) & (len(seen) - 1)  # A long odd stride steps clear of the runs that walls make.
    return False


@kernel
def _enlarged(seen: Array) -> Array:
    larger = np.full(4 * len(seen), -1, np.int64)
    for key in seen:
        if key != -1:
            _is_new(larger, key)
    return larger
