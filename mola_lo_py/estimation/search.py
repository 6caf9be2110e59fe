"""Finding how far the lidar moved when the prediction may be metres off.

At speed on an open road, plain registration stays put: the ground's rings and the traffic alongside both say so.
Things that stand on the ground, counted once each, outvote them.
"""

import math

import numpy as np

from mola_lo_py.geometry import Array, lie
from mola_lo_py.jit import kernel

_HALLWAY_RADIUS_M = 2.5
_COLUMN_M = 3.0
_LEAST_HEIGHT_M = 0.7
_NEAR_M = 0.8
_BIN_M = 0.2
_VOTERS = 400
_YAWS_RAD = np.radians((0, -2, 2, -4, 4, -6, 6, -8, 8))  # In a bend, the wrong place gives a wrong heading too.
_CONVINCING = 0.4  # Of all votes.
_CLEAR_LEAD = 1.3  # Along a corridor every shift fits about as well, and chance must not pick one.


def is_narrow(points: Array) -> bool:
    """Whether most of a scan lies near one line through the lidar, as in a hallway."""
    across = points @ np.linalg.eigh(points.T @ points)[1][:, :2]
    return bool(np.median(np.hypot(*across.T)) < _HALLWAY_RADIUS_M)


def better_pose(source: Array, target: Array, reach_m: float) -> Array | None:
    """A T_target_source along the ground that fits clearly better than the identity."""
    axes = _ground_axes(source)
    (voters, weights), (standing, _) = _standing(source @ axes), _standing(target @ axes)
    if len(voters) == 0:
        return None
    # Drawn by weight, so that a near lorry's many points get no more say than a far tree's few.
    share = weights.sum() / _VOTERS
    chosen, draws = np.unique(weights.cumsum().searchsorted((np.arange(_VOTERS) + 0.5) * share), return_counts=True)
    half, turns = math.ceil(reach_m / _BIN_M), [lie.exp_rotation(np.array((0.0, 0.0, yaw))) for yaw in _YAWS_RAD]
    polls = []
    for R in turns:
        polls.append(_votes(voters[chosen] @ R.T, draws * share, standing, half))
        if polls[-1].max() > _CONVINCING * weights.sum():
            break
    votes = np.array(polls)
    if votes.max() <= _CLEAR_LEAD * votes[0, half - 1 : half + 2, half - 1 : half + 2].max() + 1.0:
        return None
    turn, x, y = np.unravel_index(votes.argmax(), votes.shape)
    T = np.eye(4)
    T[:3, :3], T[:3, 3] = axes @ turns[turn] @ axes.T, axes[:, :2] @ (x - half, y - half) * _BIN_M
    return T


def _ground_axes(points: Array) -> Array:
    """Two columns along the ground and one up: an outdoor scan is flat, and most of it lies below the lidar."""
    axes: Array = np.linalg.eigh(np.cov(points.T))[1][:, ::-1]
    return -axes if np.median(points @ axes[:, 2]) > 0 else axes


def _standing(points: Array) -> tuple[Array, Array]:
    """The points well above the lowest of their column of space, with weights that sum to one per column."""
    cells = np.floor(points[:, :2] / _COLUMN_M).astype(np.int64)
    _, columns = np.unique(cells[:, 0] * 2**32 + cells[:, 1], return_inverse=True)
    lowest = np.full(len(points), np.inf)
    np.minimum.at(lowest, columns, points[:, 2])
    high = points[:, 2] > lowest[columns] + _LEAST_HEIGHT_M
    return points[high], 1.0 / np.bincount(columns[high])[columns[high]]


@kernel
def _votes(voters: Array, weights: Array, target: Array, half: int) -> Array:
    """For each shift, the weight of the voters that it would put near a target point."""
    size, spread = 2 * half + 1, _NEAR_M / _BIN_M
    votes, own = np.zeros((size, size)), np.zeros((size, size))
    for i in range(len(voters)):
        for j in range(len(target)):
            x, y = (target[j, 0] - voters[i, 0]) / _BIN_M, (target[j, 1] - voters[i, 1]) / _BIN_M
            if max(abs(x), abs(y)) <= half + spread and abs(target[j, 2] - voters[i, 2]) <= _NEAR_M:
                _raise_hill(own, x + half, y + half, spread)
        for row in range(size):
            for column in range(size):
                votes[row, column] += weights[i] * own[row, column]
                own[row, column] = 0.0
    return votes


@kernel
def _raise_hill(heights: Array, x: float, y: float, radius: float) -> None:
    for row in range(max(math.ceil(x - radius), 0), min(math.ceil(x + radius), len(heights))):
        for column in range(max(math.ceil(y - radius), 0), min(math.ceil(y + radius), len(heights))):
            heights[row, column] = max(heights[row, column], 1.0 - ((row - x) ** 2 + (column - y) ** 2) / radius**2)
