"""Closed-form eigenvalues and eigenvectors of symmetric 3x3 matrices."""

import math

from mola_lo_py.geometry.vectors import (
    Symmetric,
    Vector,
    add_scaled,
    add_scaled_matrix,
    adjugate,
    cross,
    determinant,
    dot,
    isotropic,
    longest_row,
    multiplied,
    normalized,
    scaled,
    scaled_matrix,
)
from mola_lo_py.jit import inlined, kernel


@kernel
def eigen(m: Symmetric) -> tuple[Vector, Vector, Vector, Vector]:
    """The eigenvalues, descending, and then their three unit eigenvectors."""
    lone, is_largest = _most_separated_axis(m)
    first, second = _axes_across(m, lone)
    major, middle, minor = (lone, first, second) if is_largest else (first, second, lone)
    values = dot(major, multiplied(m, major)), dot(middle, multiplied(m, middle)), dot(minor, multiplied(m, minor))
    return values, major, middle, minor


@kernel
def dominant_axis(m: Symmetric) -> Vector:
    """The unit eigenvector of the largest eigenvalue."""
    lone, is_largest = _most_separated_axis(m)
    return lone if is_largest else _axes_across(m, lone)[0]


@kernel
def minor_axis(m: Symmetric) -> Vector:
    """The unit eigenvector of the smallest eigenvalue."""
    return dominant_axis(scaled_matrix(-1.0, m))


@inlined
def _most_separated_axis(m: Symmetric) -> tuple[Vector, bool]:
    """The eigenvector whose eigenvalue is farthest from the others, so well conditioned; and whether it is the top."""
    centred = add_scaled_matrix(m, -(m[0] + m[3] + m[5]) / 3.0, isotropic(1.0))
    xx, xy, xz, yy, yz, zz = centred
    spread = math.sqrt((xx * xx + yy * yy + zz * zz + 2.0 * (xy * xy + xz * xz + yz * yz)) / 6.0)
    if spread <= 1e-12 * abs(m[0] + m[3] + m[5]):
        return (1.0, 0.0, 0.0), True
    unit = scaled_matrix(1.0 / spread, centred)
    product = determinant(unit)
    # The eigenvalues of `unit` solve x^3 - 3x = product. The outermost has a magnitude in [sqrt(3), 2].
    root = 1.7322 + abs(product) * (0.1652 - abs(product) * (0.02032 - 0.002345 * abs(product)))
    for _ in range(2):
        root -= (root * (root * root - 3.0) - abs(product)) / (3.0 * root * root - 3.0)
    # Every row of this adjugate is a multiple of the eigenvector; the longest is the most exact.
    row, _ = longest_row(adjugate(add_scaled_matrix(unit, -math.copysign(root, product), isotropic(1.0))))
    return normalized(row), math.copysign(1.0, product) > 0.0


@inlined
def _axes_across(m: Symmetric, axis: Vector) -> tuple[Vector, Vector]:
    """The two eigenvectors perpendicular to the eigenvector `axis`, that of the larger eigenvalue first."""
    u = normalized(cross(axis, (1.0, 0.0, 0.0) if abs(axis[0]) < 0.6 else (0.0, 1.0, 0.0)))
    v = cross(axis, u)
    mu = multiplied(m, u)
    half_gap, coupling = 0.5 * (dot(u, mu) - dot(v, multiplied(m, v))), dot(v, mu)
    radius = math.sqrt(half_gap * half_gap + coupling * coupling)
    if radius < 1e-150:
        return u, v
    along_u, along_v = (half_gap + radius, coupling) if half_gap > 0.0 else (coupling, radius - half_gap)
    larger = normalized(add_scaled(scaled(along_u, u), along_v, v))
    return larger, cross(axis, larger)
