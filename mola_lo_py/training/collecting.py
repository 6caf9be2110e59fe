"""Running the odometry and `register` where the truth is known. Each function gives the examples of one world."""

import logging
from collections import deque
from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np

from mola_lo_py.config import Config, Method
from mola_lo_py.errors import InputError
from mola_lo_py.files.recordings import open_recording
from mola_lo_py.files.trajectories import read_tum
from mola_lo_py.files.truth import motion_at
from mola_lo_py.geometry import Array
from mola_lo_py.odometry import LidarOdometry
from mola_lo_py.sensors.pipeline import Pipeline
from mola_lo_py.training.examples import Examples, Recorder, joined
from mola_lo_py.training.trials import Trial, trial


def simulated(seed: int, index: int) -> Examples:
    """The default method runs with and without the IMU, and one other method either way."""
    logging.getLogger("mola_lo_py").setLevel(logging.ERROR)  # The mishaps are meant.
    run, default = trial(seed, index), Config().registration.method
    other = [method for method in get_args(Method) if method != default][index % 2]
    setups = (default, True), (default, False), (other, index % 4 < 2)
    return joined([each for method, use_imu in setups for each in _tracked(run, method, use_imu)])


def recorded(source: Path, truth_file: Path, config: Config) -> Examples:
    """With the configuration's method, and its IMU if it has one. The truth is of the frame that `run` reports."""
    trajectory, recorder = read_tum(truth_file), Recorder()

    def truth(stamps_ns: Array) -> tuple[Array, Array]:
        known = trajectory.covers(stamps_ns)
        poses, twists = motion_at(trajectory, np.where(known, stamps_ns, trajectory.stamps_ns[0]))
        return np.where(known[:, None, None], poses, np.nan), twists

    with open_recording(source, config) as recording:
        mounts = recording.mounts
        pipeline = Pipeline(_analytic(config, mounts.T_base_imu is not None), mounts.T_base_lidar, mounts.T_base_imu)
        pipeline.observers.append(lambda _: recorder.add(pipeline.odometry.last_step()))
        deque(recording.play(pipeline), maxlen=0)
        pipeline.flush()
    examples = recorder.examples(config.registration.method, mounts.T_base_lidar, truth)
    if not examples:
        raise InputError(f"{truth_file} covers no two registered scans of {source}; are they on the same clock?")
    return joined(examples)


def _tracked(run: Trial, method: Method, use_imu: bool) -> list[Examples]:
    config = _analytic(Config().update({"registration.method": method, "threads": 1}), use_imu)
    odometry, recorder = LidarOdometry(config, run.simulation.T_base_lidar, run.simulation.T_base_imu), Recorder()
    samples, fed_ns = iter(run.imu if use_imu else ()), 0
    for scan in run.scans:
        while fed_ns < scan.end_ns and (sample := next(samples, None)):
            odometry.add_imu(fed_ns := sample.stamp_ns, sample.acceleration, sample.angular_velocity)
        odometry.add_scan(scan.stamp_ns, scan.points, scan.time_offsets)
        recorder.add(odometry.last_step())
    return recorder.examples(method, run.simulation.T_base_lidar, run.truth)


def _analytic(config: Config, use_imu: bool) -> Config:
    """A model must not depend on the one before it."""
    return replace(config, use_imu=use_imu, uncertainty=replace(config.uncertainty, model="analytic"))
