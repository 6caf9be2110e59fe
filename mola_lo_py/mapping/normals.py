"""Which way a cloud's surfaces face."""

import math

import numpy as np

from mola_lo_py.geometry import Array
from mola_lo_py.geometry.eigen import eigen
from mola_lo_py.geometry.vectors import put_vector, symmetric_at
from mola_lo_py.jit import kernel
from mola_lo_py.mapping.prior_map import NEIGHBORS
from mola_lo_py.registration.covariances import point_covariances

_MOST_THICKNESS, _LEAST_WIDTH = 0.25, 0.25  # Of a neighbourhood's width, and of its length.


def surface_normals(points: Array) -> Array:
    """(N, 3) unit normals, or zero where the neighbourhood is no plane."""
    return _normals_of(point_covariances(points, NEIGHBORS, "none"))


def balanced_rows(normals: Array, per_kind: int) -> Array:
    """Points that face along each of the scene's axes, and that lie on no plane, so that no floor has a majority."""
    axes = np.linalg.eigh(normals.T @ normals)[1]
    kinds = np.where(normals.any(axis=1), np.abs(normals @ axes).argmax(axis=1), len(axes))
    shuffled = np.random.default_rng(0).permutation(len(normals))
    return np.concatenate([shuffled[kinds[shuffled] == kind][:per_kind] for kind in range(len(axes) + 1)])


def commonest_near(direction: Array, normals: Array) -> Array:
    """The direction that most normals have within some tens of degrees of this one."""
    for cone_deg in (40, 25, 15, 8):
        cosines = normals @ direction
        total = np.sign(cosines) * (np.abs(cosines) > math.cos(math.radians(cone_deg))) @ normals + 1e-9 * direction
        direction = total / np.linalg.norm(total)
    return direction


@kernel
def _normals_of(covariances: Array) -> Array:
    normals = np.zeros((len(covariances), 3))
    for i in range(len(covariances)):
        (along, across, through), _, _, normal = eigen(symmetric_at(covariances, i, 0))
        if through < _MOST_THICKNESS**2 * across and across > _LEAST_WIDTH**2 * along:
            put_vector(normals, i, 0, normal)
    return normals
