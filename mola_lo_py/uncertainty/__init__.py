"""How far a registration can be trusted: its features, and the learned correction of its covariance."""

import math

import numpy as np

from mola_lo_py.geometry import Array

FAILURE_M, FAILURE_RAD = 0.1, math.radians(1.0)
"""A registration has failed if its step is wrong by either."""


def has_failed(errors: Array) -> Array:
    """For (..., 6) errors of steps."""
    shift, turn = np.linalg.norm(errors[..., :3], axis=-1), np.linalg.norm(errors[..., 3:], axis=-1)
    return np.asarray((shift > FAILURE_M) | (turn > FAILURE_RAD))


def chance_of_failure(covariance: Array) -> float:
    """If a pose's covariance is right, and that at the step's other end is alike."""
    x, y, z, rx, ry, rz = covariance.diagonal().tolist()
    right = math.erf(FAILURE_M / math.sqrt(4 * (x + y + z))) * math.erf(FAILURE_RAD / math.sqrt(4 * (rx + ry + rz)))
    return 1.0 - right
