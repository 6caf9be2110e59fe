"""Aligning two raw clouds: downsampling, what the method needs of each, and solving."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from mola_lo_py.config import RegistrationConfig
from mola_lo_py.errors import InputError
from mola_lo_py.geometry import Array
from mola_lo_py.registration import methods
from mola_lo_py.registration.cell_map import CellMap
from mola_lo_py.registration.cloud import Cloud
from mola_lo_py.registration.degeneracy import LEAST_WITNESSES
from mola_lo_py.registration.fit import LEAST_PAIRS
from mola_lo_py.registration.gicp import GicpMatcher
from mola_lo_py.registration.pairs import Matcher
from mola_lo_py.registration.solver import Solution, Solver
from mola_lo_py.registration.thinning import checked_per_point, checked_points, thinned
from mola_lo_py.registration.tree import tree_of
from mola_lo_py.threads import Threads

_FARTHEST_M = 1e9
_AUTO_VOXEL_SIZES, _ENOUGH_POINTS = 0.25 / 2.0 ** np.arange(8), 4000
_POINTS_ACROSS_A_PLANE = 4
_SAMPLE_POINTS = 1000


@dataclass(frozen=True)
class AlignedPair:
    solution: Solution
    """Its pose is T_target_centre."""
    source: Cloud
    """Downsampled, about its centre."""
    T_source_centre: Array
    spacing: float


def align_pair(
    source: ArrayLike,
    target: ArrayLike,
    target_weights: ArrayLike | None,
    T_guess: Array,
    settings: RegistrationConfig,
    threads: Threads,
) -> AlignedPair:
    source, target = checked_points("source", source), checked_points("target", target)
    weights = _checked_weights(target_weights, len(target))
    spacing, source_cloud, target_cloud = _downsampled(source, target, weights, settings, threads)
    source_cloud, matchers = _prepared(source_cloud, target_cloud, settings, threads)

    # Turning about the source's own centre keeps rotation apart from translation, wherever its origin is.
    T_source_centre, some = np.eye(4), source_cloud.at_most(101).points
    T_source_centre[:3, 3] = np.sort(some, axis=0)[len(some) // 2]
    centred = source_cloud.with_points(source_cloud.points - T_source_centre[:3, 3])
    solution = _solved(matchers, centred, T_guess @ T_source_centre, spacing, settings.max_iterations, threads)
    return AlignedPair(solution, centred, T_source_centre, spacing)


def _checked_weights(values: ArrayLike | None, count: int) -> Array | None:
    weights = checked_per_point("target_weights", values, count)
    if weights is not None and not (np.isfinite(weights).all() and (weights >= 0).all() and weights.any()):
        raise InputError("target_weights must be finite and not negative, and not all zero")
    return weights


def _downsampled(
    source: Array, target: Array, weights: Array | None, settings: RegistrationConfig, threads: Threads
) -> tuple[float, Cloud, Cloud]:
    """The voxel size used, and both clouds. Drivers write a miss as a point at the origin, so that goes too."""
    sample, asked = partial(thinned, min_range=1e-9, max_range=_FARTHEST_M), settings.pair.downsampling
    for size in _AUTO_VOXEL_SIZES if asked == "auto" else [max(asked, 1e-5)]:
        (_, source_points), (rows, target_points) = threads.both(partial(sample, voxel_size=size), source, target)
        if len(rows) >= min(_ENOUGH_POINTS, len(target) / 2):
            break
    if settings.method == "ndt_blend" and size > (plane_spacing := _cell_size(settings) / _POINTS_ACROSS_A_PLANE):
        rows, target_points = sample(target, plane_spacing)
    for name, count in (("source", len(source_points)), ("target", len(target_points))):
        if count < LEAST_PAIRS:
            raise InputError(f"{name} has {count} finite points after downsampling; it needs at least {LEAST_PAIRS}")
    return size, Cloud.of(source_points), Cloud.of(target_points, weights=None if weights is None else weights[rows])


def _prepared(
    source: Cloud, target: Cloud, settings: RegistrationConfig, threads: Threads
) -> tuple[Cloud, list[Matcher]]:
    """The source, with covariances if the method uses them, and the matchers that hold the target."""
    if settings.method != "ndt_blend":
        source_tree, target_tree = threads.both(tree_of, source.points, target.points)
        source = methods.with_covariances(source, settings, settings.pair.neighbors, threads, source_tree)
        target = methods.with_covariances(target, settings, settings.pair.neighbors, threads, target_tree)
    if settings.method == "gicp":
        return source, [GicpMatcher(target_tree, target.covariances, settings.pair.max_distance)]
    cells = CellMap(methods.cell_model(settings, has_viewpoint=False), _cell_size(settings), len(target))
    cells.insert(target, np.eye(4), [0])
    return source, methods.matchers(settings, [cells.grid(0)], cells.shapes, 0.0)


def _cell_size(settings: RegistrationConfig) -> float:
    return max(settings.pair.voxel_size, methods.least_cell_size(settings))


def _solved(
    matchers: list[Matcher], source: Cloud, T_guess: Array, spacing: float, max_iterations: int, threads: Threads
) -> Solution:
    """A sample of the source goes most of the way, where it is sure of every direction. All the points finish."""
    slack, spent = matchers[0].cell_sizes[0], 0
    # Precision follows the spacing of the points, so that a small object gets its share.
    tolerance = 0.01 * min(max(spacing / slack, 0.02), 0.25)
    if len(source) > 2 * _SAMPLE_POINTS and len(matchers) == 1 and max_iterations > 1:
        sample = source.at_most(_SAMPLE_POINTS)
        rough = Solver(max_iterations // 2, 2 * tolerance, 8 * tolerance).solve(matchers, sample, T_guess, slack)
        if rough.converged and rough.fit.least_witnesses > 2 * LEAST_WITNESSES:
            T_guess, slack, spent = rough.T, 0.02 * slack, rough.iterations
    solver = Solver(max_iterations - spent, tolerance, keep_pairs_within=4 * tolerance, threads=threads)
    solution = solver.solve(matchers, source, T_guess, slack)
    return replace(solution, iterations=spent + solution.iterations)
