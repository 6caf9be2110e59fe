"""Compiling, or loading, the kernels of mapping and localising before the first real scan."""

import logging

import numpy as np

from mola_lo_py.config import Config
from mola_lo_py.geometry import Array
from mola_lo_py.mapping.guess import PoseGuess
from mola_lo_py.mapping.localizer import Localizer
from mola_lo_py.mapping.whole_map import WholeMap
from mola_lo_py.odometry import LidarOdometry
from mola_lo_py.registration.thinning import thin

_SCANS, _PERIOD_NS = 8, 100_000_000


def warm_up(config: Config | None = None) -> None:
    """For this configuration's registration method."""
    settings = Config().update({"registration.method": (config or Config()).registration.method, "use_imu": False})
    directions = np.random.default_rng(0).normal(size=(4000, 3))
    room = directions / np.abs(directions / (3.1, 2.1, 1.1)).max(axis=1, keepdims=True)
    log = logging.getLogger(Localizer.__module__)
    was_disabled, log.disabled = log.disabled, True  # A lock in this room is no news.
    try:
        _drive(room, settings)
    finally:
        log.disabled = was_disabled


def _drive(room: Array, settings: Config) -> None:
    odometry, whole_map = LidarOdometry(settings), WholeMap(settings)
    Localizer(room.astype(np.float32), settings)
    thin(room.astype(np.float32), 1.0, 0.0, 2.0)  # Only a large map needs this.
    localizer = Localizer(room, settings)
    localizer.set_pose(PoseGuess(0.0, 0.0, 0.0, 0.0))
    for index in range(_SCANS):
        estimate = odometry.add_scan(index * _PERIOD_NS, room.astype(np.float32 if index % 2 else np.float64))
        whole_map.add(odometry, localizer.update(odometry, estimate))
    whole_map.snapshot().cloud()
