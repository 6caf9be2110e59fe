"""Whether a gyroscope tells the same story as the lidar."""

import math

import numpy as np

from mola_lo_py.geometry import Array
from mola_lo_py.jit import kernel

_STEPS = 10
_LARGEST_BIAS = 0.05  # rad/s
_NOISE = 0.04  # rad/s of disagreement that proves nothing.
_TELLING_RATE = 0.1  # rad/s. Slower turning would hide wrong axes.


class Agreement:
    """Compares the mean rates of the last few steps between scans."""

    def __init__(self) -> None:
        self._lidar, self._gyro = np.zeros((2, _STEPS, 3))
        self._count = 0

    def add(self, lidar_rate: Array, gyro_rate: Array) -> None:
        self._lidar[self._count % _STEPS], self._gyro[self._count % _STEPS] = lidar_rate, gyro_rate
        self._count += 1

    def clear(self) -> None:
        self._count = 0

    def refutes(self, scale: float) -> bool:
        """Whether the gyroscope's rates, times `scale`, are clearly not the lidar's."""
        if self._count < 3:
            return False
        disagreement, turning = _compared(self._lidar, self._gyro, min(self._count, _STEPS), scale)
        return disagreement > _NOISE + 0.6 * turning

    def confirms(self, scale: float, at_rest_too: bool = False) -> bool:
        if self._count < (3 if at_rest_too else _STEPS):
            return False
        disagreement, turning = _compared(self._lidar, self._gyro, min(self._count, _STEPS), scale)
        return disagreement < _NOISE / 2 + 0.3 * turning and (at_rest_too or turning > _TELLING_RATE)


@kernel
def _compared(lidar: Array, gyro: Array, count: int, scale: float) -> tuple[float, float]:
    """The RMS of the difference that a bias cannot explain, and of the lidar's rate."""
    disagreement = turning = 0.0
    for axis in range(3):
        bias = 0.0
        for step in range(count):
            bias += (scale * gyro[step, axis] - lidar[step, axis]) / count
        bias = min(max(bias, -_LARGEST_BIAS), _LARGEST_BIAS)
        for step in range(count):
            disagreement += (scale * gyro[step, axis] - lidar[step, axis] - bias) ** 2
            turning += lidar[step, axis] ** 2
    return math.sqrt(disagreement / count), math.sqrt(turning / count)
