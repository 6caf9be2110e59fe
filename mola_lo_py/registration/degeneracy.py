"""Finding the directions of motion that a scene hardly observes.

Noise in the normals gives the Hessian some stiffness even along a smooth tunnel, so its eigenvalues cannot tell.
A direction is trusted by its witnesses: the pairs whose surface really faces it.
"""

import math

import numpy as np

from mola_lo_py.geometry import Array
from mola_lo_py.geometry.matrices import eigh
from mola_lo_py.geometry.vectors import add_scaled, cross, dot, rotated_back, vector_at
from mola_lo_py.jit import kernel

LEAST_WITNESSES = 6.0
_CHANCE_WITNESSES = 2.0
_ERROR_OF_ONE_WITNESS_M = 0.05
_HALF_SWEEP_S = 0.05
_MORE_THAN_NOISE = 0.08  # A mean squared cosine.
_WEAK_SHARE = 0.02  # A direction with more of the total stiffness needs no further look.


@kernel
def weak_directions(system: Array) -> Array:
    """(K, 6) motions of about a metre that meet little stiffness."""
    stiffness = system[0, 0] + system[1, 1] + system[2, 2]
    per_lever = 1.0 / (math.sqrt((system[3, 3] + system[4, 4] + system[5, 5]) / stiffness) + 1e-9)
    per_metre = (1.0, 1.0, 1.0, per_lever, per_lever, per_lever)
    hessian = np.empty((6, 6))
    for row in range(6):
        for column in range(6):
            hessian[row, column] = system[row, column] * per_metre[row] * per_metre[column]
    values, vectors = eigh(hessian)
    count = 0
    for row in range(6):
        for column in range(6):
            vectors[count, column] = vectors[row, column] * per_metre[column]
        count += values[row] < _WEAK_SHARE * stiffness
    return vectors[:count]


@kernel
def witnesses_of(
    motions: Array, axes: Array, points: Array, T: Array, rows: Array, weights: Array
) -> tuple[Array, Array]:
    """For each motion, how many pairs face the way that it moves their point; and each pair's weight as a witness.

    A surface counts fully if square on, by 6 % at 45 degrees, and not at all for the tilt that noise gives it.
    """
    witnesses, facing, testimonies = np.zeros(len(motions)), np.zeros(len(motions)), np.zeros(len(rows))
    inliers = 0.0
    for k in range(len(rows) if len(motions) else 0):
        normal, point = rotated_back(T, vector_at(axes, rows[k], 0)), vector_at(points, rows[k], 0)
        for m in range(len(motions)):
            moved = add_scaled(vector_at(motions, m, 0), 1.0, cross(vector_at(motions, m, 3), point))
            squared_cosine = dot(normal, moved) ** 2 / (dot(normal, normal) * dot(moved, moved) + 1e-300)
            testimony = weights[k] * (squared_cosine**2) ** 2
            witnesses[m], testimonies[k] = witnesses[m] + testimony, max(testimonies[k], testimony)
            facing[m] += weights[k] * squared_cosine
        inliers += weights[k]
    for m in range(len(motions)):
        if facing[m] > _MORE_THAN_NOISE * inliers:  # As for roll in a corridor, which no wall faces squarely.
            witnesses[m] = facing[m]
    return witnesses, testimonies


@kernel
def doubt(system: Array, motions: Array, witnesses: Array) -> None:
    """Loosen the system as if its pose and twist had an error along each motion, which fewer witnesses make larger."""
    coupling = np.empty(len(system))
    for m in range(len(motions)):
        trust = (max(witnesses[m] - _CHANCE_WITNESSES, 1e-3) / _ERROR_OF_ONE_WITNESS_M) ** 2
        for first, stiffness in ((0, trust), (6, trust * _HALF_SWEEP_S**2)):
            for row in range(len(system)):
                coupling[row] = 0.0
                for i in range(6):
                    coupling[row] += system[row, first + i] * motions[m, i]
            for i in range(6):
                stiffness += coupling[first + i] * motions[m, i]
            for row in range(len(system)):
                for column in range(len(system)):
                    system[row, column] -= coupling[row] * coupling[column] / stiffness
