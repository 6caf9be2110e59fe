"""Lidar odometry for ROS 2, bags and Python."""

from mola_lo_py.config import Config
from mola_lo_py.errors import InputError
from mola_lo_py.estimate import Estimate
from mola_lo_py.odometry import LidarOdometry
from mola_lo_py.pair import Registration, register
from mola_lo_py.uncertainty.learned import LearnedCovariance

__all__ = ["Config", "Estimate", "InputError", "LearnedCovariance", "LidarOdometry", "Registration", "register"]
