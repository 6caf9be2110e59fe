"""NDT-blend: a point meets one plane, blended from those around it so that the pairing does not jump."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mola_lo_py.errors import InputError
from mola_lo_py.geometry import Array
from mola_lo_py.geometry.eigen import dominant_axis
from mola_lo_py.geometry.vectors import (
    Vector,
    add_scaled,
    add_scaled_matrix,
    dot,
    isotropic,
    outer,
    put_vector,
    scaled,
    squared_distance,
    subtract,
    vector_at,
)
from mola_lo_py.jit import kernel
from mola_lo_py.registration.cells import CENTROID, NORMAL, USABLE, VARIANCE
from mola_lo_py.registration.cloud import Cloud
from mola_lo_py.registration.grid import NONE, Grid, gather, scratch_for
from mola_lo_py.registration.pairs import PAIRED, CellMatcher, Pairs
from mola_lo_py.threads import Threads

_Plane = tuple[Vector, Vector, float, float]
"""Centroid, normal, variance, and the sum of the weights that made it."""


class _Blend(NamedTuple):
    distance_threshold: float
    temperature: float
    search_radius: float
    smooth_cutoff: bool
    min_weight_sum: float


class NdtBlendMatcher(CellMatcher):
    """The three lengths are those of the first grid, and grow with the cell size in the others."""

    rank = 1

    def __init__(
        self,
        grids: Sequence[Grid],
        shapes: Array,
        distance_threshold: float,
        temperature: float = 0.0,
        search_radius: float | None = None,
        smooth_cutoff: bool = True,
        min_weight_sum: float = 0.0,
        run_up_to_iteration: int = 0,
    ) -> None:
        super().__init__(grids, shapes)
        radius = distance_threshold if search_radius is None else search_radius
        self._blend = _Blend(distance_threshold, temperature, radius, smooth_cutoff, float(min_weight_sum))
        self.run_up_to_iteration = run_up_to_iteration
        for name, value in (
            *zip(_Blend._fields, self._blend, strict=True),
            ("run_up_to_iteration", run_up_to_iteration),
        ):
            if not 0 <= value < math.inf:
                raise InputError(f"{name} must be finite and not negative, not {value}")

    def _pair_at(self, scale: int, rows: Array, pairs: Pairs, source: Cloud, T: Array, threads: Threads) -> None:
        grid, growth = self.grids[scale], self.cell_sizes[scale] / self.cell_sizes[0]
        threshold, temperature, radius, smooth_cutoff, min_weight_sum = self._blend
        blend = _Blend(growth * threshold, growth * temperature, growth * radius, smooth_cutoff, min_weight_sum)
        threads.share(_pair_planes, len(rows), rows, grid, self.shapes, blend, pairs)


@kernel
def _pair_planes(start: int, stop: int, rows: Array, grid: Grid, planes: Array, blend: _Blend, pairs: Pairs) -> None:
    found = scratch_for(grid, blend.search_radius)
    for i in range(start, stop):
        row = rows[i]
        query = vector_at(pairs.queries, row, 0)
        count = _keep_within(planes, found, gather(grid, query, blend.search_radius, found), query, blend.search_radius)
        closest = _closest(planes, found, count, query)
        if closest == NONE:
            continue
        if blend.temperature == 0.0:
            centroid, normal = vector_at(planes, closest, CENTROID), vector_at(planes, closest, NORMAL)
            variance, weight_sum = planes[closest, VARIANCE], _taper(squared_distance(query, centroid), blend)
        else:
            centroid, normal, variance, weight_sum = _blended(planes, found, count, closest, query, blend)
        near = abs(dot(normal, subtract(query, centroid))) <= blend.distance_threshold
        if near and weight_sum >= blend.min_weight_sum:
            put_vector(pairs.targets, row, 0, centroid)
            put_vector(pairs.axes, row, 0, scaled(1.0 / math.sqrt(variance), normal))
            pairs.states[row] = PAIRED


@kernel
def _keep_within(planes: Array, found: Array, count: int, query: Vector, radius: float) -> int:
    """Reduce `found` to the planes whose centroid is inside the radius."""
    kept = 0
    for candidate in range(count):
        plane = found[np.uint64(kept), 0] = np.uint64(found[candidate, 0])
        inside = squared_distance(query, vector_at(planes, plane, CENTROID)) < radius * radius
        kept += inside & (planes[plane, USABLE] != 0.0)
    return kept


@kernel
def _squared_height(planes: Array, plane: int, query: Vector) -> float:
    return dot(vector_at(planes, plane, NORMAL), subtract(query, vector_at(planes, plane, CENTROID))) ** 2


@kernel
def _closest(planes: Array, found: Array, count: int, query: Vector) -> int:
    closest, least = NONE, math.inf
    for candidate in range(count):
        square = _squared_height(planes, found[candidate, 0], query)
        if square < least:
            closest, least = found[candidate, 0], square
    return closest


@kernel
def _taper(squared_radius: float, blend: _Blend) -> float:
    return (1.0 - squared_radius / blend.search_radius**2) ** 2 if blend.smooth_cutoff else 1.0


@kernel
def _blended(planes: Array, found: Array, count: int, closest: int, query: Vector, blend: _Blend) -> _Plane:
    # Heights count from the closest plane's, or a small temperature would underflow every weight.
    least = _squared_height(planes, closest, query)
    sharpness = 0.5 / max(blend.temperature**2, 1e-300)
    weight_sum, variance, shift, scatter = 0.0, 0.0, (0.0, 0.0, 0.0), isotropic(0.0)
    for candidate in range(count):
        plane = found[candidate, 0]
        offset = subtract(vector_at(planes, plane, CENTROID), query)
        excess = 0.0 if plane == closest else max(_squared_height(planes, plane, query) - least, 0.0)
        weight = _taper(dot(offset, offset), blend) * math.exp(-sharpness * excess)
        weight_sum += weight
        variance += weight * planes[plane, VARIANCE]
        shift = add_scaled(shift, weight, offset)
        scatter = add_scaled_matrix(scatter, weight, outer(vector_at(planes, plane, NORMAL)))
    return add_scaled(query, 1.0 / weight_sum, shift), dominant_axis(scatter), variance / weight_sum, weight_sum
