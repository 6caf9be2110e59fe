"""Lidar odometry for ROS 2, bags and Python."""

from mola_lo_py.config import Config
from mola_lo_py.errors import InputError
from mola_lo_py.estimate import Estimate
from mola_lo_py.odometry import LidarOdometry
from mola_lo_py.registration.pair import Registration, register

__all__ = ["Config", "Estimate", "InputError", "LidarOdometry", "Registration", "register"]
