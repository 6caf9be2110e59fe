"""From pairs to a robust linear system.

The unknowns are the pose's own (right) tangent, x y z rx ry rz, and then a correction to the twist that the cloud was
deskewed with. A cloud taken at one instant fills only the first 6x6 block.
"""

import math

import numpy as np

from mola_lo_py.geometry import Array
from mola_lo_py.geometry.vectors import (
    Vector,
    add_scaled,
    cross,
    dot,
    put_column,
    put_vector,
    rotated_back,
    scaled,
    squared_distance,
    subtract,
    transformed,
    vector_at,
    vector_from,
)
from mola_lo_py.jit import inlined, kernel
from mola_lo_py.registration.pairs import PAIRED, PENDING, Pairs

UNKNOWNS = 12
RESIDUAL = UNKNOWNS
_BATCH = 224  # Columns that stay in the fastest cache.


@kernel
def retimed(points: Array, times: Array, twist: Array) -> Array:
    """Each point moved by Exp(time * twist), to second order."""
    moved = np.empty((len(points), 3))
    v, w = (twist[0], twist[1], twist[2]), (twist[3], twist[4], twist[5])
    for i in range(len(points)):
        point, time = vector_at(points, i, 0), times[i]
        velocity = add_scaled(v, 1.0, cross(w, point))
        put_vector(moved, i, 0, add_scaled(point, time, add_scaled(velocity, 0.5 * time, cross(w, velocity))))
    return moved


@kernel
def rms_movement(step: Array, points: Array, times: Array, rows: Array) -> float:
    """How far a small step in the unknowns moves these rows."""
    total = 0.0
    for k in range(len(rows)):
        point, time = vector_at(points, np.uint64(rows[k]), 0), times[np.uint64(rows[k])]
        shift = add_scaled(vector_from(step, 0), time, vector_from(step, 6))
        turn = add_scaled(vector_from(step, 3), time, vector_from(step, 9))
        moved = add_scaled(shift, 1.0, cross(turn, point))
        total += dot(moved, moved)
    return math.sqrt(total / len(rows))


@kernel
def mark_moved(pairs: Pairs, points: Array, T: Array, tolerance: float) -> int:
    """Make pending the points that have moved more than `tolerance` since they were paired, and count them."""
    count = 0
    for i in range(len(points)):
        query = transformed(T, vector_at(points, i, 0))
        if pairs.states[i] == PENDING or squared_distance(query, vector_at(pairs.queries, i, 0)) > tolerance**2:
            pairs.states[i] = PENDING
            put_vector(pairs.queries, i, 0, query)
            count += 1
    return count


@kernel
def costs_of(pairs: Pairs, points: Array, T: Array) -> tuple[Array, Array]:
    """The rows that are paired, and the cost of each."""
    rows, costs = np.empty(len(points), np.int64), np.empty(len(points))
    count = 0
    for i in range(len(points)):
        offset = _offset(pairs.targets, points, T, i)
        rows[count], costs[count] = i, 0.0
        for column in range(0, pairs.axes.shape[1], 3):
            costs[count] += dot(vector_at(pairs.axes, i, column), offset) ** 2
        count += pairs.states[i] == PAIRED
    return rows[:count], costs[:count]


@inlined
def _offset(targets: Array, points: Array, T: Array, i: int) -> Vector:
    return subtract(transformed(T, vector_at(points, i, 0)), vector_at(targets, i, 0))


@kernel
def robust_weights(axes: Array, rows: Array, costs: Array, inlier_cost: float, slack: float) -> Array:
    """Geman-McClure weights. `slack` is how far a point may still be from its place, in metres."""
    weights = np.empty(len(rows))
    for k in range(len(rows)):
        stiffest = vector_at(axes, rows[k], 0)
        scale = inlier_cost + slack * slack * dot(stiffest, stiffest)
        weights[k] = (scale / (scale + costs[k])) ** 2
    return weights


@kernel
def linear_system(pairs: Pairs, points: Array, times: Array, T: Array, rows: Array, weights: Array) -> Array:
    """13x13: the weighted sum of [J r]^T [J r], for each residual r and its derivatives J."""
    system, table = np.zeros((UNKNOWNS + 1, UNKNOWNS + 1)), np.empty((UNKNOWNS + 1, _BATCH))
    for start in range(0, len(rows), _BATCH):
        batch, batch_weights = rows[start : start + _BATCH], weights[start : start + _BATCH]
        for axis in range(0, pairs.axes.shape[1], 3):
            is_timed = _tabulate(table, pairs, axis, points, times, T, batch, batch_weights)
            _add_products(system, table, len(batch), UNKNOWNS if is_timed else 6)
    return system


@inlined
def _tabulate(
    table: Array, pairs: Pairs, axis: int, points: Array, times: Array, T: Array, rows: Array, weights: Array
) -> bool:
    """Write a column for each pair's residual along one of its axes. Says whether any point has a time."""
    is_timed = False
    for k in range(len(rows)):
        i = rows[k]
        direction = scaled(math.sqrt(weights[k]), vector_at(pairs.axes, i, axis))
        by_translation, residual = rotated_back(T, direction), dot(direction, _offset(pairs.targets, points, T, i))
        by_rotation = cross(vector_at(points, i, 0), by_translation)
        put_column(table, 0, k, by_translation)
        put_column(table, 3, k, by_rotation)
        put_column(table, 6, k, scaled(times[i], by_translation))
        put_column(table, 9, k, scaled(times[i], by_rotation))
        table[RESIDUAL, k] = residual
        is_timed |= times[i] != 0.0
    return is_timed


@inlined
def _add_products(system: Array, table: Array, columns: int, unknowns: int) -> None:
    """Add table @ table.T. BLAS would wake threads of its own for it, and round differently with their number."""
    for first in range(unknowns + 1):
        for second in range(first + 1):
            i, j = first if first < unknowns else RESIDUAL, second if second < unknowns else RESIDUAL
            total = system[i, j]
            for column in range(columns):
                total += table[i, column] * table[j, column]
            system[i, j] = system[j, i] = total
