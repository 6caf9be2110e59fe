"""The covariance of each point's neighbourhood, and its five regularisations."""

import math
from typing import get_args

import numpy as np

from mola_lo_py.config import Regularization
from mola_lo_py.geometry import Array
from mola_lo_py.geometry.eigen import eigen, minor_axis
from mola_lo_py.geometry.vectors import (
    Symmetric,
    add_scaled,
    add_scaled_matrix,
    determinant,
    inverted,
    isotropic,
    outer,
    put_symmetric,
    scaled_matrix,
    subtract,
    symmetric_at,
    vector_at,
)
from mola_lo_py.jit import inlined, kernel
from mola_lo_py.registration.neighbors import nearest_neighbors
from mola_lo_py.registration.tree import Tree, tree_of
from mola_lo_py.threads import Threads

REGULARIZATIONS = get_args(Regularization)
_NONE, _PLANE, _MIN_EIG, _FROBENIUS = map(REGULARIZATIONS.index, ("none", "plane", "min_eig", "frobenius"))
_FLOOR = 1e-3


def point_covariances(
    points: Array,
    neighbors: int = 20,
    regularization: Regularization = "plane",
    threads: Threads | None = None,
    tree: Tree | None = None,
) -> Array:
    """(N, 6) upper triangles, xx xy xz yy yz zz, for (N, 3) finite float64 points. `tree` is theirs, if at hand."""
    threads, tree = threads or Threads(), tree or tree_of(points)
    covariances = np.empty((len(points), 6))
    places = nearest_neighbors(tree, neighbors, threads)
    threads.share(
        _fill, len(places), tree.points, tree.rows, places, REGULARIZATIONS.index(regularization), covariances
    )
    return covariances


@kernel
def _fill(
    start: int, stop: int, points: Array, rows: Array, neighbors: Array, regularization: int, covariances: Array
) -> None:
    share = 1.0 / neighbors.shape[1]
    for place in range(start, stop):
        # Offsets from the point itself stay exact far from the origin.
        point, total, moment = vector_at(points, place, 0), (0.0, 0.0, 0.0), isotropic(0.0)
        for rank in range(neighbors.shape[1]):
            offset = subtract(vector_at(points, neighbors[place, rank], 0), point)
            total, moment = add_scaled(total, 1.0, offset), add_scaled_matrix(moment, 1.0, outer(offset))
        put_symmetric(
            covariances, rows[place], 0, scaled_matrix(share, add_scaled_matrix(moment, -share, outer(total)))
        )
    # In a loop of their own, the processor overlaps one point's divisions with the next one's.
    for row in rows[start:stop]:
        put_symmetric(covariances, row, 0, regularized(symmetric_at(covariances, row, 0), regularization))


@kernel
def regularized(C: Symmetric, regularization: int) -> Symmetric:
    """`regularization` is an index into REGULARIZATIONS."""
    if regularization == _NONE:
        return C
    if regularization == _FROBENIUS:
        A = add_scaled_matrix(C, _FLOOR, isotropic(1.0))
        xx, xy, xz, yy, yz, zz = inverted(A)
        return scaled_matrix(math.sqrt(xx * xx + yy * yy + zz * zz + 2.0 * (xy * xy + xz * xz + yz * yz)), A)
    if regularization == _PLANE:
        return add_scaled_matrix(isotropic(1.0), _FLOOR - 1.0, outer(minor_axis(C)))
    values, major, middle, minor = eigen(C)
    unit = 1.0 if regularization == _MIN_EIG or values[0] <= 0.0 else values[0]
    values = (max(values[0] / unit, _FLOOR), max(values[1] / unit, _FLOOR), max(values[2] / unit, _FLOOR))
    in_plane = add_scaled_matrix(scaled_matrix(values[0], outer(major)), values[1], outer(middle))
    return add_scaled_matrix(in_plane, values[2], outer(minor))


@inlined
def invertible(C: Symmetric) -> Symmetric:
    """Without regularisation, exactly flat or repeated points give a singular covariance."""
    trace = C[0] + C[3] + C[5]
    if determinant(C) > 1e-13 * trace * trace * trace + 1e-42:
        return C
    return add_scaled_matrix(C, 1e-6 * trace + 1e-14, isotropic(1.0))
