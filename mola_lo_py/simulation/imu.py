"""What an IMU adds to the true specific force and angular velocity."""

from typing import NamedTuple

import numpy as np

from mola_lo_py.geometry import Array
from mola_lo_py.simulation.scenario import Scenario
from mola_lo_py.simulation.waves import wobble

_WANDER = 0.4
"""The peak of each axis's wander about its mean, as a share of the bias's length."""


class ImuSample(NamedTuple):
    """In SI units and the IMU's own frame, in the order that `LidarOdometry.add_imu` takes."""

    stamp_ns: int
    acceleration: Array
    """(3,) specific force: +g on the upward axis at rest."""
    angular_velocity: Array


class ImuErrors:
    """Six channels: three of the accelerometer, then three of the gyroscope."""

    def __init__(self, scenario: Scenario) -> None:
        rng = scenario.random("imu bias")
        lengths = np.repeat([scenario.accelerometer_bias, scenario.gyroscope_bias], 3)
        directions = rng.standard_normal((2, 3))
        self._start = lengths * (directions / np.linalg.norm(directions, axis=1, keepdims=True)).ravel()
        self._wander = [wobble(rng, _WANDER * length, 40, 2000, count=6) for length in lengths]
        densities = np.repeat([scenario.accelerometer_noise, scenario.gyroscope_noise], 3)
        self._sigmas = densities * np.sqrt(scenario.imu_rate_hz)

    def bias(self, time_s: Array) -> Array:
        biases: Array = self._start + np.column_stack([waves(time_s) - waves(np.zeros(1)) for waves in self._wander])
        return biases

    def draw(self, time_s: Array, rng: np.random.Generator) -> Array:
        errors: Array = self.bias(time_s) + self._sigmas * rng.standard_normal((len(time_s), 6))
        return errors
