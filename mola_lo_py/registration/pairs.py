"""What every matcher hands to the solver."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mola_lo_py.geometry import Array
from mola_lo_py.jit import kernel
from mola_lo_py.registration.cloud import Cloud
from mola_lo_py.registration.grid import Grid
from mola_lo_py.threads import Threads

PENDING, PAIRED, UNPAIRED = 0, 1, 2


class Pairs(NamedTuple):
    """One row per source point, in the target's frame. A pair's cost is |axes (query - target)|^2."""

    states: Array
    """(N,) PENDING, PAIRED or UNPAIRED."""
    queries: Array
    """(N, 3) where the point was when it was last paired."""
    targets: Array
    """(N, 3)."""
    axes: Array
    """(N, 3 * rank) directions over their standard deviations: one for a plane; otherwise three, the first
    along the surface's normal, or nearly."""


def pending_pairs(count: int, rank: int) -> Pairs:
    return Pairs(np.zeros(count, np.int8), np.zeros((count, 3)), np.zeros((count, 3)), np.zeros((count, 3 * rank)))


class Matcher:
    """Pairs points with a target, at one scale or several. A point that finds nothing tries the next, coarser one."""

    rank: int
    cell_sizes: Sequence[float]
    """How far each scale reaches, ascending."""
    run_up_to_iteration = 0
    """The last iteration, counted from 1, at which the solver uses this matcher. 0: always."""

    def pair(self, pairs: Pairs, source: Cloud, T_target_source: Array, threads: Threads, finest: int = 0) -> None:
        """Settle every pending pair, using the scales from `finest` on."""
        for scale in range(finest, len(self.cell_sizes)):
            rows = _pending_rows(pairs.states)
            if len(rows) == 0:
                return
            self._pair_at(scale, rows, pairs, source, T_target_source, threads)
        pairs.states[_pending_rows(pairs.states)] = UNPAIRED

    def _pair_at(self, scale: int, rows: Array, pairs: Pairs, source: Cloud, T: Array, threads: Threads) -> None:
        raise NotImplementedError


class CellMatcher(Matcher):
    """Its target is the shapes of a cell map, and each grid is a scale."""

    def __init__(self, grids: Sequence[Grid], shapes: Array) -> None:
        self.grids = grids
        self.shapes = shapes
        self.cell_sizes = [grid.cell_size for grid in grids]


@kernel
def _pending_rows(states: Array) -> Array:
    rows, count = np.empty(len(states), np.int64), 0
    for row in range(len(states)):
        rows[count] = row
        count += states[row] == PENDING
    return rows[:count]
