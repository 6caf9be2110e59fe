"""The bounded map around the lidar, whose cell size follows the scene."""

import math
from collections import deque
from collections.abc import Callable
from functools import partial

import numpy as np

from mola_lo_py.config import RegistrationConfig
from mola_lo_py.geometry import Array, lie
from mola_lo_py.registration import methods
from mola_lo_py.registration.cell_map import CellMap
from mola_lo_py.registration.cloud import Cloud
from mola_lo_py.registration.pairs import Matcher
from mola_lo_py.threads import Threads

_CAPACITY = 65_536
_MOST_POINTS = 12_000
_SMALLEST_CELL_M = 0.25  # Range noise of a few centimetres hides the plane in a smaller one.
_LEVELS_IN_USE = 3
_CELL_IN_VOXELS = 1.6
_MEMORY_M = 150.0  # Cells unseen for this much travel have drifted too far to be met again.
_SCANS_AT_ONE_PLACE = 20  # Enough for a non-repeating pattern to fill in. More would only churn the map.


class LocalMap:
    """Three cell sizes are in use at a time. When the scene's scale changes they shift by one, so two stay filled.

    A cloud goes into the cells on another thread, while the estimate is published and the next scan is thinned.
    """

    def __init__(self, config: RegistrationConfig, threads: Threads) -> None:
        self._config, self._threads = config, threads
        self._smallest_m = max(_SMALLEST_CELL_M, methods.least_cell_size(config))
        self._cells = CellMap(methods.cell_model(config, has_viewpoint=True), self._smallest_m, _CAPACITY)
        self._wait: Callable[[], None] = lambda: None
        self._finest = 0
        self._newest = Cloud.of(np.empty((0, 3))), np.eye(4)
        self._T_map_place, self.scans_here = np.eye(4), 0
        self.scans = 0
        """Offered since it was cleared."""
        self._travel_m = 0.0
        self._milestones: deque[tuple[float, int]] = deque()

    @property
    def is_empty(self) -> bool:
        return self.scans == 0

    @property
    def cell_size(self) -> float:
        return math.ldexp(self._smallest_m, self._finest)

    def newest(self) -> Array:
        """The points of the last cloud offered, in the map's frame."""
        cloud, T_map_lidar = self._newest
        return lie.transform_points(T_map_lidar, cloud.points)

    def points(self) -> Array:
        self._wait()
        return self._cells.centroids(self._finest)

    def matchers(self) -> list[Matcher]:
        grids = [self._cells.grid(level) for level in self._levels()]
        matchers = methods.matchers(self._config, grids, self._cells.shapes)
        self._wait()
        return matchers

    def clear(self) -> None:
        self._wait()
        self._cells.forget_before(self._cells.insertions + 1)
        self.scans = self.scans_here = 0

    def insert(self, cloud: Cloud, T_map_lidar: Array, voxel_size: float) -> None:
        """Add a deskewed cloud that was thinned to `voxel_size`."""
        self._wait()
        self._follow_scale(voxel_size)
        self._follow_lidar(T_map_lidar)
        self._newest, self.scans = (cloud, T_map_lidar), self.scans + 1
        if self.scans_here <= _SCANS_AT_ONE_PLACE:
            self._wait = self._threads.start(partial(self._update_cells, cloud, T_map_lidar))

    def _update_cells(self, cloud: Cloud, T_map_lidar: Array) -> None:
        if not self._milestones or self._travel_m > self._milestones[-1][0] + _MEMORY_M / 3:
            self._milestones.append((self._travel_m, self._cells.insertions))
            if self._travel_m > self._milestones[0][0] + _MEMORY_M:
                self._cells.forget_before(self._milestones.popleft()[1])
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
        x, y, z, rx, ry, rz = lie.log(lie.inverse(self._T_map_place) @ T_map_lidar).tolist()
        distance = math.hypot(x, y, z)
        if distance > 0.1 * self.cell_size or math.hypot(rx, ry, rz) > 0.03:
            self._T_map_place, self.scans_here = T_map_lidar, 0
            self._travel_m += distance
        self.scans_here += 1
