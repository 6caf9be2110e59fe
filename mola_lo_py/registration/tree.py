"""A k-d tree whose nodes are cut in the middle of their longest side, so that leaves stay compact."""

import math
from typing import NamedTuple

import numpy as np

from mola_lo_py.geometry import Array
from mola_lo_py.geometry.vectors import Index, Vector, dot, put_vector, squared_distance, subtract, vector_at
from mola_lo_py.jit import inlined, kernel
from mola_lo_py.registration.grid import NONE

_LEAF_SIZE = 40
START, STOP, CHILDREN, _AXIS = range(4)
_CUT = 6
Box = tuple[Vector, Vector]
"""The lowest corner and the highest."""


class Tree(NamedTuple):
    points: Array
    """Reordered so that each node's are adjacent."""
    rows: Array
    """Where each of them was in the cloud."""
    nodes: Array
    """Each node's points, from START to STOP, the first of its two CHILDREN, and the axis cut. 0 is the root."""
    boxes: Array
    """Each node's box, and where it is cut."""


def tree_of(points: Array) -> Tree:
    """Of (N, 3) finite float64 points."""
    room = 2 * len(points) + 1
    tree = Tree(points.copy(), np.arange(len(points)), np.empty((room, 4), np.int64), np.empty((room, 7)))
    count = _grow(*tree)
    return tree._replace(nodes=tree.nodes[:count], boxes=tree.boxes[:count])


@kernel
def _grow(points: Array, rows: Array, nodes: Array, boxes: Array) -> int:
    nodes[0, START], nodes[0, STOP] = 0, len(points)
    node, count = 0, 1
    while node < count:
        start, stop = nodes[node, START], nodes[node, STOP]
        low, high = box_of(points[start:stop])
        put_vector(boxes, node, 0, low)
        put_vector(boxes, node, 3, high)
        nodes[node, CHILDREN] = NONE
        if stop - start > _LEAF_SIZE:
            x, y, z = subtract(high, low)
            axis = 0 if x >= y and x >= z else (1 if y >= z else 2)
            nodes[node, _AXIS], boxes[node, _CUT] = axis, 0.5 * (low[axis] + high[axis])
            below = _partition(points[start:stop], rows[start:stop], axis, boxes[node, _CUT])
            middle = start + (below if below > 0 else (stop - start) // 2)  # Equal points are shared out.
            nodes[count, START], nodes[count, STOP] = start, middle
            nodes[count + 1, START], nodes[count + 1, STOP] = middle, stop
            nodes[node, CHILDREN] = count
            count += 2
        node += 1
    return count


@inlined
def box_of(points: Array) -> Box:
    low, high = (math.inf, math.inf, math.inf), (-math.inf, -math.inf, -math.inf)
    for i in range(len(points)):
        point = vector_at(points, i, 0)
        low, high = _lowest(low, point), _highest(high, point)
    return low, high


@inlined
def _lowest(a: Vector, b: Vector) -> Vector:
    return a[0] if a[0] < b[0] else b[0], a[1] if a[1] < b[1] else b[1], a[2] if a[2] < b[2] else b[2]


@inlined
def _highest(a: Vector, b: Vector) -> Vector:
    return a[0] if a[0] > b[0] else b[0], a[1] if a[1] > b[1] else b[1], a[2] if a[2] > b[2] else b[2]


@inlined
def _partition(points: Array, rows: Array, axis: int, cut: float) -> int:
    """Move to the front the points below the cut, and count them. Swapping every point spares a branch."""
    below = 0
    for i in range(len(points)):
        point, is_below, front = vector_at(points, i, 0), points[i, np.uint64(axis)] < cut, np.uint64(below)
        put_vector(points, i, 0, vector_at(points, front, 0))
        put_vector(points, front, 0, point)
        rows[i], rows[front] = rows[front], rows[i]
        below += is_below
    return below


@inlined
def squared_gap(a: Box, b: Box) -> float:
    gap = _highest(_highest(subtract(a[0], b[1]), subtract(b[0], a[1])), (0.0, 0.0, 0.0))
    return dot(gap, gap)


@inlined
def box_at(boxes: Array, node: Index) -> Box:
    return vector_at(boxes, node, 0), vector_at(boxes, node, 3)


@inlined
def nearest(tree: Tree, queries: Array, row: int, reach: float, stack: Array) -> int:
    """The place in the tree's points of the nearest to a query, within reach, or NONE. `stack` fits every node."""
    points, _, nodes, boxes = tree
    query, best, least = vector_at(queries, row, 0), np.int64(NONE), reach * reach
    stack[0], depth = 0, 1
    while depth > 0:
        depth -= 1
        node = np.uint64(stack[depth])
        if squared_gap(box_at(boxes, node), (query, query)) > least:
            continue
        while nodes[node, CHILDREN] != NONE:
            child, beyond = nodes[node, CHILDREN], queries[row, np.uint64(nodes[node, _AXIS])] - boxes[node, _CUT]
            node, stack[depth] = np.uint64(child + (beyond >= 0.0)), child + (beyond < 0.0)
            depth += beyond * beyond <= least
        for place in range(np.uint64(nodes[node, START]), np.uint64(nodes[node, STOP])):
            square = squared_distance(query, vector_at(points, place, 0))
            best = np.int64(place) if square < least else best
            least = square if square < least else least
    return int(best)
