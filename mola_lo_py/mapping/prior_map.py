"""A cloud of any size, of which the part around the lidar is kept ready for the matchers."""

import logging

import numpy as np
from numpy.typing import ArrayLike

from mola_lo_py.config import RegistrationConfig
from mola_lo_py.errors import InputError
from mola_lo_py.geometry import Array
from mola_lo_py.geometry.vectors import dot, put_vector, vector_at
from mola_lo_py.jit import kernel
from mola_lo_py.mapping.numbering import entry_for, sparse_grid
from mola_lo_py.mapping.occupancy import occupancy_of
from mola_lo_py.registration import methods
from mola_lo_py.registration.cell_map import CellMap
from mola_lo_py.registration.cloud import Cloud
from mola_lo_py.registration.grid import NONE, Grid, cell_of, key_of
from mola_lo_py.registration.pairs import Matcher
from mola_lo_py.registration.thinning import checked_numbers, thin
from mola_lo_py.threads import Threads

log = logging.getLogger(__name__)

REACH_M = 64.0
"""The map is ready this far around the lidar."""
NEIGHBORS = 10

_SMALLEST_CELL_M = 0.5
_LEVELS = 4
_TILE_IN_CELLS = 2**_LEVELS  # So no cell lies in two tiles.
_POINTS_ACROSS_A_CELL = 6
_CAPACITY = 1 << 19
_POINTS_AT_ONCE = 1 << 15
_LEAST_POINTS = 100
_FARTHEST_M = 1e8


class PriorMap:
    """The points are sorted into cubic tiles. Cells are fitted a tile at a time, when the lidar comes near."""

    def __init__(self, points: ArrayLike, config: RegistrationConfig, threads: Threads) -> None:
        self._config, self.threads = config, threads
        self.cell_size = max(_SMALLEST_CELL_M, methods.least_cell_size(config))
        self._tile_size = _TILE_IN_CELLS * self.cell_size
        self._points, self._edges = _tiled(_checked(points), self._tile_size)
        self._centres = (
            np.floor(self._points[self._edges[:-1]].astype(float) / self._tile_size) + 0.5
        ) * self._tile_size
        self.occupancy = occupancy_of(self._points, _SMALLEST_CELL_M)
        self._cells = CellMap(methods.cell_model(config, has_viewpoint=False), self.cell_size, _CAPACITY)
        self._loaded_at = np.zeros(len(self._centres), np.int64)
        """The first insertion that each tile was part of. 0: it is not loaded."""
        self._wanted: list[int] = []
        self._centre = np.full(3, np.inf)

    def matchers(self, levels: int = _LEVELS) -> list[Matcher]:
        grids = [self._cells.grid(level) for level in range(levels)]
        return methods.matchers(self._config, grids, self._cells.shapes)

    def points_near(self, position: Array, radius: float, at_most: int, axes: int = 3) -> Array:
        """An even sample of the tiles that reach into a ball or, with two axes, into an upright cylinder."""
        tiles = np.flatnonzero(np.linalg.norm((self._centres - position)[:, :axes], axis=1) < radius + self._tile_size)
        starts, sizes = self._edges[tiles], self._edges[tiles + 1] - self._edges[tiles]
        # The same limit for every tile, which thins only where the map is dense.
        most = 2 * at_most // max(len(tiles), 1) + 1
        rows = [start + _spread(size, most) for start, size in zip(starts, sizes, strict=True)]
        points: Array = self._points[np.concatenate([np.zeros(0, np.int64), *rows])].astype(float)
        return points.compress(np.linalg.norm((points - position)[:, :axes], axis=1) < radius, axis=0)

    def approach(self, position: Array, all_at_once: bool = False) -> None:
        """Load the nearest tiles that are missing: a scan's share of them, unless `all_at_once`."""
        if np.linalg.norm(position - self._centre) > self._tile_size / 4:
            self._centre = position.copy()
            self._list_wanted()
        room_was_made = False
        while self._wanted:
            if self._cells.count > _CAPACITY - 4 * _POINTS_AT_ONCE:
                if room_was_made or not self._make_room():
                    return
                room_was_made = True
            self._load(_POINTS_AT_ONCE if all_at_once else _POINTS_AT_ONCE // 2)
            if not (all_at_once or room_was_made):
                return

    def _list_wanted(self) -> None:
        distances = np.linalg.norm(self._centres - self._centre, axis=1)
        tiles = np.flatnonzero((distances < REACH_M + self._tile_size) & (self._loaded_at == 0))
        self._wanted = tiles[np.argsort(-distances[tiles])].tolist()

    def _make_room(self) -> bool:
        """Forget the tiles up to the last that was left behind. Any among them that are near will be loaded again."""
        is_far = np.linalg.norm(self._centres - self._centre, axis=1) > REACH_M + 2 * self._tile_size
        loaded = self._loaded_at[self._loaded_at > 0]
        if not (is_far & (self._loaded_at > 0)).any():
            return False
        kept = loaded[loaded > np.median(self._loaded_at[is_far & (self._loaded_at > 0)])]
        first_kept = int(kept.min(initial=self._cells.insertions + 1))
        self._cells.forget_before(first_kept)
        self._loaded_at[self._loaded_at < first_kept] = 0
        self._list_wanted()
        return True

    def _load(self, enough_points: int) -> None:
        parts: list[Array] = []
        while self._wanted and sum(map(len, parts)) < enough_points and len(parts) < 64:
            tile = self._wanted.pop()
            parts.append(self._points[self._edges[tile] : self._edges[tile + 1]])
            self._loaded_at[tile] = self._cells.insertions + 1
        points = np.concatenate(parts)
        if len(points) > 2 * enough_points or self._config.method == "vgicp":
            points = points[thin(points, self.cell_size / _POINTS_ACROSS_A_CELL, 0.0, _FARTHEST_M)]
        cloud = Cloud.of(points)
        if self._config.method == "vgicp":  # The other methods' cells take their shape from the points alone.
            cloud = methods.with_covariances(cloud, self._config, NEIGHBORS, self.threads)
        for first in range(0, len(cloud), 2 * _POINTS_AT_ONCE):
            part = cloud.take(np.arange(first, min(first + 2 * _POINTS_AT_ONCE, len(cloud))))
            self._cells.insert(part, np.eye(4), range(_LEVELS))


def _spread(size: int, most: int) -> Array:
    """Up to `most` rows of `size`, with no period that could match the order of the points."""
    if size <= most:
        return np.arange(size)
    return (np.arange(most) * 0.6180339887498949 % 1 * size).astype(np.int64)


def _checked(value: ArrayLike) -> Array:
    points = checked_numbers("the map", value)
    if points.ndim != 2 or points.shape[1] != 3:
        raise InputError(f"the map must have the shape (N, 3), not {points.shape}")
    return np.require(points, requirements=("C", "W"))


def _tiled(points: Array, tile_size: float) -> tuple[Array, Array]:
    """The usable points, tile by tile, and where each tile starts and the last ends."""
    tiles = _tile_numbers(sparse_grid(len(points), tile_size), points)
    edges = np.cumsum(np.bincount(tiles + 1, minlength=1))
    edges -= edges[0]
    if edges[-1] < _LEAST_POINTS:
        raise InputError(f"the map has {edges[-1]} usable points, too few to localise in")
    points = _sorted_by_tile(points, tiles, edges.copy())
    if (step := np.spacing(np.abs(points[len(points) // 2]).max())) > 0.02:
        log.warning(
            "The map's float32 coordinates are rounded to %.2f m. Save it as float64, or nearer its origin.", step
        )
    return points, edges


@kernel
def _tile_numbers(grid: Grid, points: Array) -> Array:
    """NONE for a point that is not finite, absurdly far, or at the origin, where drivers put their misses."""
    tiles, count = np.full(len(points), NONE, np.int32), 0
    for i in range(len(points)):
        point = (np.float64(points[i, 0]), np.float64(points[i, 1]), np.float64(points[i, 2]))
        if 0 < dot(point, point) < _FARTHEST_M**2:
            tiles[i], count = entry_for(grid, key_of(0, cell_of(point, grid.cell_size)), count)
    return tiles


@kernel
def _sorted_by_tile(points: Array, tiles: Array, next_rows: Array) -> Array:
    ordered = np.empty((next_rows[-1], 3), points.dtype)
    for i in range(len(points)):
        if tiles[i] != NONE:
            put_vector(ordered, next_rows[tiles[i]], 0, vector_at(points, i, 0))
            next_rows[tiles[i]] += 1
    return ordered
