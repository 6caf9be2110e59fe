"""A run's figures over time, in a bounded number of bins."""

from typing import get_args

import numpy as np

from mola_lo_py.estimate import Estimate, Status
from mola_lo_py.geometry import Array

MOST_BINS = 5000
_BLOCK = 256

Bins = dict[str, Array]
"""Columns of equal length. A bin is one scan at first, and twice as many whenever the run outgrows them."""

# Peaks survive, since they are what people look for. Any other column keeps its bin's first value.
_PEAKS = ("end_s", "route_m", "gap_s", "sigma_m", "sigma_deg", "failure_probability", "gravity_sigma_deg", "slowest_ms")
_SUMS = ("scans", "total_ms", *get_args(Status))


class Series:
    def __init__(self) -> None:
        self._block: list[tuple[Estimate, float, float, float]] = []
        self._parts: list[Bins] = []
        self._count = self._unmerged = 0
        self._last: tuple[Array, Array, float] | None = None

    def add(self, estimate: Estimate, elapsed_s: float, seconds: float, gravity_sigma_deg: float) -> None:
        self._block.append((estimate, elapsed_s, seconds, gravity_sigma_deg))
        if len(self._block) == _BLOCK:
            self._close_block()
            if self._unmerged > MOST_BINS:
                self.bins()

    def bins(self) -> Bins:
        """Empty if there was no scan."""
        self._close_block()
        if not self._parts:
            return {}
        columns = {name: np.concatenate([part[name] for part in self._parts]) for name in self._parts[0]}
        scans_per_bin = 1 << ((self._count - 1) // MOST_BINS).bit_length()
        starts = np.flatnonzero(np.diff(columns["index"] // scans_per_bin, prepend=-1))
        self._parts, self._unmerged = [{name: _merged(name, values, starts) for name, values in columns.items()}], 0
        return self._parts[0]

    def _close_block(self) -> None:
        if not self._block:
            return
        estimates, *numbers = zip(*self._block, strict=True)
        elapsed_s, seconds, gravity_sigma_deg = np.array(numbers)
        positions = np.array([each.pose for each in estimates])[:, :3, 3]
        sigmas = np.sqrt(np.array([each.covariance for each in estimates]).diagonal(axis1=1, axis2=2))
        statuses = np.array([each.status for each in estimates])
        last_s, last_position, last_route_m = self._last or (elapsed_s[:1], positions[:1], 0.0)
        route_m = last_route_m + np.linalg.norm(np.diff(positions, axis=0, prepend=last_position), axis=1).cumsum()
        self._parts.append(
            {
                "index": self._count + np.arange(len(estimates)),
                "scans": np.ones(len(estimates), dtype=int),
                "stamp_ns": np.array([each.stamp_ns for each in estimates]),
                "start_s": elapsed_s,
                "end_s": elapsed_s,
                "gap_s": np.diff(elapsed_s, prepend=last_s),
                "position": positions,
                "route_m": route_m,
                "speed": np.linalg.norm(np.array([each.twist for each in estimates])[:, :3], axis=1),
                "sigma_m": sigmas[:, :3],
                "sigma_deg": np.degrees(sigmas[:, 3:]),
                "failure_probability": np.array([each.failure_probability for each in estimates]),
                "gravity_sigma_deg": gravity_sigma_deg,
                "slowest_ms": 1e3 * seconds,
                "total_ms": 1e3 * seconds,
                **{status: (statuses == status).astype(int) for status in get_args(Status)},
            }
        )
        self._last = elapsed_s[-1:], positions[-1:], route_m[-1]
        self._count += len(estimates)
        self._unmerged += len(estimates)
        self._block = []


def _merged(name: str, values: Array, starts: Array) -> Array:
    if name in _PEAKS:
        return np.fmax.reduceat(values, starts)
    return np.add.reduceat(values, starts) if name in _SUMS else values[starts]
