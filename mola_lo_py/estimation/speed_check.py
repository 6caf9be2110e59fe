"""Checking the speed that a map was begun at, along a hallway.

Two sweeps a step apart hardly tell it, and a wrong speed then smears the few door frames that could correct it. Over a
longer time they have moved too far to be mistaken.
"""

import numpy as np

from mola_lo_py.estimation.aligner import Alignment
from mola_lo_py.estimation.search import is_narrow
from mola_lo_py.geometry import Array, lie

CHECK_NS = 550_000_000
_PASSES_NEEDED = 3  # In a row.
_WEAK_SHARE = 0.1
_SLOPES = np.linspace(-0.08, 0.08, 41)
_RANGE_M = 15.0
_SECTION_CELL_M, _SLAB_M, _MOST_SLABS = 0.12, 0.5, 10
_MOST_POINTS = 600
SHIFTS_M = np.linspace(-3.0, 3.0, 121)
_NEAR_M, _SAME_M = 0.1, 0.175
_THING_M, _LEAST_POINTS = 0.5, 3
_MOST_VOTES_A_METRE = 3.0  # So that a passer-by has no more say than a door frame.
_LEAST_VOTES, _CLEAR_LEAD = 5.0, 1.5


class SpeedCheck:
    """Ends once the speed has held up, or the scene is no hallway."""

    def __init__(self) -> None:
        self._earlier: Alignment | None = None
        self._passes = 0

    def missing_velocity(self, found: Alignment) -> Array | None:
        """What the velocity lacks, in the lidar's axes, if it is clearly wrong."""
        earlier = self._earlier = self._earlier or found
        elapsed_ns = found.state.stamp_ns - earlier.state.stamp_ns
        if self._passes >= _PASSES_NEEDED or elapsed_ns < CHECK_NS:
            return None
        self._earlier = found
        if (axes := _hallway_axes(found)) is None:
            self._passes += 1
            return None
        T_now_then = lie.inverse(found.state.T_map_lidar) @ earlier.state.T_map_lidar
        votes = votes_along_x(found.cloud.points @ axes, lie.transform_points(T_now_then, earlier.cloud.points) @ axes)
        shift_m = SHIFTS_M[votes.argmax()]
        rival = votes[np.abs(SHIFTS_M - shift_m) > 2 * _SAME_M].max()
        staying = votes[np.abs(SHIFTS_M) < _SAME_M].max()
        is_clear = votes.max() > max(_LEAST_VOTES, _CLEAR_LEAD * max(rival, staying))
        self._passes = self._passes + 1 if staying == votes.max() > _LEAST_VOTES else 0
        return axes[:, 0] * shift_m / (elapsed_ns * 1e-9) if is_clear else None


def _hallway_axes(found: Alignment) -> Array | None:
    """Three columns, the first along the hallway. None elsewhere."""
    stiffnesses, axes = np.linalg.eigh(found.fit.information[:3, :3])
    if stiffnesses[0] > _WEAK_SHARE * stiffnesses.sum() or not is_narrow(points := _some(found.cloud.points)):
        return None
    x, y, z = (points @ axes).T
    # With few beams on the floor, the weakest direction is some degrees off.
    along = np.array((1.0, _slope(x, y), _slope(x, z)))
    aligned: Array = axes @ lie.exp_rotation(lie.turn_between(np.eye(3)[0], along / np.linalg.norm(along)))
    return aligned


def _slope(x: Array, y: Array) -> float:
    """That of the lines on which the points crowd most."""
    bands = np.floor(2 * (y - _SLOPES[:, None] * x) / _SECTION_CELL_M).astype(np.int64)
    return float(_SLOPES[np.argmax([np.square(np.bincount(row - row.min())).sum() for row in bands])])


def votes_along_x(source: Array, target: Array) -> Array:
    """For each of `SHIFTS_M`, how many things of the source it would put on things of the target."""
    source, target = (points[np.abs(points).max(axis=1) < _RANGE_M] for points in (source, target))
    stands_out = _stands_out(np.vstack((source, target)))
    voters, things = _some(source[stands_out[: len(source)]]), _some(target[stands_out[len(source) :]])
    along, across, up = (things[:, axis] - voters[:, axis, None] for axis in range(3))
    rows, columns = np.nonzero(across**2 + up**2 < _NEAR_M**2)
    fits = np.zeros((len(voters), len(SHIFTS_M)))
    np.maximum.at(fits, rows, 1.0 - ((along[rows, columns, None] - SHIFTS_M) / _NEAR_M) ** 2)
    _, cubes, counts = np.unique(_keys(voters / _THING_M), return_inverse=True, return_counts=True)
    by_metre = np.zeros((int(2 * _RANGE_M) + 1, len(SHIFTS_M)))
    np.add.at(by_metre, (voters[:, 0] + _RANGE_M).astype(int), fits / counts[cubes, None].clip(_LEAST_POINTS))
    votes: Array = by_metre.clip(max=_MOST_VOTES_A_METRE).sum(axis=0)
    return votes


def _stands_out(points: Array) -> Array:
    """Walls, floor and ceiling fill their part of the cross-section all along x. Other things do not."""
    stands_out = np.ones(len(points), bool)
    for offset in ((0, 0, 0), (0.5, 0, 0), (0, 0.5, 0), (0.5, 0.5, 0)):  # A wall's noise may straddle any one grid.
        keys = _keys(points[:, (1, 2, 0)] / (_SECTION_CELL_M, _SECTION_CELL_M, _SLAB_M) + offset)
        cells, slabs = np.unique(np.unique(keys) >> 10, return_counts=True)
        stands_out &= slabs[cells.searchsorted(keys >> 10)] <= _MOST_SLABS
    return stands_out


def _keys(coordinates: Array) -> Array:
    """Ten bits for each of three coordinates within 512 of zero."""
    keys: Array = np.floor(coordinates + 512).astype(np.int64) @ (1 << 20, 1 << 10, 1)
    return keys


def _some(points: Array) -> Array:
    return points[:: len(points) // _MOST_POINTS + 1]
