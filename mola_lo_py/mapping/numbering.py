"""Numbering the cells of a grid as points meet them."""

import numpy as np

from mola_lo_py.jit import kernel
from mola_lo_py.registration.grid import NONE, Grid, enter, find


def sparse_grid(capacity: int, cell_size: float) -> Grid:
    """For millions of entries, or far fewer than there is room for: memory is only taken up as it is written to."""
    heads = np.full(1 << (capacity // 2).bit_length(), NONE, np.int32)
    return Grid(heads, np.empty(capacity, np.int32), np.empty(capacity, np.int64), 0, float(cell_size))


@kernel
def entry_for(grid: Grid, key: int, count: int) -> tuple[int, int]:
    """The key's entry, which is made if need be, and the number of entries after that."""
    entry = find(grid, key)
    if entry != NONE:
        return entry, count
    enter(grid, count, key)
    return count, count + 1
