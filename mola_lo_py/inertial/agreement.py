"""Whether a gyroscope tells the same story as the lidar."""

import math
from collections import deque

import numpy as np

from mola_lo_py.geometry import Array

_STEPS = 10
_LARGEST_BIAS = 0.05  # rad/s
_NOISE = 0.04  # rad/s of disagreement that proves nothing.
_TELLING_RATE = 0.1  # rad/s. Slower turning would hide wrong axes.


class Agreement:
    """Compares the mean rates of the last few steps between scans."""

    def __init__(self) -> None:
        self._steps: deque[Array] = deque(maxlen=_STEPS)

    def add(self, lidar_rate: Array, gyro_rate: Array) -> None:
        self._steps.append(np.concatenate((lidar_rate, gyro_rate)))

    def clear(self) -> None:
        self._steps.clear()

    def refutes(self, scale: float) -> bool:
        """Whether the gyroscope's rates, times `scale`, are clearly not the lidar's."""
        if len(self._steps) < 3:
            return False
        disagreement, turning = self._compare(scale)
        return disagreement > _NOISE + 0.6 * turning

    def confirms(self, scale: float, at_rest_too: bool = False) -> bool:
        if len(self._steps) < (3 if at_rest_too else _STEPS):
            return False
        disagreement, turning = self._compare(scale)
        return disagreement < _NOISE / 2 + 0.3 * turning and (at_rest_too or turning > _TELLING_RATE)

    def _compare(self, scale: float) -> tuple[float, float]:
        steps = np.array(self._steps)
        differences = scale * steps[:, 3:] - steps[:, :3]
        differences -= differences.mean(axis=0).clip(-_LARGEST_BIAS, _LARGEST_BIAS)
        return _rms(differences), _rms(steps[:, :3])


def _rms(rows: Array) -> float:
    return math.sqrt(np.square(rows).sum() / len(rows))
