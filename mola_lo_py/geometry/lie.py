"""SO(3) and SE(3). Transforms are 4x4, and twists are ordered x y z rx ry rz."""

import math

import numpy as np
from numpy.typing import ArrayLike

from mola_lo_py.errors import InputError
from mola_lo_py.geometry import Array
from mola_lo_py.geometry.vectors import Vector, add_scaled, cross, dot, put_vector, scaled, transformed, vector_at
from mola_lo_py.jit import kernel


def skew(v: Array) -> Array:
    """The matrix of the cross product with v."""
    x, y, z = v.tolist()
    return np.array(((0.0, -z, y), (z, 0.0, -x), (-y, x, 0.0)))


@kernel
def _series(w: Vector) -> Vector:
    """sin(a)/a, (1 - cos(a))/a^2 and (a - sin(a))/a^3, for a = |w|."""
    square = dot(w, w)
    if square < 1e-6:
        return 1.0 - square / 6.0, 0.5 - square / 24.0, 1.0 / 6.0 - square / 120.0
    angle = math.sqrt(square)
    sinc = math.sin(angle) / angle
    return sinc, (1.0 - math.cos(angle)) / square, (1.0 - sinc) / square


@kernel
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


@kernel
def exp_along(twist: Array, times: Array) -> Array:
    """(K, 4, 4) Exp(twist * time) for each time."""
    T = np.zeros((len(times), 4, 4))
    for k in range(len(times)):
        w = scaled(times[k], (twist[3], twist[4], twist[5]))
        _, first, second = _series(w)
        T[k, 0, 3], T[k, 1, 3], T[k, 2, 3] = _polynomial(
            w, first, second, scaled(times[k], (twist[0], twist[1], twist[2]))
        )
        T[k, 0, 0] = T[k, 1, 1] = T[k, 2, 2] = T[k, 3, 3] = 1.0
        turn_in_place(T[k], w)
    return T


_UNIT_TIME = np.ones(1)


def exp(twist: Array) -> Array:
    T: Array = exp_along(np.ascontiguousarray(twist, dtype=float), _UNIT_TIME)[0]
    return T


def exp_rotation(w: Array) -> Array:
    return exp(np.concatenate((np.zeros(3), w)))[:3, :3]


def log_rotation(R: Array) -> Array:
    """The rotation vector, of length at most pi."""
    (xx, xy, xz), (yx, yy, yz), (zx, zy, zz) = R.tolist()
    sine_axis = np.array((zy - yz, xz - zx, yx - xy)) / 2
    sine, cosine = math.sqrt(sine_axis @ sine_axis), (xx + yy + zz - 1) / 2
    angle = math.atan2(sine, cosine)
    if cosine > -0.9:
        w: Array = sine_axis * (angle / sine if sine > 1e-12 else 1.0)
        return w
    # Near a half turn the sine vanishes, and the symmetric part holds the axis.
    rows = (R + R.T) / 2 - cosine * np.eye(3)
    axis: Array = rows[np.argmax(np.diag(rows))]
    return axis * math.copysign(angle / math.sqrt(axis @ axis), axis @ sine_axis)


def turn_between(a: Array, b: Array) -> Array:
    """The shortest rotation vector that carries the direction a to b. Zero if they are parallel or opposite."""
    axis: Array = skew(a) @ b
    sine = math.hypot(*axis)
    return axis * (math.atan2(sine, a @ b) / sine) if sine > 0.0 else axis


def log(T: Array) -> Array:
    w = log_rotation(T[:3, :3])
    W, angle = skew(w), math.sqrt(w @ w)
    second = (1 - angle / 2 / math.tan(angle / 2)) / angle**2 if angle > 1e-3 else 1 / 12
    turned = W @ T[:3, 3]
    return np.concatenate((T[:3, 3] - turned / 2 + second * (W @ turned), w))


def inverse(T: Array) -> Array:
    result = T.copy()
    result[:3, :3] = T[:3, :3].T
    result[:3, 3] = -(T[:3, 3] @ T[:3, :3])
    return result


def orthonormalized(T: Array) -> Array:
    """Remove the round-off that products gather in a rotation, by one Newton step."""
    result, R = T.copy(), T[:3, :3]
    result[:3, :3] = 1.5 * R - 0.5 * R @ R.T @ R
    return result


def adjoint(T_a_b: Array) -> Array:
    """The 6x6 that carries a twist, or a pose's own error, from frame b to frame a."""
    result = both_rotated(T_a_b)
    result[:3, 3:] = skew(T_a_b[:3, 3]) @ T_a_b[:3, :3]
    return result


def both_rotated(T: Array) -> Array:
    """The 6x6 that only turns the axes of translation and rotation."""
    result = np.zeros((6, 6))
    result[:3, :3] = result[3:, 3:] = T[:3, :3]
    return result


def carried(jacobian: Array, covariance: Array) -> Array:
    """The covariance of jacobian @ x, exactly symmetric."""
    result = jacobian @ covariance @ jacobian.T
    symmetric: Array = (result + result.T) / 2
    return symmetric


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
    T = np.array(value, dtype=float, order="C")
    if T.shape != (4, 4):
        raise InputError(f"{name} must have the shape (4, 4), not {T.shape}")
    R = T[:3, :3]
    rigid = np.isfinite(T).all() and np.allclose(R @ R.T, np.eye(3), atol=0.02) and np.linalg.det(R) > 0
    if not rigid or not np.allclose(T[3], (0, 0, 0, 1)):
        raise InputError(f"{name} must be a rigid transform: a rotation, a translation and a last row of 0 0 0 1")
    left, _, right = np.linalg.svd(R)
    T[:3, :3], T[3] = left @ right, (0, 0, 0, 1)
    return T
