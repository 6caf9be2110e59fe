"""Where one ray meets one shape, or one cell of the ground. Vectors are tuples, which Numba keeps in registers."""

import math

from mola_lo_py.jit import kernel
from mola_lo_py.simulation.scenario import Triple
from mola_lo_py.simulation.shapes import BOX, CYLINDER, ELLIPSOID

MISS = 1e30


@kernel
def slab(origin: float, direction: float) -> tuple[float, float]:
    """The span of a ray between the planes at -1 and 1."""
    if abs(direction) < 1e-15:
        return (-MISS, MISS) if abs(origin) <= 1 else (MISS, -MISS)
    middle, half = -origin / direction, 1 / abs(direction)
    return middle - half, middle + half


@kernel
def ball(o: Triple, d: Triple) -> tuple[float, float]:
    """The span of a ray inside the unit sphere; with one coordinate zeroed, inside an endless cylinder."""
    a = d[0] * d[0] + d[1] * d[1] + d[2] * d[2] + 1e-30
    b = o[0] * d[0] + o[1] * d[1] + o[2] * d[2]
    discriminant = b * b - a * (o[0] * o[0] + o[1] * o[1] + o[2] * o[2] - 1)
    if discriminant < 0:
        return MISS, -MISS
    root = math.sqrt(discriminant)
    return (-b - root) / a, (-b + root) / a


@kernel
def unit_span(kind: int, o: Triple, d: Triple) -> tuple[float, float]:
    """Where a ray enters and leaves a shape of half-size 1. It misses if the first exceeds the second."""
    if kind == BOX:
        x, y, z = slab(o[0], d[0]), slab(o[1], d[1]), slab(o[2], d[2])
        return max(x[0], y[0], z[0]), min(x[1], y[1], z[1])
    if kind == CYLINDER:
        side, caps = ball((o[0], o[1], 0.0), (d[0], d[1], 0.0)), slab(o[2], d[2])
        return max(side[0], caps[0]), min(side[1], caps[1])
    if kind == ELLIPSOID:
        return ball(o, d)
    near, far = ball((0.0, o[1], o[2]), (0.0, d[1], d[2]))
    for t in (near, far):
        if t > 0 and near <= far and abs(o[0] + t * d[0]) <= 1:
            return t, t
    return MISS, -MISS


@kernel
def unit_normal(kind: int, p: Triple) -> Triple:
    """The direction of the normal at a point on a shape of half-size 1."""
    x, y, z = abs(p[0]), abs(p[1]), abs(p[2])
    if kind == BOX:
        return (1.0, 0.0, 0.0) if x >= max(y, z) else (0.0, 1.0, 0.0) if y >= z else (0.0, 0.0, 1.0)
    if kind == CYLINDER:
        return (0.0, 0.0, 1.0) if z * z > x * x + y * y else (p[0], p[1], 0.0)
    return p if kind == ELLIPSOID else (0.0, p[1], p[2])


@kernel
def patch_hit(corners: tuple[float, float, float, float], o: Triple, d: Triple, length: float) -> tuple[float, float]:
    """Where within `length` a ray sinks into the bilinear patch over the unit square, and how steeply.

    `corners` are the heights at (0, 0), (1, 0), (0, 1) and (1, 1).
    """
    base, by_x, by_y = corners[0], corners[1] - corners[0], corners[2] - corners[0]
    twist = corners[3] - corners[1] - by_y
    # The ray's height above the patch is a t^2 + b t + c.
    a = -twist * d[0] * d[1]
    b = d[2] - by_x * d[0] - by_y * d[1] - twist * (o[0] * d[1] + o[1] * d[0])
    c = o[2] - base - by_x * o[0] - by_y * o[1] - twist * o[0] * o[1]
    discriminant = b * b - 4 * a * c
    if discriminant >= 0:
        descent = math.sqrt(discriminant)
        t = 2 * c / (descent - b) if descent > b else MISS
        if -1e-6 <= t <= length + 1e-6:
            return t, min(descent, 1.0)
    return MISS, 0.0
