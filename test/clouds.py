"""Small scenes with exact truth, and NumPy's view of packed covariances, for the registration tests."""

import numpy as np
from scipy.spatial.transform import Rotation

_UPPER = np.triu_indices(3)


def full(packed):
    """(..., 3, 3) from upper triangles."""
    return np.asarray(packed)[..., [[0, 1, 2], [1, 3, 4], [2, 4, 5]]]


def packed(matrices):
    return np.ascontiguousarray(matrices[..., _UPPER[0], _UPPER[1]])


def random_covariances(rng, count):
    roots = rng.normal(size=(count, 3, 3)) * (1.0, 0.5, 0.05)
    return roots @ roots.transpose(0, 2, 1) + 1e-4 * np.eye(3)


def pose(translation=(0, 0, 0), degrees=(0, 0, 0)):
    T = np.eye(4)
    T[:3, :3], T[:3, 3] = Rotation.from_rotvec(np.radians(degrees)).as_matrix(), translation
    return T


def moved(T, points):
    return points @ T[:3, :3].T + T[:3, 3]


def errors(T, T_true):
    """In metres and degrees."""
    difference = np.linalg.inv(T_true) @ T
    return np.linalg.norm(difference[:3, 3]), np.degrees(Rotation.from_matrix(difference[:3, :3]).magnitude())


def box(seed, count=6000, half_sizes=(5.3, 4.2, 1.6), noise=0.005, walls=(0, 1, 2)):
    """Points spread evenly over the walls that face these axes."""
    rng, half_sizes = np.random.default_rng(seed), np.array(half_sizes)
    areas = 1 / half_sizes[list(walls)]
    points = rng.uniform(-1, 1, (count, 3))
    points[np.arange(count), rng.choice(walls, count, p=areas / areas.sum())] = rng.choice((-1, 1), count)
    return points * half_sizes + rng.normal(0, noise, (count, 3))
