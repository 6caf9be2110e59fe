"""One short simulated run, as messages, for the tests of the input side."""

import functools

import numpy as np
from bag_builder import ROS2, imu, make, transform
from drivers import COLUMNS, nebula

from mola_lo_py import Config
from mola_lo_py.sensors.pipeline import Pipeline
from mola_lo_py.simulation import Scenario, Simulation


@functools.cache
def _recorded():
    simulation = Simulation(Scenario("warehouse", lidar="spin16", columns=COLUMNS, duration_s=3, imu_rate_hz=100))
    return simulation, list(simulation.measurements())


def entries(form=nebula, seconds=3.0, imu_form=imu, store=ROS2):
    """(topic, time of arrival, message), with the clouds in a driver's `form`."""
    simulation, measurements = _recorded()
    links = [
        transform("base_link", "lidar", simulation.T_base_lidar, store),
        transform("base_link", "imu", simulation.T_base_imu, store),
    ]
    listed = [("/tf_static", simulation.start_ns, make(store, "tf2_msgs/TFMessage", links))]
    for each in measurements:
        if hasattr(each, "points") and each.stamp_ns < simulation.start_ns + seconds * 1e9:
            listed += [("/points", listed[-1][1], message) for message in form(each)]
        elif not hasattr(each, "points") and each.stamp_ns <= simulation.start_ns + seconds * 1e9:
            message = imu_form(each.stamp_ns, each.acceleration, each.angular_velocity, store=store)
            listed.append(("/imu", each.stamp_ns, message))
    return listed


class Played:
    """What the pipeline makes of `entries`."""

    def __init__(self, entries, settings=(), T_lidar_cloud=None):
        simulation, _ = _recorded()
        T_base_cloud = simulation.T_base_lidar if T_lidar_cloud is None else simulation.T_base_lidar @ T_lidar_cloud
        pipeline = Pipeline(Config().update(dict(settings)), T_base_cloud, simulation.T_base_imu, final_frame=True)
        inputs = {"/points": pipeline.add_cloud, "/imu": pipeline.add_imu}
        self.estimates = [each for topic, _, message in entries if topic in inputs for each in inputs[topic](message)]
        self.estimates += pipeline.flush()
        self.tally, self.imu = pipeline.tally, pipeline.odometry.diagnostics()["imu"]
        self.stamps_ns = np.array([estimate.stamp_ns for estimate in self.estimates])
        self.positions = np.array([estimate.pose[:3, 3] for estimate in self.estimates])

    def distance_to(self, other):
        return np.linalg.norm(self.positions - other.positions, axis=1).max()

    def error_m(self):
        """Of the whole motion, against the truth at the poses' own stamps."""
        first, last = _recorded()[0].T_world_base(self.stamps_ns[[0, -1]])
        moved = np.linalg.inv(self.estimates[0].pose) @ self.estimates[-1].pose
        return np.linalg.norm((moved - np.linalg.inv(first) @ last)[:3, 3])
