"""Recent IMU samples, on the lidar's clock and in its axes."""

import math

import numpy as np
from numpy.typing import ArrayLike

from mola_lo_py.config import ImuConfig
from mola_lo_py.errors import InputError
from mola_lo_py.geometry import Array
from mola_lo_py.inertial import STANDARD_GRAVITY

DEGREE = math.pi / 180
TIME_JUMP_NS = 10**9
"""A clock that goes back by more has jumped; a smaller step back is a sample out of order."""
_NEAR_NS = 500_000_000
_CAPACITY = 16_384
_LARGEST_READING = 1e4
_NO_RATES = (math.nan,) * 3


class Readings:
    """Samples are kept in the IMU's own units, so that a corrected unit applies to the past too."""

    def __init__(self, config: ImuConfig) -> None:
        self._config = config
        self.T_lidar_imu = np.eye(4)
        self._offset_ns = round(config.time_offset * 1e9)
        self._stamps_ns, self._values = np.empty(2 * _CAPACITY, np.int64), np.empty((2 * _CAPACITY, 6))
        self._count = 0
        self._mean_force, self._forces_seen = 0.0, 0
        self.newest_ns: int | None = None
        self.rate_scale = DEGREE if config.angular_velocity_unit == "deg/s" else 1.0

    def add(self, stamp_ns: int, acceleration: ArrayLike, angular_velocity: ArrayLike | None) -> None:
        """Unusable samples are dropped. One whose rates are missing or not finite still counts as an acceleration."""
        force = _three("acceleration", acceleration)
        rate = _NO_RATES if angular_velocity is None else _three("angular_velocity", angular_velocity)
        stamp_ns += self._offset_ns
        strength, speed = math.hypot(*force), math.hypot(*rate)
        if not strength < _LARGEST_READING or abs(stamp_ns) >= 2**63:
            return
        if self.newest_ns is not None and stamp_ns <= self.newest_ns:
            if stamp_ns > self.newest_ns - TIME_JUMP_NS:
                return
            self._count = 0
        if self._count == len(self._values):
            self._count = _CAPACITY
            self._stamps_ns[:_CAPACITY], self._values[:_CAPACITY] = (
                self._stamps_ns[_CAPACITY:],
                self._values[_CAPACITY:],
            )
        self._stamps_ns[self._count] = self.newest_ns = stamp_ns
        self._values[self._count] = (*force, *(rate if speed < _LARGEST_READING else _NO_RATES))
        self._count += 1
        self._forces_seen += 1
        self._mean_force += (min(strength, 2 * STANDARD_GRAVITY) - self._mean_force) / self._forces_seen

    @property
    def force_scale(self) -> float:
        unit = self._config.acceleration_unit
        return (
            STANDARD_GRAVITY
            if unit == "g" or (unit == "auto" and 0.0 < self._mean_force < math.sqrt(STANDARD_GRAVITY))
            else 1.0
        )

    def has_sample_near(self, stamp_ns: int) -> bool:
        first, last = self._stamps_ns[: self._count].searchsorted((stamp_ns - _NEAR_NS, stamp_ns + _NEAR_NS))
        return bool(last > first)

    def between(self, start_ns: int, end_ns: int, margin: int = 0) -> tuple[Array, Array]:
        """Seconds from `end_ns`, and (N, 6) specific force and rate in SI units, with `margin` samples either side."""
        stamps_ns = self._stamps_ns[: self._count]
        first, last = stamps_ns.searchsorted((start_ns, end_ns + 1))
        rows = slice(max(first - margin, 0), min(last + margin, self._count))
        to_lidar = self.T_lidar_imu[:3, :3].T
        values = np.empty((rows.stop - rows.start, 6))
        values[:, :3] = self._values[rows, :3] @ (self.force_scale * to_lidar)
        values[:, 3:] = self._values[rows, 3:] @ (self.rate_scale * to_lidar)
        return (stamps_ns[rows] - end_ns) * 1e-9, values


def _three(name: str, value: ArrayLike) -> tuple[float, ...]:
    try:
        x, y, z = np.asarray(value, dtype=float).tolist()
        return float(x), float(y), float(z)
    except (TypeError, ValueError):
        raise InputError(f"{name} must be three numbers, not {value!r}") from None
