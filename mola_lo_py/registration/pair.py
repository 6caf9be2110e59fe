"""`register`: the transform between two clouds."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from mola_lo_py.config import Config, Method, RegistrationConfig
from mola_lo_py.errors import InputError
from mola_lo_py.geometry import Array, lie
from mola_lo_py.registration import methods
from mola_lo_py.registration.cell_map import CellMap
from mola_lo_py.registration.cells import COVARIANCE, SHAPE_COLUMNS
from mola_lo_py.registration.cloud import Cloud
from mola_lo_py.registration.fit import LEAST_PAIRS
from mola_lo_py.registration.grid import grid_of
from mola_lo_py.registration.pairs import Matcher
from mola_lo_py.registration.solver import Solver
from mola_lo_py.registration.thinning import checked_per_point, checked_points, thin
from mola_lo_py.schema import Auto
from mola_lo_py.threads import Threads

_FARTHEST_M = 1e9
_AUTO_VOXEL_SIZES, _ENOUGH_POINTS = 0.25 / 2.0 ** np.arange(8), 4000


@dataclass(frozen=True)
class Registration:
    T_target_source: Array
    covariance: Array
    """(6, 6) in the transform's own (right) tangent, ordered x y z rx ry rz."""
    converged: bool
    iterations: int
    pairs: int


def register(
    source: ArrayLike,
    target: ArrayLike,
    method: Method = "gicp",
    initial_guess: ArrayLike | None = None,
    config: Config | None = None,
    target_weights: ArrayLike | None = None,
) -> Registration:
    """Align two (N, 3) clouds. `target_weights` are one per target point, for VGICP's `additive_weighted` voxels."""
    config = Config() if config is None else config
    if not isinstance(config, Config):
        raise InputError(f"config must be a Config, such as Config().update({{...}}), not a {type(config).__name__}")
    settings, threads = replace(config.registration, method=method), Threads(config.threads)
    T_guess = lie.checked_transform("initial_guess", initial_guess)
    source, target = checked_points("source", source), checked_points("target", target)
    weights = _checked_weights(target_weights, len(target))
    voxel_size, target_rows = _downsampled(target, settings.pair.downsampling)
    source_cloud = _prepared("source", source[_downsampled(source, voxel_size)[1]], None, settings, threads)
    weights = None if weights is None else weights[target_rows]
    target_cloud = _prepared("target", target[target_rows], weights, settings, threads)

    # Turning about the source's own centre keeps rotation apart from translation, wherever its origin is.
    T_source_centre = np.eye(4)
    T_source_centre[:3, 3] = source_cloud.points.mean(axis=0)
    centred = source_cloud.with_points(source_cloud.points - T_source_centre[:3, 3])
    matchers = _matchers(target_cloud, settings)
    solver = Solver(settings.max_iterations, tolerance=2e-4, keep_pairs_within=2e-3, threads=threads)
    solution = solver.solve(matchers, centred, T_guess @ T_source_centre, matchers[0].grids[0].cell_size)

    covariance = lie.carried(lie.adjoint(T_source_centre), _covariance(solution.fit.information[:6, :6]))
    T_target_source = solution.T @ lie.inverse(T_source_centre)
    return Registration(T_target_source, covariance, solution.converged, solution.iterations, solution.fit.pairs)


def _checked_weights(values: ArrayLike | None, count: int) -> Array | None:
    weights = checked_per_point("target_weights", values, count)
    if weights is not None and not (np.isfinite(weights).all() and (weights >= 0).all() and weights.any()):
        raise InputError("target_weights must be finite and not negative, and not all zero")
    return weights


def _downsampled(points: Array, voxel_size: float | Auto) -> tuple[float, Array]:
    """The voxel size used, and the rows kept. Drivers write a miss as a point at the origin, so that goes."""
    for size in _AUTO_VOXEL_SIZES if voxel_size == "auto" else [max(voxel_size, 1e-5)]:
        rows = thin(points, size, 1e-9, _FARTHEST_M)
        if len(rows) >= min(_ENOUGH_POINTS, len(points) / 2):
            break
    return size, rows


def _prepared(name: str, points: Array, weights: Array | None, settings: RegistrationConfig, threads: Threads) -> Cloud:
    if len(points) < LEAST_PAIRS:
        raise InputError(f"{name} has {len(points)} finite points after downsampling; it needs at least {LEAST_PAIRS}")
    cloud = Cloud.of(points, weights=weights)
    return methods.with_covariances(cloud, settings, settings.pair.neighbors, threads)


def _matchers(target: Cloud, settings: RegistrationConfig) -> list[Matcher]:
    if settings.method == "gicp":
        shapes = np.ones((len(target), SHAPE_COLUMNS))
        shapes[:, :3], shapes[:, COVARIANCE:] = target.points, target.covariances
        return methods.matchers(settings, [grid_of(shapes, settings.pair.max_distance)], shapes, 0.0)
    cell_size = max(settings.pair.voxel_size, methods.least_cell_size(settings))
    cells = CellMap(methods.cell_model(settings, has_viewpoint=False), cell_size, len(target))
    cells.insert(target, np.eye(4), [0])
    return methods.matchers(settings, [cells.grid(0)], cells.shapes, 0.0)


def _covariance(information: Array) -> Array:
    values, vectors = np.linalg.eigh(information)
    floor = 1e-9 * values[-1] if values[-1] > 0 else 1e-6
    return lie.carried(vectors, np.diag(1 / np.maximum(values, floor)))
