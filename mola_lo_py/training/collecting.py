"""Running the odometry and `register` where the truth is known. Each function gives the examples of one world."""

import logging
from collections import deque
from copy import deepcopy
from pathlib import Path
from typing import get_args

import numpy as np

from mola_lo_py.config import Config, Method
from mola_lo_py.errors import InputError
from mola_lo_py.files.recordings import open_recording
from mola_lo_py.files.trajectories import read_tum
from mola_lo_py.files.truth import motion_at
from mola_lo_py.geometry import Array
from mola_lo_py.sensors.pipeline import Pipeline
from mola_lo_py.training.driving import Trial
from mola_lo_py.training.examples import Examples, Recorder, joined
from mola_lo_py.training.trials import trial

_ANALYTIC = {"uncertainty.model": "analytic"}  # A model must not depend on the one before it.


def simulated(seed: int, index: int) -> Examples:
    """The default method runs with and without the IMU, and one other method either way."""
    logging.getLogger("mola_lo_py").setLevel(logging.ERROR)  # The mishaps are meant.
    run, default = trial(seed, index), Config().registration.method
    other = [method for method in get_args(Method) if method != default][index % 2]
    setups = (run, default), (run.without_imu(), default), (run if index % 4 < 2 else run.without_imu(), other)
    return joined([each for setup in setups for each in _tracked(*setup)])


def recorded(source: Path, truth_file: Path, config: Config) -> Examples:
    """With the configuration's method, and its IMU if it has one. The truth is of the frame that `run` reports."""
    trajectory, recorder = read_tum(truth_file), Recorder()

    def truth(stamps_ns: Array) -> tuple[Array, Array]:
        known = trajectory.covers(stamps_ns)
        poses, twists = motion_at(trajectory, np.where(known, stamps_ns, trajectory.stamps_ns[0]))
        return np.where(known[:, None, None], poses, np.nan), twists

    with open_recording(source, config) as recording:
        mounts = recording.mounts
        used = deepcopy(config).update({**_ANALYTIC, "use_imu": mounts.T_base_imu is not None})
        pipeline = Pipeline(used, mounts.T_base_lidar, mounts.T_base_imu)
        pipeline.observers.append(lambda _: recorder.add(pipeline.odometry.last_step()))
        deque(recording.play(pipeline), maxlen=0)
        pipeline.flush()
    examples = recorder.examples(config.registration.method, mounts.T_base_lidar, truth)
    if not examples:
        raise InputError(f"{truth_file} covers no two registered scans of {source}; are they on the same clock?")
    return joined(examples)


def _tracked(run: Trial, method: Method) -> list[Examples]:
    recorder = Recorder()
    run.drive({**_ANALYTIC, "registration.method": method, "threads": 1}, lambda each: recorder.add(each.last_step()))
    return recorder.examples(method, run.simulation.T_base_lidar, run.truth)
