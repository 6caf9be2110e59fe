"""3-vectors and symmetric 3x3 matrices as tuples, which kernels keep in registers."""

import math

import numpy as np

from mola_lo_py.geometry import Array
from mola_lo_py.jit import inlined

Index = int | np.uint64
"""In a hot loop, np.uint64 spares the check for an index from the end."""
Vector = tuple[float, float, float]
Symmetric = tuple[float, float, float, float, float, float]
"""The upper triangle: xx xy xz yy yz zz."""


@inlined
def vector_at(rows: Array, row: Index, column: int) -> Vector:
    return rows[row, column], rows[row, column + 1], rows[row, column + 2]


@inlined
def put_vector(rows: Array, row: Index, column: int, v: Vector) -> None:
    rows[row, column], rows[row, column + 1], rows[row, column + 2] = v


@inlined
def column_at(rows: Array, row: int, column: int) -> Vector:
    return rows[row, column], rows[row + 1, column], rows[row + 2, column]


@inlined
def put_column(rows: Array, row: int, column: Index, v: Vector) -> None:
    rows[row, column], rows[row + 1, column], rows[row + 2, column] = v


@inlined
def vector_from(values: Array, start: int) -> Vector:
    return values[start], values[start + 1], values[start + 2]


@inlined
def symmetric_at(rows: Array, row: Index, column: int) -> Symmetric:
    return vector_at(rows, row, column) + vector_at(rows, row, column + 3)


@inlined
def put_symmetric(rows: Array, row: Index, column: int, m: Symmetric) -> None:
    put_vector(rows, row, column, (m[0], m[1], m[2]))
    put_vector(rows, row, column + 3, (m[3], m[4], m[5]))


@inlined
def add_scaled(a: Vector, factor: float, b: Vector) -> Vector:
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


@inlined
def subtract(a: Vector, b: Vector) -> Vector:
    return a[0] - b[0], a[1] - b[1], a[2] - b[2]


@inlined
def scaled(factor: float, a: Vector) -> Vector:
    return factor * a[0], factor * a[1], factor * a[2]


@inlined
def dot(a: Vector, b: Vector) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inlined
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inlined
def squared_distance(a: Vector, b: Vector) -> float:
    offset = subtract(a, b)
    return dot(offset, offset)


@inlined
def normalized(a: Vector) -> Vector:
    return scaled(1.0 / math.sqrt(dot(a, a)), a)


@inlined
def rotated(T: Array, v: Vector) -> Vector:
    """R v, for R the upper left 3x3 of T."""
    return dot(vector_at(T, 0, 0), v), dot(vector_at(T, 1, 0), v), dot(vector_at(T, 2, 0), v)


@inlined
def rotated_back(T: Array, v: Vector) -> Vector:
    """R^T v."""
    return add_scaled(add_scaled(scaled(v[0], vector_at(T, 0, 0)), v[1], vector_at(T, 1, 0)), v[2], vector_at(T, 2, 0))


@inlined
def transformed(T: Array, point: Vector) -> Vector:
    x, y, z = rotated(T, point)
    return x + T[0, 3], y + T[1, 3], z + T[2, 3]


@inlined
def isotropic(value: float) -> Symmetric:
    return value, 0.0, 0.0, value, 0.0, value


@inlined
def outer(v: Vector) -> Symmetric:
    return v[0] * v[0], v[0] * v[1], v[0] * v[2], v[1] * v[1], v[1] * v[2], v[2] * v[2]


@inlined
def add_scaled_matrix(a: Symmetric, factor: float, b: Symmetric) -> Symmetric:
    return add_scaled(a[:3], factor, b[:3]) + add_scaled(a[3:], factor, b[3:])


@inlined
def scaled_matrix(factor: float, m: Symmetric) -> Symmetric:
    return scaled(factor, m[:3]) + scaled(factor, m[3:])


@inlined
def multiplied(m: Symmetric, v: Vector) -> Vector:
    return dot((m[0], m[1], m[2]), v), dot((m[1], m[3], m[4]), v), dot((m[2], m[4], m[5]), v)


@inlined
def rotated_matrix(T: Array, m: Symmetric) -> Symmetric:
    """R m R^T."""
    x, y, z = vector_at(T, 0, 0), vector_at(T, 1, 0), vector_at(T, 2, 0)
    mx, my, mz = multiplied(m, x), multiplied(m, y), multiplied(m, z)
    return dot(x, mx), dot(x, my), dot(x, mz), dot(y, my), dot(y, mz), dot(z, mz)


@inlined
def longest_row(m: Symmetric) -> tuple[Vector, float]:
    """The row with the largest diagonal entry, and that entry. Without a branch, which would often be mispredicted."""
    is_x = (m[0] >= m[3]) & (m[0] >= m[5])
    is_y = (m[3] > m[0]) & (m[3] >= m[5])
    choice = 1.0 * is_x, 1.0 * is_y, 1.0 - is_x - is_y
    row = multiplied(m, choice)
    return row, dot(row, choice)


@inlined
def adjugate(m: Symmetric) -> Symmetric:
    xx, xy, xz, yy, yz, zz = m
    first_row = (yy * zz - yz * yz, xz * yz - xy * zz, xy * yz - xz * yy)
    return first_row + (xx * zz - xz * xz, xy * xz - xx * yz, xx * yy - xy * xy)  # noqa: RUF005


@inlined
def determinant(m: Symmetric) -> float:
    return dot(m[:3], adjugate(m)[:3])


@inlined
def inverted(m: Symmetric) -> Symmetric:
    return scaled_matrix(1.0 / determinant(m), adjugate(m))
