"""Compiling, or loading, every kernel before the first real scan."""

import logging
from typing import get_args

import numpy as np

from mola_lo_py.config import Config, Method
from mola_lo_py.estimation.search import better_pose
from mola_lo_py.geometry import Array
from mola_lo_py.odometry import LidarOdometry
from mola_lo_py.pair import register

_PERIOD_NS = 100_000_000


def warm_up(config: Config | None = None) -> None:
    """Make ready the odometry with this configuration or, given none, every method and `register`."""
    estimation = logging.getLogger("mola_lo_py.estimation")
    level = estimation.level
    estimation.setLevel(logging.ERROR)  # What it would say is about the made-up data.
    try:
        for method in [config.registration.method] if config else get_args(Method):
            settings = Config().update({"registration.method": method, "planar": True})
            settings.imu_gravity_correction.map_origin_capture_timeout = 0.2
            settings.uncertainty = (config or settings).uncertainty
            _drive(LidarOdometry(settings))
            if config is None:
                register(_corridor(), _corridor(), method)
    finally:
        estimation.setLevel(level)


def _drive(odometry: LidarOdometry) -> None:
    """With and without the IMU, in both precisions, over a blind spell and a silence."""
    points = _corridor()
    times = np.linspace(0.0, 0.1, len(points))
    for index in (*range(12), 22):
        for sample in range(10 * index + 1, 10 * index + 11) if index < 10 else ():
            odometry.add_imu(sample * _PERIOD_NS // 10, (0.0, 0.0, 9.8), (0.0, 0.0, 0.0))
        precision = np.float32 if index % 2 else np.float64
        scan = np.full_like(points, np.nan) if index in (5, 6, 7) else points
        odometry.add_scan(index * _PERIOD_NS, scan.astype(precision), times.astype(precision))
        odometry.predicted()
    odometry.registered_scan(0.1)
    odometry.local_map()
    better_pose(points, points, 1.0)  # Only a start outdoors needs it.


def _corridor() -> Array:
    """Long, so that what deals with unobserved directions runs too."""
    directions = np.random.default_rng(0).normal(size=(4000, 3))
    points: Array = directions / np.abs(directions / (300.0, 2.1, 1.1)).max(axis=1, keepdims=True)
    return points
