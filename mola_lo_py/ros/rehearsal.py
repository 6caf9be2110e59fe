"""All that the node compiles, done before it says that it is ready."""

from dataclasses import replace

import numpy as np

from mola_lo_py import mapping
from mola_lo_py.config import Config
from mola_lo_py.odometry import LidarOdometry
from mola_lo_py.ros.messages import transform_message
from mola_lo_py.sensors.mounts import pose_of
from mola_lo_py.warmup import warm_up

_SAMPLES, _SAMPLES_A_SCAN, _SAMPLE_NS = 60, 10, 10**7


def rehearse(config: Config) -> None:
    for use_imu in (True, False):  # An IMU may be absent, or fall silent.
        warm_up(replace(config, use_imu=use_imu))
    odometry = LidarOdometry(Config().update({"registration.method": config.registration.method}))
    _stand_still(odometry)
    pose_of(transform_message(0, "", "", np.eye(4)))
    if config.map or config.mapping.file:
        mapping.warm_up(config)
        odometry.registered_scan(config.mapping.voxel_size)  # Of float32 points, which that leaves out.


def _stand_still(odometry: LidarOdometry) -> None:
    """For long enough that the gyroscope is compared with the lidar."""
    cube = np.random.default_rng(0).normal(size=(2000, 3))
    cube *= 2.1 / np.abs(cube).max(axis=1, keepdims=True)
    for index in range(1, _SAMPLES + 1):
        odometry.add_imu(index * _SAMPLE_NS, (0.0, 0.0, 9.8), (0.0, 0.0, 0.0))
        if index % _SAMPLES_A_SCAN == 0:
            odometry.add_scan(index * _SAMPLE_NS, cube.astype(np.float32))
