"""A growing set of voxels, each of which keeps the mean of its points."""

import numpy as np

from mola_lo_py.geometry import Array
from mola_lo_py.geometry.vectors import vector_at
from mola_lo_py.jit import kernel
from mola_lo_py.mapping.numbering import entry_for, sparse_grid
from mola_lo_py.registration.grid import NONE, Grid, cell_of, enter, find, key_of

INTENSITY, _COUNT, _COLUMNS = 3, 4, 5
_FIRST_CAPACITY = 1 << 16
_FRINGE_DEPTH = 0.35  # Of the voxel size.
_FRINGE_SHARE = 0.5


class Voxels:
    """Rows are only appended or refined, and growing moves to new arrays, so a view of them stays valid for ever."""

    def __init__(self, voxel_size: float) -> None:
        self.count = 0
        self._grid = sparse_grid(_FIRST_CAPACITY, voxel_size)
        self._means = np.zeros((_FIRST_CAPACITY, _COLUMNS), np.float32)

    def add(self, points: Array, intensities: Array) -> None:
        if self.count + len(points) > len(self._means):
            keys, means = self.views()
            capacity = 1 << (self.count + len(points)).bit_length()
            self._grid = _grid_with(keys, capacity, self._grid.cell_size)
            self._means = np.zeros((capacity, _COLUMNS), np.float32)
            self._means[: self.count] = means
        self.count = _accumulate(self._grid, self._means, self.count, points, intensities)

    def views(self) -> tuple[Array, Array]:
        """Each voxel's key, and its row of x, y, z, intensity and count."""
        return self._grid.keys[: self.count], self._means[: self.count]


def without_fringes(keys: Array, means: Array, voxel_size: float) -> Array:
    """The rows, less those that hold only the noise of a surface in the voxel next door.

    Such a voxel would weigh as much as the surface's own, and the longer a wall was looked at the thicker it would get.
    """
    rows: Array = means[_are_solid(_grid_with(keys, len(keys), voxel_size), means)]
    return rows


def _grid_with(keys: Array, capacity: int, voxel_size: float) -> Grid:
    grid = sparse_grid(capacity, voxel_size)
    _enter_keys(grid, keys)
    return grid


@kernel
def _enter_keys(grid: Grid, keys: Array) -> None:
    for entry in range(len(keys)):
        enter(grid, entry, keys[entry])


@kernel
def _accumulate(grid: Grid, means: Array, count: int, points: Array, intensities: Array) -> int:
    for i in range(len(points)):
        row, count = entry_for(grid, key_of(0, cell_of(vector_at(points, i, 0), grid.cell_size)), count)
        means[row, _COUNT] += 1
        share = 1.0 / means[row, _COUNT]
        for axis in range(3):
            means[row, axis] += share * (points[i, axis] - means[row, axis])
        means[row, INTENSITY] += share * (intensities[i] - means[row, INTENSITY])
    return count


@kernel
def _are_solid(grid: Grid, means: Array) -> Array:
    solid, place = np.ones(len(means), np.bool_), np.empty(3)
    for row in range(len(means)):
        for axis in range(3):
            for side in (-1.0, 1.0):
                for other in range(3):
                    place[other] = means[row, other]
                place[axis] += side * _FRINGE_DEPTH * grid.cell_size
                key = key_of(0, cell_of((place[0], place[1], place[2]), grid.cell_size))
                neighbor = row if key == grid.keys[row] else find(grid, key)
                if neighbor != NONE and means[row, _COUNT] < _FRINGE_SHARE * means[neighbor, _COUNT]:
                    solid[row] = False
    return solid
