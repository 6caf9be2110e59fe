"""A voxel map of fixed capacity, with cells of several sizes that double from level to level."""

from collections.abc import Iterable

import numpy as np

from mola_lo_py.geometry import Array
from mola_lo_py.geometry.lie import transform_points
from mola_lo_py.geometry.vectors import vector_at
from mola_lo_py.jit import kernel
from mola_lo_py.registration.cells import SHAPE_COLUMNS, SUM_COLUMNS, CellModel
from mola_lo_py.registration.cloud import Cloud
from mola_lo_py.registration.grid import LEVEL_SHIFT, NONE, Grid, cell_of, empty_grid, enter, find, key_of


class CellMap:
    def __init__(self, model: CellModel, smallest_cell_size: float, capacity: int) -> None:
        self.model = model
        self.count = 0
        self.shapes = np.empty((capacity, SHAPE_COLUMNS))
        self._sums = np.empty((capacity, SUM_COLUMNS))
        self._last_insertion = np.empty(capacity, np.int64)
        self.insertions = 0
        self._grid = empty_grid(capacity, smallest_cell_size)

    def grid(self, level: int) -> Grid:
        heads, links, keys, _, cell_size = self._grid
        return Grid(heads, links, keys, level, cell_size * 2**level)

    def insert(self, cloud: Cloud, T_map_cloud: Array, levels: Iterable[int]) -> None:
        """Add a cloud to these levels. When the map is full, the cells that were seen longest ago make room."""
        points_map = transform_points(T_map_cloud, cloud.points)
        self.insertions += 1
        for level in levels:
            if self.count + len(cloud) > len(self.shapes):
                self._keep_newest(min(len(self.shapes) - len(cloud), 2 * len(self.shapes) // 3))
            grid = self.grid(level)
            cells, changed, self.count = _locate(
                grid, points_map, self.count, self._sums, self._last_insertion, self.insertions
            )
            self.model.add(self._sums, cells, points_map, cloud, T_map_cloud)
            self.model.refit(self._sums, self.shapes, changed, grid.cell_size)

    def forget_before(self, insertion: int) -> None:
        """Drop the cells that no cloud has touched since this insertion, counted from 1."""
        self._keep(self._last_insertion[: self.count] >= insertion)

    def centroids(self, level: int) -> Array:
        centroids: Array = self.shapes[: self.count, :3][self._grid.keys[: self.count] >> LEVEL_SHIFT == level]
        return centroids[np.isfinite(centroids).all(axis=1)]

    def _keep_newest(self, count: int) -> None:
        seen = self._last_insertion[: self.count]
        self._keep(seen > np.partition(seen, self.count - count - 1)[self.count - count - 1])

    def _keep(self, wanted: Array) -> None:
        self._grid.heads.fill(NONE)
        self.count = _compact(self._grid, wanted, self._sums, self.shapes, self._last_insertion)


@kernel
def _locate(
    grid: Grid, points: Array, count: int, sums: Array, last_insertion: Array, insertion: int
) -> tuple[Array, Array, int]:
    """Each point's cell, made if need be; those cells without repeats; and the new number of cells."""
    cells, changed = np.empty(len(points), np.uint32), np.empty(len(points) + 1, np.uint32)
    keys, changes = np.empty(len(points), np.int64), 0
    for i in range(len(points)):
        keys[i] = key_of(grid.level, cell_of(vector_at(points, i, 0), grid.cell_size))
    for i in range(len(points)):
        cell = find(grid, keys[i])
        if cell == NONE:
            cell, count = count, count + 1
            enter(grid, cell, keys[i])
            last_insertion[cell] = 0
            for column in range(SUM_COLUMNS):
                sums[cell, column] = 0.0
        cells[i] = cell
    for i in range(len(points)):
        changed[changes] = cells[i]
        changes += last_insertion[cells[i]] != insertion
        last_insertion[cells[i]] = insertion
    return cells, changed[:changes], count


@kernel
def _compact(grid: Grid, wanted: Array, sums: Array, shapes: Array, last_insertion: Array) -> int:
    count = 0
    for cell in range(len(wanted)):
        if wanted[cell]:
            enter(grid, count, grid.keys[cell])
            last_insertion[count] = last_insertion[cell]
            for column in range(SUM_COLUMNS):
                sums[count, column] = sums[cell, column]
            for column in range(SHAPE_COLUMNS):
                shapes[count, column] = shapes[cell, column]
            count += 1
    return count
