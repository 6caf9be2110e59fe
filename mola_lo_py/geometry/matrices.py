"""Small dense matrices, for kernels. Numba's own linear algebra loads SciPy's LAPACK, and is slow to compile."""

import math

import numpy as np

from mola_lo_py.geometry import Array
from mola_lo_py.jit import inlined, kernel

_MOST_SWEEPS = 30


@kernel
def transposed(a: Array) -> Array:
    result = np.empty((a.shape[1], a.shape[0]))
    for row in range(a.shape[0]):
        for column in range(a.shape[1]):
            result[column, row] = a[row, column]
    return result


@kernel
def product(a: Array, b: Array) -> Array:
    """a @ b. Zeros in `a` cost nothing."""
    result = np.zeros((a.shape[0], b.shape[1]))
    for row in range(a.shape[0]):
        for inner in range(a.shape[1]):
            factor = a[row, inner]
            if factor != 0.0:
                for column in range(b.shape[1]):
                    result[row, column] += factor * b[inner, column]
    return result


@kernel
def solved(a: Array, b: Array) -> Array:
    """The vector x for which a @ x = b. `a` is symmetric and positive definite, so elimination needs no pivoting."""
    upper, x = transposed(a), np.empty(len(b))
    for row in range(len(b)):
        x[row] = b[row]
        for pivot in range(row):
            factor = upper[pivot, row] / upper[pivot, pivot]
            x[row] -= factor * x[pivot]
            for column in range(row, len(b)):
                upper[row, column] -= factor * upper[pivot, column]
    for row in range(len(b) - 1, -1, -1):
        for column in range(row + 1, len(b)):
            x[row] -= upper[row, column] * x[column]
        x[row] /= upper[row, row]
    return x


@kernel
def cholesky(a: Array) -> Array:
    """The lower factor of a covariance. A pivot that round-off has eaten is kept just above zero."""
    factor = np.zeros(a.shape)
    for row in range(len(a)):
        for column in range(row + 1):
            rest = a[row, column]
            for inner in range(column):
                rest -= factor[row, inner] * factor[column, inner]
            if column < row:
                factor[row, column] = rest / factor[column, column]
            else:
                factor[row, row] = math.sqrt(max(rest, 1e-14 * abs(a[row, row]), 1e-300))
    return factor


@kernel
def inverse(a: Array) -> Array:
    """Of a covariance, or of its inverse."""
    factor, back = cholesky(a), np.zeros(a.shape)
    for row in range(len(a)):
        back[row, row] = 1.0
        for inner in range(row):
            for column in range(inner + 1):
                back[row, column] -= factor[row, inner] * back[inner, column]
        for column in range(row + 1):
            back[row, column] /= factor[row, row]
    return product(transposed(back), back)


@kernel
def eigh(a: Array) -> tuple[Array, Array]:
    """A symmetric matrix's eigenvalues, in no order, and its eigenvectors as rows. By Jacobi's rotations."""
    rest, vectors, values = transposed(a), np.zeros(a.shape), np.empty(len(a))
    for i in range(len(a)):
        vectors[i, i] = 1.0
    for _ in range(_MOST_SWEEPS):
        turns = 0
        for p in range(len(a)):
            for q in range(p):
                if abs(rest[p, q]) > 1e-13 * (abs(rest[p, p]) + abs(rest[q, q])):
                    _decouple(rest, vectors, p, q)
                    turns += 1
        if turns == 0:
            break
    for i in range(len(a)):
        values[i] = rest[i, i]
    return values, vectors


@inlined
def _decouple(a: Array, vectors: Array, p: int, q: int) -> None:
    """Turn the axes p and q so that a[p, q] becomes zero."""
    ratio = 0.5 * (a[q, q] - a[p, p]) / a[p, q]
    tangent = math.copysign(1.0, ratio) / (abs(ratio) + math.sqrt(ratio * ratio + 1.0))
    c = 1.0 / math.sqrt(tangent * tangent + 1.0)
    s = tangent * c
    for i in range(len(a)):
        a[i, p], a[i, q] = c * a[i, p] - s * a[i, q], s * a[i, p] + c * a[i, q]
    for i in range(len(a)):
        a[p, i], a[q, i] = c * a[p, i] - s * a[q, i], s * a[p, i] + c * a[q, i]
        vectors[p, i], vectors[q, i] = c * vectors[p, i] - s * vectors[q, i], s * vectors[p, i] + c * vectors[q, i]
