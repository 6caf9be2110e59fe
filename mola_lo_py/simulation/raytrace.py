"""Ray tracing through a grid of square columns. Each holds a patch of ground and a list of the shapes above it."""

import math
from typing import NamedTuple

import numpy as np

from mola_lo_py.geometry import Array
from mola_lo_py.jit import kernel
from mola_lo_py.simulation.intersect import MISS, patch_hit, unit_normal, unit_span
from mola_lo_py.simulation.scenario import Triple
from mola_lo_py.simulation.shapes import FREE_PATH, HALF_X, HALF_Y, HALF_Z, KIND, PITCH, REFLECTIVITY, VX, VZ, YAW, X, Z

CELL_M = 2.0
_GROUND_REFLECTIVITY = 0.2
_GOLDEN = 0.6180339887498949


class Hits(NamedTuple):
    """One value for each (firing, beam)."""

    ranges: Array
    """Infinite where nothing is within reach."""
    cosines: Array
    """Of the angle of incidence."""
    reflectivities: Array


def grid_lines(low: float, high: float) -> Array:
    """Lines that cover an interval. They are fixed in the world, so the ground is the same from everywhere."""
    return CELL_M * np.arange(math.floor(low / CELL_M) - 1, math.ceil(high / CELL_M) + 2)


def trace(
    shapes: Array,
    ground: tuple[Array, Array, Array],
    T_world_lidar: Array,
    times: Array,
    directions: Array,
    max_range: float,
    luck: Array,
) -> Hits:
    """Cast (F, B, 3) unit `directions` from (F, 4, 4) poses, at (F,) `times` after the instant `shapes` describe.

    `ground` is x and y from `grid_lines`, and the heights at their crossings. `luck`, (F, B) and uniform in
    [0, 1), decides how deep each ray gets into foliage.
    """
    x, y, heights = ground
    corner = np.array([x[0], y[0], 0.0])
    shapes, poses = shapes.copy(), T_world_lidar.copy()
    shapes[:, X : Z + 1] -= corner
    poses[:, :3, 3] -= corner

    yaw, pitch, halves = shapes[:, YAW], shapes[:, PITCH], shapes[:, HALF_X : HALF_Z + 1]
    cy, sy, cp, sp = np.cos(yaw), np.sin(yaw), np.cos(pitch), np.sin(pitch)
    axes = np.array([[cy * cp, sy * cp, -sp], [-sy, cy, 0 * cy], [cy * sp, sy * sp, cp]]).transpose(2, 0, 1)
    to_unit = np.ascontiguousarray(axes / halves[:, :, None])

    # Each shape's bounds over the sweep: a rectangle at its own yaw, and a range of heights.
    travel = np.linalg.norm(shapes[:, VX : VZ + 1], axis=1) * times.max()
    half_length = np.abs(cp) * halves[:, 0] + np.abs(sp) * halves[:, 2] + travel
    half_height = np.abs(sp) * halves[:, 0] + np.abs(cp) * halves[:, 2] + travel
    footprints = np.column_stack([shapes[:, X:Z], half_length, shapes[:, HALF_Y] + travel, cy, sy])
    levels = np.column_stack([shapes[:, Z] - half_height, shapes[:, Z] + half_height])

    ground_tops = np.maximum.reduce([heights[:-1, :-1], heights[1:, :-1], heights[:-1, 1:], heights[1:, 1:]])
    tops = ground_tops.copy()
    firsts = np.zeros(tops.size + 1, np.int64)
    _bin_shapes(footprints, levels, tops, firsts, np.empty(0, np.int64))
    firsts = np.cumsum(firsts, dtype=np.int64)
    members = np.empty(firsts[-1], np.int64)
    _bin_shapes(footprints, levels, tops, firsts, members)

    hits = np.empty((3, *luck.shape))
    grid = (heights, ground_tops, tops, firsts, members, np.full(len(shapes), -1))
    _cast(shapes, to_unit, levels, grid, poses, times, directions, float(max_range), float(tops.max()), luck, hits)
    return Hits(np.where(hits[0] < max_range, hits[0], np.inf), hits[1], hits[2])


@kernel
def _bin_shapes(footprints: Array, levels: Array, tops: Array, firsts: Array, members: Array) -> None:
    """A counting sort of shapes into cells: it counts while `members` is empty, and then fills each cell backwards."""
    for index in range(len(footprints)):
        x, y = footprints[index, 0], footprints[index, 1]
        half_length, half_width = footprints[index, 2], footprints[index, 3]
        cos, sin = footprints[index, 4], footprints[index, 5]
        reach_x = abs(cos) * half_length + abs(sin) * half_width
        reach_y = abs(sin) * half_length + abs(cos) * half_width
        slack = (abs(cos) + abs(sin)) * CELL_M / 2
        for i in range(max(int((x - reach_x) / CELL_M), 0), min(int((x + reach_x) / CELL_M) + 1, tops.shape[0])):
            for j in range(max(int((y - reach_y) / CELL_M), 0), min(int((y + reach_y) / CELL_M) + 1, tops.shape[1])):
                dx, dy = (i + 0.5) * CELL_M - x, (j + 0.5) * CELL_M - y
                if abs(dx * cos + dy * sin) > half_length + slack or abs(dy * cos - dx * sin) > half_width + slack:
                    continue
                cell = i * tops.shape[1] + j
                if len(members) == 0:
                    firsts[cell] += 1
                    tops[i, j] = max(tops[i, j], levels[index, 1])
                else:
                    firsts[cell] -= 1
                    members[firsts[cell]] = index


@kernel
def _rotate(matrices: Array, index: int, v: Triple) -> Triple:
    return (
        matrices[index, 0, 0] * v[0] + matrices[index, 0, 1] * v[1] + matrices[index, 0, 2] * v[2],
        matrices[index, 1, 0] * v[0] + matrices[index, 1, 1] * v[1] + matrices[index, 1, 2] * v[2],
        matrices[index, 2, 0] * v[0] + matrices[index, 2, 1] * v[1] + matrices[index, 2, 2] * v[2],
    )


@kernel
def _from_centre(shapes: Array, index: int, point: Triple, time: float) -> Triple:
    return (
        point[0] - shapes[index, X] - time * shapes[index, VX],
        point[1] - shapes[index, X + 1] - time * shapes[index, VX + 1],
        point[2] - shapes[index, X + 2] - time * shapes[index, VX + 2],
    )


@kernel
def _stop(span: tuple[float, float], free_path: float, luck: float) -> float:
    """Where a ray ends within the span that a shape occupies."""
    near, far = span
    if near > far or far <= 0:
        return MISS
    if free_path == 0:
        return near if near > 0 else far
    leaf = max(near, 0.0) - free_path * math.log(1 - (luck - math.floor(luck)))
    return leaf if leaf < far else MISS


@kernel
def _incidence(kind: int, halves: Triple, o: Triple, d: Triple, t: float) -> float:
    """The cosine between a ray, given in a shape's unit coordinates, and the true normal where it ends."""
    n = unit_normal(kind, (o[0] + t * d[0], o[1] + t * d[1], o[2] + t * d[2]))
    length = math.sqrt((n[0] / halves[0]) ** 2 + (n[1] / halves[1]) ** 2 + (n[2] / halves[2]) ** 2)
    return abs(n[0] * d[0] + n[1] * d[1] + n[2] * d[2]) / length


@kernel
def _crossings(origin: float, direction: float) -> tuple[int, int, float, float]:
    """Along one axis: the ray's cell, its step, the distance to the next grid line, and that between lines."""
    cell = int(origin / CELL_M)
    if abs(direction) < 1e-15:
        return cell, 0, MISS, 0.0
    step = 1 if direction > 0 else -1
    return cell, step, ((cell + max(step, 0)) * CELL_M - origin) / direction, CELL_M / abs(direction)


@kernel
def _cast(
    shapes: Array,
    to_unit: Array,
    levels: Array,
    grid: tuple[Array, Array, Array, Array, Array, Array],
    poses: Array,
    times: Array,
    directions: Array,
    max_range: float,
    sky: float,
    luck: Array,
    hits: Array,
) -> None:
    """Walk each ray from cell to cell until its nearest hit lies behind it."""
    heights, ground_tops, tops, firsts, members, last_ray = grid
    beams = luck.shape[1]
    for ray in range(luck.size):
        firing, beam = divmod(ray, beams)
        o = (poses[firing, 0, 3], poses[firing, 1, 3], poses[firing, 2, 3])
        aim = (directions[firing, beam, 0], directions[firing, beam, 1], directions[firing, beam, 2])
        d = _rotate(poses, firing, aim)
        i, step_i, next_i, span_i = _crossings(o[0], d[0])
        j, step_j, next_j, span_j = _crossings(o[1], d[1])
        entry, nearest, cosine, reflectivity = 0.0, MISS, 0.0, 0.0
        reach = min(max_range, (sky - o[2]) / d[2]) if d[2] > 0 else max_range

        while entry < min(nearest, reach) and 0 <= i < tops.shape[0] and 0 <= j < tops.shape[1]:
            leave = min(next_i, next_j, max_range)
            z_entry, z_leave = o[2] + entry * d[2], o[2] + leave * d[2]
            low, high = min(z_entry, z_leave), max(z_entry, z_leave)
            if low <= ground_tops[i, j]:
                corners = (heights[i, j], heights[i + 1, j], heights[i, j + 1], heights[i + 1, j + 1])
                inside = ((o[0] + entry * d[0]) / CELL_M - i, (o[1] + entry * d[1]) / CELL_M - j, z_entry)
                t, descent = patch_hit(corners, inside, (d[0] / CELL_M, d[1] / CELL_M, d[2]), leave - entry)
                if entry + t < nearest:
                    nearest, cosine, reflectivity = entry + t, descent, _GROUND_REFLECTIVITY
            if low <= tops[i, j]:
                cell = i * tops.shape[1] + j
                for member in range(firsts[cell], firsts[cell + 1]):
                    index = members[member]
                    if low > levels[index, 1] or high < levels[index, 0] or last_ray[index] == ray:
                        continue
                    last_ray[index] = ray
                    kind, free_path = int(shapes[index, KIND]), shapes[index, FREE_PATH]
                    unit_o = _rotate(to_unit, index, _from_centre(shapes, index, o, times[firing]))
                    unit_d = _rotate(to_unit, index, d)
                    # Shifting the ray's luck by a number of the shape's own gives each shape a fresh draw.
                    t = _stop(unit_span(kind, unit_o, unit_d), free_path, luck[firing, beam] + _GOLDEN * index)
                    if t < nearest:
                        halves = (shapes[index, HALF_X], shapes[index, HALF_Y], shapes[index, HALF_Z])
                        nearest, reflectivity = t, shapes[index, REFLECTIVITY]
                        cosine = 0.5 if free_path else _incidence(kind, halves, unit_o, unit_d, t)
            entry = leave
            if next_i < next_j:
                i, next_i = i + step_i, next_i + span_i
            else:
                j, next_j = j + step_j, next_j + span_j

        hits[0, firing, beam], hits[1, firing, beam], hits[2, firing, beam] = nearest, cosine, reflectivity
