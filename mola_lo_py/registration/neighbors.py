"""Exact k nearest neighbours within one cloud.

The points of a leaf share one list of candidates. Each point then looks for the radius that holds just k of them, by
counting: unlike sorting, that vectorises.
"""

import math

import numpy as np

from mola_lo_py.geometry import Array
from mola_lo_py.geometry.vectors import Vector, column_at, put_column, squared_distance, vector_at
from mola_lo_py.jit import inlined, kernel
from mola_lo_py.registration.grid import NONE
from mola_lo_py.registration.tree import CHILDREN, START, STOP, Box, Tree, box_at, squared_gap
from mola_lo_py.threads import Threads

_PADDING = 32  # Vectorised loops are slow over what is left after the last full stride.
_MOST_COUNTS = 100  # Enough to close in on a tie.


def nearest_neighbors(tree: Tree, k: int, threads: Threads) -> Array:
    """(N, min(k, N)) places in the tree's points: each one's nearest, itself among them, in no order."""
    neighbors = np.empty((len(tree.points), min(k, len(tree.points))), np.uint32)
    threads.share(_search, len(tree.points), tree.points, tree.nodes, tree.boxes, neighbors)
    return neighbors


@kernel
def _search(start: int, stop: int, points: Array, nodes: Array, boxes: Array, neighbors: Array) -> None:
    """For the leaves whose first point is in this span."""
    k, room = neighbors.shape[1], len(points) + _PADDING
    candidates, squares = np.empty((3, room)), np.empty(room)
    sources, chosen, stack = np.empty(room, np.int64), np.empty(room, np.int64), np.empty(room, np.int64)
    for leaf in range(len(nodes)):
        query, end = nodes[leaf, START], nodes[leaf, STOP]
        if nodes[leaf, CHILDREN] != NONE or not start <= query < stop:
            continue
        box = box_at(boxes, leaf)
        # On a surface, the square of the k-th distance goes as the area per point.
        bound = 0.2 * squared_distance(box[0], box[1]) * k / (end - query) + 1e-12
        limit = 1.5 * bound
        while query < end:
            count = _gather(points, nodes, boxes, box, limit, stack, candidates, sources)
            while query < end:
                _measure(candidates, count, vector_at(points, query, 0), squares)
                inner, outer = _kth_square(squares, count, k, bound, limit)
                if outer > limit:
                    break
                _choose(squares, count, k, inner, outer, chosen)
                for rank in range(k):
                    neighbors[query, rank] = sources[np.uint64(chosen[rank])]
                query, bound = query + 1, outer
            limit *= 2.0


@inlined
def _gather(
    points: Array,
    nodes: Array,
    boxes: Array,
    box: Box,
    limit: float,
    stack: Array,
    candidates: Array,
    sources: Array,
) -> int:
    """List the points whose squared distance from the box is within the limit, padded with points at infinity."""
    count, stack[0], depth = 0, 0, 1
    while depth > 0:
        depth -= 1
        node = stack[depth]
        if nodes[node, CHILDREN] != NONE:
            for child in (nodes[node, CHILDREN], nodes[node, CHILDREN] + 1):
                stack[depth] = child
                depth += squared_gap(box_at(boxes, child), box) <= limit
            continue
        for place in range(np.uint64(nodes[node, START]), np.uint64(nodes[node, STOP])):
            point, slot = vector_at(points, place, 0), np.uint64(count)
            put_column(candidates, 0, slot, point)
            sources[slot] = place
            count += squared_gap((point, point), box) <= limit
    while count % _PADDING:
        put_column(candidates, 0, count, (math.inf, 0.0, 0.0))
        count += 1
    return count


@inlined
def _measure(candidates: Array, count: int, query: Vector, squares: Array) -> None:
    for i in range(count):
        squares[i] = squared_distance(column_at(candidates, 0, i), query)


@inlined
def _kth_square(squares: Array, count: int, k: int, guess: float, limit: float) -> tuple[float, float]:
    """Two bounds: fewer than k squares reach the first, and k the second, or more if they tie. inf: past the limit."""
    inner, outer, bound = -1.0, math.inf, min(guess, limit)
    for _ in range(_MOST_COUNTS):
        within = 0
        for i in range(count):
            within += squares[i] <= bound
        inner, outer = bound if within < k else inner, outer if within < k else bound
        if within == k or inner == limit:
            break
        bound = min(bound * (k / within), limit)
        bound = bound if (inner < bound) & (bound < outer) else 0.5 * (max(inner, 0.0) + min(outer, limit))
    return inner, outer


@inlined
def _choose(squares: Array, count: int, k: int, inner: float, outer: float, chosen: Array) -> None:
    """Put first in `chosen` the places of the k least squares."""
    found = 0
    for i in range(count):
        chosen[np.uint64(found)] = i
        found += squares[i] <= outer
    if found > k:  # A tie must not crowd out those that are nearer.
        front = 0
        for i in range(found):
            if squares[chosen[i]] <= inner:
                chosen[front], chosen[i] = chosen[i], chosen[front]
                front += 1
