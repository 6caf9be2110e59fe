"""The IMU samples that bear on one scan, and how good they are."""

import math
from typing import NamedTuple

import numpy as np

from mola_lo_py.geometry import Array
from mola_lo_py.geometry.vectors import add_scaled, dot, vector_at
from mola_lo_py.inertial.integration import FORCE, RATE
from mola_lo_py.inertial.readings import Readings
from mola_lo_py.jit import kernel


class Channel(NamedTuple):
    """The accelerometer or the gyroscope."""

    noise: float
    """Of one reading on one axis, by how far readings stray from the line between their neighbours."""
    spread: float
    """The diagonal of the box that holds the readings."""
    mean_size: float


class Window:
    def __init__(self, readings: Readings, start_ns: int, end_ns: int) -> None:
        times, samples = readings.between(start_ns, end_ns, margin=3)
        has_rates = np.isfinite(samples[:, RATE])
        self.end_ns, self.times, self.samples = end_ns, times[has_rates], samples[has_rates]
        self.longest_hold_s = _longest_hold(self.times, (start_ns - end_ns) * 1e-9)
        """The farthest that any instant is from a sample."""
        self.force, self.rate = _channel(self.samples, FORCE), _channel(self.samples, RATE)

    @property
    def period_s(self) -> float:
        return float(self.times[-1] - self.times[0]) / max(len(self.times) - 1, 1)


@kernel
def _longest_hold(times: Array, start: float) -> float:
    """Between `start` and 0. The farthest instant is one of these two, or midway between two samples."""
    longest, to_start, to_end = 0.0, math.inf, math.inf
    for i in range(len(times)):
        to_start, to_end = min(to_start, abs(times[i] - start)), min(to_end, abs(times[i]))
        if i > 0 and start < (times[i - 1] + times[i]) / 2 < 0.0:
            longest = max(longest, (times[i] - times[i - 1]) / 2)
    return max(longest, to_start, to_end)


@kernel
def _channel(samples: Array, column: int) -> Channel:
    bends = sizes = spread = 0.0
    for i in range(len(samples)):
        reading = vector_at(samples, i, column)
        sizes += math.sqrt(dot(reading, reading))
        if 0 < i < len(samples) - 1:
            neighbours = add_scaled(vector_at(samples, i - 1, column), 1.0, vector_at(samples, i + 1, column))
            bend = add_scaled(neighbours, -2.0, reading)
            bends += dot(bend, bend)
    for axis in range(column, column + 3):
        low, high = math.inf, -math.inf
        for i in range(len(samples)):
            low, high = min(low, samples[i, axis]), max(high, samples[i, axis])
        spread += (high - low) ** 2
    return Channel(math.sqrt(bends / (3 * 6 * max(len(samples) - 2, 1))), math.sqrt(spread), sizes / len(samples))
