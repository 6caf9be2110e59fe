"""Finding the directions of motion that a scene hardly observes.

Noise in the normals gives the Hessian some stiffness even along a smooth tunnel, so its eigenvalues cannot tell.
A direction is trusted by its witnesses: the pairs whose surface really faces it.
"""

import math

import numpy as np

from mola_lo_py.geometry import Array
from mola_lo_py.geometry.vectors import add_scaled, cross, dot, vector_at
from mola_lo_py.jit import kernel

LEAST_WITNESSES = 6.0
_CHANCE_WITNESSES = 2.0
_ERROR_OF_ONE_WITNESS_M = 0.05
_HALF_SWEEP_S = 0.05
_WEAK_SHARE = 0.02  # A direction with more of the total stiffness needs no further look.


def weak_directions(hessian: Array, points: Array, rows: Array, table: Array, weights: Array) -> tuple[Array, Array]:
    """(6, K) motions of about a metre that meet little stiffness, and the number of witnesses of each."""
    stiffness = hessian[0, 0] + hessian[1, 1] + hessian[2, 2]
    lever = math.sqrt((hessian[3, 3] + hessian[4, 4] + hessian[5, 5]) / stiffness) + 1e-9
    to_metres = np.array((1.0, 1.0, 1.0, lever, lever, lever))
    values, vectors = np.linalg.eigh(hessian / to_metres / to_metres[:, None])
    weak = (vectors / to_metres[:, None]).T[values < _WEAK_SHARE * stiffness]
    return weak.T, np.array([_witnesses(motion, points, rows, table, weights) for motion in weak])


def doubted(system: Array, directions: Array, witnesses: Array) -> Array:
    """The 13x13 system as if its pose and twist had an error along each direction that fewer witnesses make larger."""
    count = len(witnesses)
    offsets = np.zeros((len(system), 2 * count))
    offsets[:6, :count] = offsets[6:12, count:] = directions
    trust = (np.maximum(witnesses - _CHANCE_WITNESSES, 1e-3) / _ERROR_OF_ONE_WITNESS_M) ** 2
    coupling = system @ offsets
    stiffness = offsets.T @ coupling + np.diag(np.concatenate((trust, trust * _HALF_SWEEP_S**2)))
    reduced: Array = system - coupling @ np.linalg.solve(stiffness, coupling.T)
    return reduced


@kernel
def _witnesses(motion: Array, points: Array, rows: Array, table: Array, weights: Array) -> float:
    """How many pairs face the way that `motion` moves their point.

    A surface counts fully if square on, by 6 % at 45 degrees, and not at all for the tilt that noise gives it.
    """
    total = 0.0
    for k in range(len(rows)):
        normal = (table[0, k], table[1, k], table[2, k])
        turned = cross((motion[3], motion[4], motion[5]), vector_at(points, rows[k], 0))
        moved = add_scaled((motion[0], motion[1], motion[2]), 1.0, turned)
        squared_cosine = dot(normal, moved) ** 2 / (dot(normal, normal) * dot(moved, moved) + 1e-300)
        total += weights[k] * squared_cosine**4
    return total
