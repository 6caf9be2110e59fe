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
from mola_lo_py.jit import inlined, kernel
from mola_lo_py.registration.cells import CENTROID, NORMAL, VARIANCE, shapes_within
from mola_lo_py.registration.cloud import Cloud
from mola_lo_py.registration.grid import Grid, scratch_for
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
    squares = np.empty(found.shape[1])
    for i in range(start, stop):
        row = np.uint64(rows[i])
        query = vector_at(pairs.queries, row, 0)
        count = shapes_within(grid, planes, query, blend.search_radius, found)
        if count == 0:
            continue
        closest = _measure_heights(planes, found, count, query, squares)
        if blend.temperature == 0.0:
            plane = found[0, closest]
            centroid, normal = vector_at(planes, plane, CENTROID), vector_at(planes, plane, NORMAL)
            variance, weight_sum = planes[plane, VARIANCE], _taper(squared_distance(query, centroid), blend)
        else:
            _soften(squares, count, squares[closest], blend.temperature)
            centroid, normal, variance, weight_sum = _blended(planes, found, count, squares, query, blend)
        near = abs(dot(normal, subtract(query, centroid))) <= blend.distance_threshold
        if near and weight_sum >= blend.min_weight_sum:
            put_vector(pairs.targets, row, 0, centroid)
            put_vector(pairs.axes, row, 0, scaled(1.0 / math.sqrt(variance), normal))
            pairs.states[row] = PAIRED


@inlined
def _measure_heights(planes: Array, found: Array, count: int, query: Vector, squares: Array) -> int:
    """Write the query's squared distance from each candidate plane, and return the closest candidate."""
    closest, least = 0, math.inf
    for candidate in range(count):
        plane = np.uint64(found[0, candidate])
        square = dot(vector_at(planes, plane, NORMAL), subtract(query, vector_at(planes, plane, CENTROID))) ** 2
        squares[candidate] = square
        closest, least = (candidate, square) if square < least else (closest, least)
    return closest


@inlined
def _soften(squares: Array, count: int, least: float, temperature: float) -> None:
    """Turn squared heights into weights. They count from the least, or a small temperature would underflow them all."""
    sharpness = 0.5 / max(temperature * temperature, 1e-300)
    for candidate in range(count):
        squares[candidate] = math.exp(sharpness * (least - squares[candidate]))


@inlined
def _taper(squared_radius: float, blend: _Blend) -> float:
    return (1.0 - squared_radius / blend.search_radius**2) ** 2 if blend.smooth_cutoff else 1.0


@inlined
def _blended(planes: Array, found: Array, count: int, weights: Array, query: Vector, blend: _Blend) -> _Plane:
    weight_sum, variance, shift, scatter = 0.0, 0.0, (0.0, 0.0, 0.0), isotropic(0.0)
    for candidate in range(count):
        plane = np.uint64(found[0, candidate])
        offset = subtract(vector_at(planes, plane, CENTROID), query)
        weight = _taper(dot(offset, offset), blend) * weights[candidate]
        weight_sum += weight
        variance += weight * planes[plane, VARIANCE]
        shift = add_scaled(shift, weight, offset)
        scatter = add_scaled_matrix(scatter, weight, outer(vector_at(planes, plane, NORMAL)))
    return add_scaled(query, 1.0 / weight_sum, shift), dominant_axis(scatter), variance / weight_sum, weight_sum
