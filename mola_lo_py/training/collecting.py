"""Running the odometry and `register` where the truth is known. Each function gives the examples of one world."""

import logging
from collections import deque
from contextlib import suppress
from copy import deepcopy
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import get_args

import numpy as np

from mola_lo_py.config import Config, Method
from mola_lo_py.errors import InputError
from mola_lo_py.files.recordings import open_recording
from mola_lo_py.files.trajectories import read_tum
from mola_lo_py.files.truth import motion_at
from mola_lo_py.geometry import Array, lie
from mola_lo_py.pair import register
from mola_lo_py.sensors.pipeline import Pipeline
from mola_lo_py.simulation import Simulation
from mola_lo_py.training.driving import Trial
from mola_lo_py.training.examples import Examples, Recorder, example, joined
from mola_lo_py.training.trials import trial

_PAIR_GAPS, _PAIR_WEIGHT = (1, 3, 9), 3  # Pairs are few beside the odometry's scans, and would be drowned.
_ANALYTIC = {"uncertainty.model": "analytic"}  # A model must not depend on the one before it.


def simulated(seed: int, index: int) -> Examples:
    """The default method runs with and without the IMU, and one other method either way."""
    logging.getLogger("mola_lo_py").setLevel(logging.ERROR)  # The mishaps are meant.
    run, default = trial(seed, index), Config().registration.method
    other = [method for method in get_args(Method) if method != default][index % 2]
    setups = (run, default), (run.without_imu(), default), (run if index % 4 < 2 else run.without_imu(), other)
    return joined([each for setup in setups for each in _tracked(*setup)] + _registered(run))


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


def _registered(run: Trial) -> list[Examples]:
    """Pairs of unskewed scans, near and far apart, from good guesses and bad."""
    simulation = Simulation(replace(run.simulation.scenario, instant_sweep=True))
    rng, examples = simulation.scenario.random("pairs"), []
    first = int(rng.integers(simulation.num_scans - _PAIR_GAPS[-1]))
    target, *sources = (simulation.scan(first + gap) for gap in (0, *_PAIR_GAPS))
    for source, method in product(sources, get_args(Method)):
        T_target, T_source = simulation.T_world_base([target.stamp_ns, source.stamp_ns]) @ simulation.T_base_lidar
        T_true = np.linalg.inv(T_target) @ T_source
        T_guess = T_true @ lie.exp(rng.normal(size=6) * np.repeat((1, 0.1), 3) * 10 ** rng.uniform(-1.7, 0.2))
        downsampling = ["auto", "auto", 0.15, 0.5][rng.integers(4)]
        config = Config().update({**_ANALYTIC, "threads": 1, "registration.pair.downsampling": downsampling})
        with suppress(InputError):  # Too few points.
            found = register(source.points, target.points, method, T_guess, config)
            T_source_centre = lie.exp(np.concatenate((found.centre, np.zeros(3))))
            error = lie.log(lie.inverse(T_true @ T_source_centre) @ found.T_target_source @ T_source_centre)
            examples += [example("pair", method, found.evaluation, error)] * found.evaluation.ok * _PAIR_WEIGHT
    return examples
