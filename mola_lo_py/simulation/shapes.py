"""The solids that worlds are made of. Each is one row of numbers, so that kernels can read a whole scene."""

import numpy as np

from mola_lo_py.geometry import Array
from mola_lo_py.simulation.scenario import Triple

BOX, CYLINDER, ELLIPSOID, TUBE = range(4)
"""A cylinder stands on its z axis. A tube is an open shell along its x axis. All can be seen from inside."""

KIND, X, Y, Z, HALF_X, HALF_Y, HALF_Z, YAW, PITCH, REFLECTIVITY, FREE_PATH, VX, VY, VZ = range(14)
COLUMNS = 14

Shape = tuple[float, ...]


def shape(
    kind: int,
    centre: Triple,
    size: Triple,
    reflectivity: float,
    yaw: float = 0.0,
    pitch: float = 0.0,
    free_path: float = 0.0,
) -> Shape:
    """`free_path` makes it porous: the mean depth that a ray reaches before a leaf stops it."""
    return (kind, *centre, size[0] / 2, size[1] / 2, size[2] / 2, yaw, pitch, reflectivity, free_path, 0, 0, 0)


def table(shapes: list[Shape]) -> Array:
    return np.array(shapes, dtype=float).reshape(-1, COLUMNS)


def moved(shapes: Array, position: Array, yaw: Array | float) -> Array:
    """`shapes`, turned about the vertical and then shifted, all alike or each by its own amount."""
    result = shapes.copy()
    result[:, X] = np.cos(yaw) * shapes[:, X] - np.sin(yaw) * shapes[:, Y]
    result[:, Y] = np.sin(yaw) * shapes[:, X] + np.cos(yaw) * shapes[:, Y]
    result[:, X : Z + 1] += position
    result[:, YAW] += yaw
    return result


def bar(kind: int, start: Array, end: Array, width: float, height: float, reflectivity: float) -> Shape:
    """A shape whose x axis runs from `start` to `end`."""
    along = end - start
    yaw, pitch = np.arctan2(along[1], along[0]), -np.arctan2(along[2], np.hypot(along[0], along[1]))
    x, y, z = (start + end) / 2
    return shape(kind, (x, y, z), (float(np.linalg.norm(along)), width, height), reflectivity, yaw, pitch)
