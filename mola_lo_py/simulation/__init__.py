"""A seeded, ray-traced lidar and IMU simulator with exact truth. It shares no mathematics with the estimator."""

from mola_lo_py.simulation.imu import ImuSample
from mola_lo_py.simulation.lidar import Scan
from mola_lo_py.simulation.scenario import Scenario
from mola_lo_py.simulation.simulation import START_NS, Simulation

__all__ = ["START_NS", "ImuSample", "Scan", "Scenario", "Simulation"]
