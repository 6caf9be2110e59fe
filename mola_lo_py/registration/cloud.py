"""Points with what registration may need to know about each."""

import math
from dataclasses import dataclass

import numpy as np

from mola_lo_py.geometry import Array
from mola_lo_py.jit import kernel


@dataclass(frozen=True)
class Cloud:
    points: Array
    """(N, 3) finite float64."""
    times: Array
    """(N,) seconds from the instant whose pose is sought; zeros for a cloud taken at once."""
    weights: Array
    """(N,) what each point counts for in a weighted VGICP voxel."""
    covariances: Array
    """(N, 6) upper triangles, or (N, 0) for a method that uses none."""

    @staticmethod
    def of(points: Array, times: Array | None = None, weights: Array | None = None) -> "Cloud":
        return Cloud(
            np.ascontiguousarray(points, dtype=float),
            np.zeros(len(points)) if times is None else np.ascontiguousarray(times, dtype=float),
            np.ones(len(points)) if weights is None else np.ascontiguousarray(weights, dtype=float),
            np.empty((len(points), 0)),
        )

    def __len__(self) -> int:
        return len(self.points)

    def take(self, rows: Array) -> "Cloud":
        return Cloud(*(values.take(rows, axis=0) for values in vars(self).values()))

    def at_most(self, count: int) -> "Cloud":
        """Rows spread evenly, yet with no period that could match the beam count."""
        if len(self) <= count:
            return self
        return self.take(_spread_rows(count, len(self)))

    def mean_square_lever(self) -> float:
        """Roughly the mean square distance from an axis of rotation."""
        # Not by `vdot`: from 10,000 numbers on, OpenBLAS wakes its threads for that, which takes milliseconds.
        return float(np.einsum("ij,ij", self.points, self.points)) / max(len(self), 1) / 2

    def with_points(self, points: Array) -> "Cloud":
        return Cloud(points, self.times, self.weights, self.covariances)


@kernel
def _spread_rows(count: int, total: int) -> Array:
    rows = np.empty(count, np.int64)
    for i in range(count):
        jitter = i * 0.6180339887498949
        rows[i] = int((i + jitter - math.floor(jitter)) * (total / count))
    return rows
