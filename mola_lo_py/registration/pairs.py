"""What every matcher hands to the solver."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from mola_lo_py.geometry import Array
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
    """(N, 3 * rank) directions over their standard deviations: one for a plane; three, stiffest first, otherwise."""


def pending_pairs(count: int, rank: int) -> Pairs:
    return Pairs(np.zeros(count, np.int8), np.zeros((count, 3)), np.zeros((count, 3)), np.zeros((count, 3 * rank)))


class Matcher:
    """Pairs points with a target's shapes. A point that finds nothing in one grid tries the next, coarser one."""

    rank: int
    run_up_to_iteration = 0
    """The last iteration, counted from 1, at which the solver uses this matcher. 0: always."""

    def __init__(self, grids: Sequence[Grid], shapes: Array) -> None:
        self.grids = grids
        self.shapes = shapes

    def pair(self, pairs: Pairs, source: Cloud, T_target_source: Array, threads: Threads, finest: int = 0) -> None:
        """Settle every pending pair, using the grids from `finest` on."""
        for index in range(finest, len(self.grids)):
            rows = (pairs.states == PENDING).nonzero()[0]
            self._pair_in(self.grids[index], rows, pairs, source, T_target_source, threads)
        pairs.states[pairs.states == PENDING] = UNPAIRED

    def _pair_in(
        self, grid: Grid, rows: Array, pairs: Pairs, source: Cloud, T_target_source: Array, threads: Threads
    ) -> None:
        raise NotImplementedError
