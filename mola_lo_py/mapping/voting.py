"""Trying every shift and heading around a pose, by counting the scan's points that land on the map."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mola_lo_py.geometry import Array, lie
from mola_lo_py.jit import kernel
from mola_lo_py.mapping.prior_map import REACH_M, PriorMap

_RANGE_IN_BINS = 24.0  # Most points are this near, so the bins follow the scene's size.
_SMALLEST_BIN_M, _LARGEST_BIN_M = 0.2, 1.0
_VOTER_BINS, _VOTER_LAYERS = 56, 14
_MOST_SHIFT_BINS, _MOST_LIFT_BINS = 40, 8
_TURN_STEP_RAD = math.radians(4.0)
_MAP_POINTS = 150_000
_PEAK_BINS, _PEAK_TURNS = 2, 2


@dataclass(frozen=True)
class Region:
    """How far from a pose to look."""

    shift_m: float
    lift_m: float
    turn_rad: float


def best_poses(
    prior_map: PriorMap, points: Array, T_map_base: Array, up_map: Array, region: Region, count: int
) -> list[Array]:
    """The most promising distinct T_map_base, best first. They keep the given pose's tilt against `up_map`."""
    T_map_level = np.eye(4)
    T_map_level[:3, :3] = np.linalg.svd(up_map[None])[2][[1, 2, 0]].T
    T_map_level[:3, 3] = T_map_base[:3, 3]
    T_map_level[:3, 0] *= np.sign(np.linalg.det(T_map_level))
    T_level_map = lie.inverse(T_map_level)
    voters = lie.transform_points(T_level_map @ T_map_base, points)
    ranges = np.hypot(voters[:, 0], voters[:, 1])
    bin_m = min(max(np.quantile(ranges, 0.75) / _RANGE_IN_BINS, _SMALLEST_BIN_M), _LARGEST_BIN_M)
    voters = voters[(ranges < _VOTER_BINS * bin_m) & (np.abs(voters[:, 2]) < _VOTER_LAYERS * bin_m)] / bin_m

    shifts = math.ceil(min(region.shift_m / bin_m, _MOST_SHIFT_BINS))
    lifts = math.ceil(min(region.lift_m / bin_m, _MOST_LIFT_BINS))
    steps = math.ceil(min(region.turn_rad, math.pi) / _TURN_STEP_RAD)
    turns = np.arange(-steps, steps + 1) * _TURN_STEP_RAD
    half = np.array((_VOTER_BINS + shifts + 2, _VOTER_BINS + shifts + 2, _VOTER_LAYERS + lifts + 2))
    nearby = prior_map.points_near(T_map_base[:3, 3], min(half[0] * bin_m, 1.5 * REACH_M), _MAP_POINTS)
    votes = _votes(_nearness(lie.transform_points(T_level_map, nearby) / bin_m, half), voters, turns, shifts, lifts)

    poses = []
    for turn, lift, x, y, peak in _peaks(votes, turns, count):
        motion = lie.exp(np.array((0, 0, 0, 0, 0, turns[turn])))
        motion[:3, 3] = bin_m * np.array((x - shifts, y - shifts, lift - lifts))
        poses += [T_map_level @ motion @ T_level_map @ T_map_base] if peak else []
    return poses


def _peaks(votes: Array, turns: Array, count: int) -> Iterator[tuple[int, int, int, int, int]]:
    lifts, flat = votes.argmax(axis=1), votes.max(axis=1)
    for _ in range(count):
        turn, x, y = map(int, np.unravel_index(flat.argmax(), flat.shape))
        yield turn, lifts[turn, x, y], x, y, flat[turn, x, y]
        similar = np.cos(turns - turns[turn]) > math.cos((_PEAK_TURNS + 0.5) * _TURN_STEP_RAD)
        flat[similar, max(x - _PEAK_BINS, 0) : x + _PEAK_BINS + 1, max(y - _PEAK_BINS, 0) : y + _PEAK_BINS + 1] = 0


@kernel
def _nearness(points: Array, half: Array) -> Array:
    """A (z, x, y) grid around the origin: 3 in a bin that holds a point, 2 beside it, 1 diagonally beside it."""
    grid = np.zeros((2 * half[2] + 1, 2 * half[0] + 1, 2 * half[1] + 1), np.uint8)
    for i in range(len(points)):
        if abs(points[i, 0]) < half[0] - 1 and abs(points[i, 1]) < half[1] - 1 and abs(points[i, 2]) < half[2] - 1:
            x, y, z = round(points[i, 0]) + half[0], round(points[i, 1]) + half[1], round(points[i, 2]) + half[2]
            if grid[z, x, y] < 3:
                _raise_around(grid, z, x, y)
    return grid


@kernel
def _raise_around(grid: Array, z: int, x: int, y: int) -> None:
    for dz in range(-1, 2):
        for dx in range(-1, 2):
            for dy in range(-1, 2):
                grid[z + dz, x + dx, y + dy] = max(grid[z + dz, x + dx, y + dy], 3 - abs(dz) - abs(dx) - abs(dy))


@kernel
def _votes(grid: Array, voters: Array, turns: Array, shifts: int, lifts: int) -> Array:
    """By turn, lift, and shift in x and y."""
    size = 2 * shifts + 1
    votes = np.zeros((len(turns), 2 * lifts + 1, size, size), np.uint16)
    for turn in range(len(turns)):
        cos, sin = math.cos(turns[turn]), math.sin(turns[turn])
        for i in range(len(voters)):
            z = round(voters[i, 2]) + grid.shape[0] // 2 - lifts
            x = round(cos * voters[i, 0] - sin * voters[i, 1]) + grid.shape[1] // 2 - shifts
            y = round(sin * voters[i, 0] + cos * voters[i, 1]) + grid.shape[2] // 2 - shifts
            for lift in range(2 * lifts + 1):
                for row in range(size):
                    for column in range(size):
                        # Unsigned indices spare the check for negative ones, so the loop is vectorised.
                        votes[turn, lift, row, np.uint64(column)] += grid[z + lift, x + row, np.uint64(y + column)]
    return votes
