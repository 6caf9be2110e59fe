"""Sums of sines: smooth, seeded signals that can be evaluated anywhere without keeping a history."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mola_lo_py.geometry import Array


@dataclass(frozen=True)
class Waves:
    amplitudes: Array
    frequencies: Array
    """Radians per unit of the argument."""
    phases: Array

    def __call__(self, x: Array) -> Array:
        values: Array = (self.amplitudes * np.sin(x[..., None] * self.frequencies + self.phases)).sum(axis=-1)
        return values

    def __add__(self, other: "Waves") -> "Waves":
        return Waves(
            np.append(self.amplitudes, other.amplitudes),
            np.append(self.frequencies, other.frequencies),
            np.append(self.phases, other.phases),
        )

    def derivative(self) -> "Waves":
        return Waves(self.amplitudes * self.frequencies, self.frequencies, self.phases + np.pi / 2)


def sines(amplitudes: ArrayLike, frequencies: ArrayLike, phases: ArrayLike) -> Waves:
    return Waves(*np.broadcast_arrays(np.atleast_1d(amplitudes), np.asarray(frequencies), np.asarray(phases)))


def wobble(rng: np.random.Generator, peak: float, shortest: float, longest: float, count: int = 3) -> Waves:
    """A signal that never exceeds `peak`, with periods between `shortest` and `longest`."""
    periods = shortest * (longest / shortest) ** ((np.arange(count) + rng.random(count)) / count)
    return sines(peak / count, 2 * np.pi / periods, rng.uniform(0, 2 * np.pi, count))


class Relief:
    """Heights over the plane: each sine runs in a direction of its own."""

    def __init__(self, rng: np.random.Generator, waves: Waves) -> None:
        bearings = rng.uniform(0, 2 * np.pi, len(waves.phases))
        self._waves = waves
        self._along_x = waves.frequencies * np.cos(bearings)
        self._along_y = waves.frequencies * np.sin(bearings)

    def __call__(self, xy: Array) -> Array:
        angles = xy[..., :1] * self._along_x + xy[..., 1:] * self._along_y + self._waves.phases
        heights: Array = (self._waves.amplitudes * np.sin(angles)).sum(axis=-1)
        return heights

    def on_grid(self, x: Array, y: Array) -> Array:
        """(len(x), len(y)) heights. The sine of a sum separates, which spares a sine at every node."""
        by_x = self._waves.amplitudes * np.exp(1j * (x[:, None] * self._along_x + self._waves.phases))
        by_y = np.exp(1j * y[:, None] * self._along_y)
        return np.ascontiguousarray(np.einsum("ik,jk->ij", by_x, by_y).imag)
