"""Finding the directions of motion that a scene does not observe.

Noise in the normals gives the Hessian some stiffness even along a smooth tunnel, so its eigenvalues cannot tell.
A direction counts as observed only if enough surfaces really face it.
"""

import math

import numpy as np

from mola_lo_py.geometry import Array
from mola_lo_py.jit import kernel
import os
_E = lambda k, d: float(os.environ.get(k, d))

_SUSPECT_SHARE = _E("SS", 0.02)  # A direction with more of the total stiffness needs no further look.
_FACING = _E("FA", 0.3)  # The sine of the angle at which a surface faces a motion.
_LEAST_WITNESSES = _E("WI", 5.0)


def unobserved_directions(hessian: Array, table: Array, weights: Array) -> Array:
    """(6, K) pose directions, given the pose's 6x6 Hessian and the weighted rows that it came from."""
    stiffness = hessian[0, 0] + hessian[1, 1] + hessian[2, 2]
    lever = math.sqrt((hessian[3, 3] + hessian[4, 4] + hessian[5, 5]) / stiffness) + 1e-9
    to_metres = np.array((1.0, 1.0, 1.0, lever, lever, lever))
    values, vectors = np.linalg.eigh(hessian / np.outer(to_metres, to_metres))
    directions = (vectors / to_metres[:, None]).T.copy()
    unobserved = [
        k
        for k in range(6)
        if values[k] < _SUSPECT_SHARE * stiffness and witnesses(table, weights, directions[k], _FACING) < _LEAST_WITNESSES
    ]
    return directions[unobserved].T


@kernel
def witnesses(table: Array, weights: Array, direction: Array, facing: float) -> float:
    """The summed weight of the pairs whose stiffest axis faces a unit motion along `direction`."""
    total = 0.0
    for k in range(len(weights)):
        change = 0.0
        for j in range(6):
            change += table[j, k] * direction[j]
        stiffness = table[0, k] ** 2 + table[1, k] ** 2 + table[2, k] ** 2
        total += weights[k] * (change * change > facing**2 * stiffness)
    return total


def without(system: Array, directions: Array) -> Array:
    """The 13x13 system as if its pose and its twist each had an unknown offset along the directions."""
    count = directions.shape[1]
    offsets = np.zeros((len(system), 2 * count))
    offsets[:6, :count] = offsets[6:12, count:] = directions
    coupling = system @ offsets
    reduced: Array = system - coupling @ np.linalg.pinv(offsets.T @ coupling, 1e-13, hermitian=True) @ coupling.T
    return reduced
