"""Lidar odometry for ROS 2, bags and Python."""

from mola_lo_py.config import Config
from mola_lo_py.errors import InputError
from mola_lo_py.estimate import Estimate

__all__ = ["Config", "Estimate", "InputError"]
