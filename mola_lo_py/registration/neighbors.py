"""Exact k nearest neighbours within one cloud, on a k-d tree."""

from typing import NamedTuple

import numpy as np

from mola_lo_py.geometry import Array
from mola_lo_py.geometry.vectors import put_vector, squared_distance, vector_at
from mola_lo_py.jit import kernel
from mola_lo_py.threads import Threads

_LEAF_SIZE = 24


class _Tree(NamedTuple):
    """A balanced tree in heap order: node n has the children 2n and 2n + 1, and the leaves come last."""

    points: Array
    """Reordered so that each node's are adjacent."""
    rows: Array
    """Where each of them was in the cloud."""
    spans: Array
    """Each node's first point, and the one after its last."""
    boxes: Array
    """Each node's lowest and highest corner."""


def nearest_neighbors(points: Array, k: int, threads: Threads) -> Array:
    """(N, min(k, N)) rows of each point's nearest points, itself among them."""
    nodes = 2 << (max(len(points) - 1, 0) // _LEAF_SIZE).bit_length()
    tree = _Tree(points.copy(), np.arange(len(points)), np.empty((nodes, 2), np.int64), np.empty((nodes, 6)))
    _build(tree)
    neighbors = np.empty((len(points), min(k, len(points))), np.int32)
    threads.share(_search, len(points), tree, neighbors)
    return neighbors


@kernel
def _build(tree: _Tree) -> None:
    tree.spans[1, 0], tree.spans[1, 1] = 0, len(tree.points)
    for node in range(1, len(tree.spans)):
        start, stop = tree.spans[node, 0], tree.spans[node, 1]
        widest = 0
        for axis in range(3):
            low, high = np.inf, -np.inf
            for i in range(start, stop):
                low, high = min(low, tree.points[i, axis]), max(high, tree.points[i, axis])
            tree.boxes[node, axis], tree.boxes[node, 3 + axis] = low, high
            if high - low > tree.boxes[node, 3 + widest] - tree.boxes[node, widest]:
                widest = axis
        if 2 * node < len(tree.spans):
            middle = (start + stop) // 2
            _partition(tree, start, stop - 1, middle, widest)
            tree.spans[2 * node, 0], tree.spans[2 * node, 1] = start, middle
            tree.spans[2 * node + 1, 0], tree.spans[2 * node + 1, 1] = middle, stop


@kernel
def _partition(tree: _Tree, first: int, last: int, middle: int, axis: int) -> None:
    """Reorder the points so that none before `middle` lies beyond one after it (quickselect)."""
    points, rows = tree.points, tree.rows
    while first < last:
        pivot, i, j = points[middle, axis], first, last
        while i <= j:
            while points[i, axis] < pivot:
                i += 1
            while points[j, axis] > pivot:
                j -= 1
            if i <= j:
                held = vector_at(points, i, 0)
                put_vector(points, i, 0, vector_at(points, j, 0))
                put_vector(points, j, 0, held)
                rows[i], rows[j] = rows[j], rows[i]
                i, j = i + 1, j - 1
        if j < middle:
            first = i
        if middle < i:
            last = j


@kernel
def _search(start: int, stop: int, tree: _Tree, neighbors: Array) -> None:
    points, rows, spans, boxes = tree
    k = neighbors.shape[1]
    squares, stack = np.empty(k), np.empty(128, np.int64)
    for query in range(start, stop):
        point, row = vector_at(points, query, 0), rows[query]
        for rank in range(k):
            squares[rank] = np.inf
        stack[0], depth = 1, 1
        while depth > 0:
            depth -= 1
            node = stack[depth]
            nearest_in_box = (
                min(max(point[0], boxes[node, 0]), boxes[node, 3]),
                min(max(point[1], boxes[node, 1]), boxes[node, 4]),
                min(max(point[2], boxes[node, 2]), boxes[node, 5]),
            )
            if squared_distance(point, nearest_in_box) >= squares[k - 1]:
                continue
            if 2 * node < len(spans):
                own_side = query >= spans[2 * node, 1]
                stack[depth], stack[depth + 1] = 2 * node + 1 - own_side, 2 * node + own_side
                depth += 2
                continue
            for i in range(spans[node, 0], spans[node, 1]):
                square, rank = squared_distance(point, vector_at(points, i, 0)), k - 1
                if square < squares[rank]:
                    while rank > 0 and squares[rank - 1] > square:
                        squares[rank], neighbors[row, rank] = squares[rank - 1], neighbors[row, rank - 1]
                        rank -= 1
                    squares[rank], neighbors[row, rank] = square, rows[i]
