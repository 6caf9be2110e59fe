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
    put_vector,
    rotated_back,
    squared_distance,
    subtract,
    transformed,
    vector_at,
)
from mola_lo_py.jit import kernel
from mola_lo_py.registration.pairs import PAIRED, PENDING, Pairs

UNKNOWNS = 12
RESIDUAL = UNKNOWNS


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


@kernel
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
def weighted_rows(pairs: Pairs, points: Array, times: Array, T: Array, rows: Array, weights: Array) -> Array:
    """(13, rank * len(rows)): each residual's derivatives and then its value, times the root of its weight."""
    rank = pairs.axes.shape[1] // 3
    table = np.empty((UNKNOWNS + 1, rank * len(rows)))
    for axis in range(rank):
        for k in range(len(rows)):
            i, column, root = rows[k], axis * len(rows) + k, math.sqrt(weights[k])
            direction = vector_at(pairs.axes, i, 3 * axis)
            by_translation = rotated_back(T, direction)
            by_rotation = cross(vector_at(points, i, 0), by_translation)
            for j in range(3):
                table[j, column], table[6 + j, column] = root * by_translation[j], root * by_translation[j] * times[i]
                table[3 + j, column], table[9 + j, column] = root * by_rotation[j], root * by_rotation[j] * times[i]
            table[RESIDUAL, column] = root * dot(direction, _offset(pairs.targets, points, T, i))
    return table


@kernel
def products(table: Array) -> Array:
    """table @ table.T. BLAS would wake threads of its own for it, and round differently with their number."""
    result = np.empty((len(table), len(table)))
    for i in range(len(table)):
        for j in range(i + 1):
            total = 0.0
            for column in range(table.shape[1]):
                total += table[i, column] * table[j, column]
            result[i, j] = result[j, i] = total
    return result
