"""What each `registration.method` is made of: a kind of map cell, and the matchers that read it."""

from collections.abc import Sequence
from dataclasses import replace

from mola_lo_py.config import RegistrationConfig
from mola_lo_py.geometry import Array
from mola_lo_py.registration.cells import CellModel, SurfaceCells, VoxelCells
from mola_lo_py.registration.cloud import Cloud
from mola_lo_py.registration.covariances import point_covariances
from mola_lo_py.registration.gicp import CellGicpMatcher, VgicpMatcher
from mola_lo_py.registration.grid import Grid
from mola_lo_py.registration.ndt_blend import NdtBlendMatcher
from mola_lo_py.registration.pairs import Matcher
from mola_lo_py.registration.tree import Tree
from mola_lo_py.threads import Threads

_RADIUS_IN_CELLS = 3.0  # The search visits every cell within the radius, so a wide one needs large cells.
_THRESHOLD_IN_CELLS, _TEMPERATURE_IN_CELLS = 0.3, 0.04


def with_covariances(
    cloud: Cloud, config: RegistrationConfig, neighbors: int, threads: Threads, tree: Tree | None = None
) -> Cloud:
    """The cloud with its point covariances, if the method uses them. `tree` is the cloud's, if one is at hand."""
    if config.method == "ndt_blend":
        return cloud
    covariances = point_covariances(cloud.points, neighbors, config.regularization, threads, tree)
    return replace(cloud, covariances=covariances)


def cell_model(config: RegistrationConfig, has_viewpoint: bool) -> CellModel:
    if config.method == "vgicp":
        return VoxelCells(config.accumulation)
    return SurfaceCells(config.regularization if config.method == "gicp" else None, has_viewpoint)


def least_cell_size(config: RegistrationConfig) -> float:
    return _asked_radius(config) / _RADIUS_IN_CELLS if config.method == "ndt_blend" else 0.0


def matchers(
    config: RegistrationConfig, grids: Sequence[Grid], shapes: Array, auto_temperature: float | None = None
) -> list[Matcher]:
    """The solver's stages, in order."""
    if config.method == "gicp":
        return [CellGicpMatcher(grids, shapes)]
    if config.method == "vgicp":
        return [VgicpMatcher(grids, shapes)]
    blend, cell_size = config.ndt_blend, grids[0].cell_size
    threshold = _THRESHOLD_IN_CELLS * cell_size if blend.distance_threshold == "auto" else blend.distance_threshold
    auto_temperature = _TEMPERATURE_IN_CELLS * cell_size if auto_temperature is None else auto_temperature
    temperature = auto_temperature if blend.temperature == "auto" else blend.temperature
    radius = max(_asked_radius(config), cell_size)
    stages = [(temperature, blend.run_up_to_iteration)] + [(0.0, 0)] * (blend.run_up_to_iteration > 0)
    return [
        NdtBlendMatcher(grids, shapes, threshold, softness, radius, blend.smooth_cutoff, blend.min_weight_sum, until)
        for softness, until in stages
    ]


def _asked_radius(config: RegistrationConfig) -> float:
    blend = config.ndt_blend
    radius = blend.distance_threshold if blend.search_radius == "auto" else blend.search_radius
    return 0.0 if radius == "auto" else radius
