"""SO(3) and SE(3). Transforms are 4x4, and twists are ordered x y z rx ry rz.

The kernels take float64 arrays, from Python or from other kernels.
"""

import math

import numpy as np
from numpy.typing import ArrayLike

from mola_lo_py.errors import InputError
from mola_lo_py.geometry import Array
from mola_lo_py.geometry.matrices import product, transposed
from mola_lo_py.geometry.vectors import (
    Vector,
    add_scaled,
    column_at,
    cross,
    dot,
    put_column,
    put_vector,
    rotated,
    rotated_back,
    scaled,
    transformed,
    vector_at,
    vector_from,
)
from mola_lo_py.jit import inlined, kernel


@kernel
def skew(v: Array) -> Array:
    """The matrix of the cross product with v."""
    W = np.zeros((3, 3))
    W[2, 1], W[0, 2], W[1, 0] = v[0], v[1], v[2]
    W[1, 2], W[2, 0], W[0, 1] = -v[0], -v[1], -v[2]
    return W


@inlined
def _series(w: Vector) -> Vector:
    """sin(a)/a, (1 - cos(a))/a^2 and (a - sin(a))/a^3, for a = |w|."""
    square = dot(w, w)
    if square < 1e-6:
        return 1.0 - square / 6.0, 0.5 - square / 24.0, 1.0 / 6.0 - square / 120.0
    angle = math.sqrt(square)
    sinc = math.sin(angle) / angle
    return sinc, (1.0 - math.cos(angle)) / square, (1.0 - sinc) / square


@inlined
def _polynomial(w: Vector, first: float, second: float, v: Vector) -> Vector:
    """(I + first W + second W^2) v, for W = skew(w)."""
    turned = cross(w, v)
    return add_scaled(add_scaled(v, first, turned), second, cross(w, turned))


@kernel
def turn_in_place(T: Array, w: Vector) -> None:
    """R <- R Exp(w), for R the upper left 3x3 of T."""
    first, second, _ = _series(w)
    for row in range(3):
        put_vector(T, row, 0, _polynomial(w, -first, second, vector_at(T, row, 0)))


@inlined
def _put_exp(T: Array, twist: Array, time: float) -> None:
    """Turn a 4x4 of zeros into Exp(twist * time)."""
    v, w = scaled(time, vector_from(twist, 0)), scaled(time, vector_from(twist, 3))
    _, first, second = _series(w)
    T[0, 0] = T[1, 1] = T[2, 2] = T[3, 3] = 1.0
    put_column(T, 0, 3, _polynomial(w, first, second, v))
    turn_in_place(T, w)


@kernel
def exp(twist: Array) -> Array:
    T = np.zeros((4, 4))
    _put_exp(T, twist, 1.0)
    return T


@kernel
def exp_along(twist: Array, times: Array) -> Array:
    """(K, 4, 4) Exp(twist * time) for each time."""
    T = np.zeros((len(times), 4, 4))
    for k in range(len(times)):
        _put_exp(T[k], twist, times[k])
    return T


@kernel
def exp_rotation(w: Array) -> Array:
    R = np.zeros((3, 3))
    R[0, 0] = R[1, 1] = R[2, 2] = 1.0
    turn_in_place(R, vector_from(w, 0))
    return R


@inlined
def _rotation_vector(x: Vector, y: Vector, z: Vector) -> Vector:
    """Of the rotation with these rows."""
    sine_axis = scaled(0.5, (z[1] - y[2], x[2] - z[0], y[0] - x[1]))
    sine, cosine = math.sqrt(dot(sine_axis, sine_axis)), (x[0] + y[1] + z[2] - 1.0) / 2.0
    angle = math.atan2(sine, cosine)
    if cosine > -0.9:
        return scaled(angle / sine if sine > 1e-12 else 1.0, sine_axis)
    # Near a half turn the sine vanishes, and every row of R + R^T - 2 cosine I lies along the axis.
    if x[0] >= y[1] and x[0] >= z[2]:
        axis = (2.0 * (x[0] - cosine), x[1] + y[0], x[2] + z[0])
    elif y[1] >= z[2]:
        axis = (x[1] + y[0], 2.0 * (y[1] - cosine), y[2] + z[1])
    else:
        axis = (x[2] + z[0], y[2] + z[1], 2.0 * (z[2] - cosine))
    return scaled(math.copysign(angle / math.sqrt(dot(axis, axis)), dot(axis, sine_axis)), axis)


@kernel
def log_rotation(T: Array) -> Array:
    """The rotation vector of the upper left 3x3, of length at most pi."""
    w = np.empty(3)
    w[0], w[1], w[2] = _rotation_vector(vector_at(T, 0, 0), vector_at(T, 1, 0), vector_at(T, 2, 0))
    return w


@kernel
def log(T: Array) -> Array:
    w = _rotation_vector(vector_at(T, 0, 0), vector_at(T, 1, 0), vector_at(T, 2, 0))
    angle = math.sqrt(dot(w, w))
    second = (1.0 - angle / 2.0 / math.tan(angle / 2.0)) / (angle * angle) if angle > 1e-3 else 1.0 / 12.0
    twist = np.empty(6)
    twist[0], twist[1], twist[2] = _polynomial(w, -0.5, second, column_at(T, 0, 3))
    twist[3], twist[4], twist[5] = w
    return twist


def turn_between(a: Array, b: Array) -> Array:
    """The shortest rotation vector that carries the direction a to b. Zero if they are parallel or opposite."""
    axis: Array = skew(a) @ b
    sine = math.hypot(*axis)
    return axis * (math.atan2(sine, a @ b) / sine) if sine > 0.0 else axis


@kernel
def inverse(T: Array) -> Array:
    result = np.zeros((4, 4))
    for row in range(3):
        put_column(result, 0, row, vector_at(T, row, 0))
    put_column(result, 0, 3, scaled(-1.0, rotated_back(T, column_at(T, 0, 3))))
    result[3, 3] = 1.0
    return result


@kernel
def orthonormalized(T: Array) -> Array:
    """Remove the round-off that products gather in a rotation, by one Newton step."""
    result = np.zeros((4, 4))
    for row in range(3):
        axis = vector_at(T, row, 0)
        put_vector(result, row, 0, add_scaled(scaled(1.5, axis), -0.5, rotated_back(T, rotated(T, axis))))
    put_column(result, 0, 3, column_at(T, 0, 3))
    result[3, 3] = 1.0
    return result


@kernel
def adjoint(T_a_b: Array) -> Array:
    """The 6x6 that carries a twist, or a pose's own error, from frame b to frame a."""
    result = both_rotated(T_a_b)
    for column in range(3):
        put_column(result, 0, 3 + column, cross(column_at(T_a_b, 0, 3), column_at(T_a_b, 0, column)))
    return result


@kernel
def both_rotated(T: Array) -> Array:
    """The 6x6 that only turns the axes of translation and rotation."""
    result = np.zeros((6, 6))
    for row in range(3):
        put_vector(result, row, 0, vector_at(T, row, 0))
        put_vector(result, 3 + row, 3, vector_at(T, row, 0))
    return result


@kernel
def carried(jacobian: Array, covariance: Array) -> Array:
    """The covariance of jacobian @ x, exactly symmetric."""
    result = product(jacobian, transposed(product(jacobian, covariance)))
    for row in range(len(result)):
        for column in range(row):
            result[row, column] = result[column, row] = 0.5 * (result[row, column] + result[column, row])
    return result


@kernel
def transform_points(T: Array, points: Array) -> Array:
    moved = np.empty((len(points), 3))
    for i in range(len(points)):
        put_vector(moved, i, 0, transformed(T, vector_at(points, i, 0)))
    return moved


def checked_transform(name: str, value: ArrayLike | None) -> Array:
    """A user's 4x4, made exactly rigid. None is the identity."""
    if value is None:
        return np.eye(4)
    try:
        T = np.array(value, dtype=float, order="C")
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a 4x4 array of numbers") from None
    if T.shape != (4, 4):
        raise InputError(f"{name} must have the shape (4, 4), not {T.shape}")
    R = T[:3, :3]
    rigid = np.isfinite(T).all() and np.abs(R @ R.T - np.eye(3)).max() <= 0.02 and R[0] @ skew(R[1]) @ R[2] > 0
    if not rigid or np.abs(T[3] - (0, 0, 0, 1)).max() > 1e-5:
        raise InputError(f"{name} must be a rigid transform: a rotation, a translation and a last row of 0 0 0 1")
    for _ in range(4):
        T = orthonormalized(T)
    return T


def on_floor(T: Array) -> Array:
    """Only x, y and yaw."""
    flat = exp(np.array((0, 0, 0, 0, 0, math.atan2(T[1, 0], T[0, 0]))))
    flat[:2, 3] = T[:2, 3]
    return flat
