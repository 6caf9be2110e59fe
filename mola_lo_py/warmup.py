"""Compiling, or loading, every kernel before the first real scan."""

from typing import get_args

import numpy as np

from mola_lo_py.config import Config, Method
from mola_lo_py.geometry import Array
from mola_lo_py.odometry import LidarOdometry
from mola_lo_py.registration.pair import register

_PERIOD_NS = 100_000_000


def warm_up(config: Config | None = None) -> None:
    """Make ready the odometry with this configuration or, given none, every method and `register`."""
    room = _room()
    for method in [config.registration.method] if config else get_args(Method):
        settings = Config().update({"registration.method": method, "use_imu": config.use_imu if config else True})
        _drive(LidarOdometry(settings), room)
        if config is None:
            register(room, room, method)


def _drive(odometry: LidarOdometry, room: Array) -> None:
    times = np.linspace(0.0, 0.1, len(room))
    for index, dtype in enumerate((np.float32, np.float64, np.float32)):
        for sample in range(10):
            odometry.add_imu(index * _PERIOD_NS + (sample + 1) * _PERIOD_NS // 10, (0.0, 0.0, 9.8), (0.0, 0.0, 0.0))
        odometry.add_scan(index * _PERIOD_NS, room.astype(dtype), times)
    odometry.local_map()


def _room() -> Array:
    """A long box, so that the search for unobserved directions runs too."""
    directions = np.random.default_rng(0).normal(size=(4000, 3))
    points: Array = directions / np.abs(directions / (300.0, 2.1, 1.1)).max(axis=1, keepdims=True)
    return points
