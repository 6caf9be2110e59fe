"""The bounded map around the lidar, whose cell size follows the scene."""

import math
from collections import deque

import numpy as np

from mola_lo_py.config import RegistrationConfig
from mola_lo_py.geometry import Array, lie
from mola_lo_py.registration import methods
from mola_lo_py.registration.cell_map import CellMap
from mola_lo_py.registration.cloud import Cloud
from mola_lo_py.registration.pairs import Matcher

_CAPACITY = 65_536
_MOST_POINTS = 12_000
_SMALLEST_CELL_M = 0.25  # Range noise of a few centimetres hides the plane in a smaller one.
_LEVELS_IN_USE = 3
_CELL_IN_VOXELS = 1.6
_TEMPERATURE_IN_CELLS = 0.04
_MEMORY_M = 150.0  # Cells unseen for this much travel have drifted too far to be met again.
_SCANS_AT_ONE_PLACE = 20  # Enough for a non-repeating pattern to fill in. More would only churn the map.


class LocalMap:
    """Three cell sizes are in use at a time. When the scene's scale changes they shift by one, so two stay filled."""

    def __init__(self, config: RegistrationConfig) -> None:
        self._config = config
        smallest = max(_SMALLEST_CELL_M, methods.least_cell_size(config))
        self._cells = CellMap(methods.cell_model(config, has_viewpoint=True), smallest, _CAPACITY)
        self._finest = 0
        self._newest = Cloud.of(np.empty((0, 3))), np.eye(4)
        self._T_map_place, self.scans_here = np.eye(4), 0
        self.scans = 0
        """Offered since it was cleared."""
        self._travel_m = 0.0
        self._milestones: deque[tuple[float, int]] = deque()

    @property
    def is_empty(self) -> bool:
        return self._cells.count == 0

    @property
    def cell_size(self) -> float:
        return self._cells.grid(self._finest).cell_size

    def newest(self) -> Array:
        """The points of the last cloud offered, in the map's frame."""
        cloud, T_map_lidar = self._newest
        return lie.transform_points(T_map_lidar, cloud.points)

    def points(self) -> Array:
        return self._cells.centroids(self._finest)

    def matchers(self) -> list[Matcher]:
        grids = [self._cells.grid(level) for level in self._levels()]
        return methods.matchers(self._config, grids, self._cells.shapes, _TEMPERATURE_IN_CELLS * self.cell_size)

    def clear(self) -> None:
        self._cells.forget_before(self._cells.insertions + 1)
        self.scans = self.scans_here = 0

    def insert(self, cloud: Cloud, T_map_lidar: Array, voxel_size: float) -> None:
        """Add a deskewed cloud that was thinned to `voxel_size`."""
        self._newest, self.scans = (cloud, T_map_lidar), self.scans + 1
        self._follow_scale(voxel_size)
        self._follow_lidar(T_map_lidar)
        if self.scans_here <= _SCANS_AT_ONE_PLACE:
            self._cells.insert(cloud.at_most(_MOST_POINTS), T_map_lidar, self._levels())

    def _levels(self) -> range:
        return range(self._finest, self._finest + _LEVELS_IN_USE)

    def _follow_scale(self, voxel_size: float) -> None:
        shift = math.log2(_CELL_IN_VOXELS * voxel_size / self.cell_size)
        if self.is_empty:
            self._finest = max(self._finest + round(shift), 0)
        elif shift > 0.75 or (shift < -0.75 and self._finest > 0):
            self._finest += 1 if shift > 0 else -1
            self.scans_here = 0

    def _follow_lidar(self, T_map_lidar: Array) -> None:
        motion = lie.inverse(self._T_map_place) @ T_map_lidar
        distance = math.hypot(*motion[:3, 3])
        if distance > 0.1 * self.cell_size or motion[:3, :3].trace() < 1 + 2 * math.cos(0.03):
            self._T_map_place, self.scans_here = T_map_lidar, 0
            self._travel_m += distance
        self.scans_here += 1
        if not self._milestones or self._travel_m > self._milestones[-1][0] + _MEMORY_M / 3:
            self._milestones.append((self._travel_m, self._cells.insertions))
            if self._travel_m > self._milestones[0][0] + _MEMORY_M:
                self._cells.forget_before(self._milestones.popleft()[1])
