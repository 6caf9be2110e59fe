"""Following the lidar through its own map: starting, registering, coasting and starting again."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from mola_lo_py.config import Config
from mola_lo_py.estimate import Status
from mola_lo_py.estimation.aligner import Aligner, Alignment
from mola_lo_py.estimation.imu import Imu
from mola_lo_py.estimation.inertial_motion import InertialMotion
from mola_lo_py.estimation.local_map import LocalMap
from mola_lo_py.estimation.motion import ConstantTwist, MotionModel
from mola_lo_py.estimation.state import State, first_state
from mola_lo_py.estimation.sweep import Sweep
from mola_lo_py.geometry import Array, lie
from mola_lo_py.registration.solver import LEAST_PAIRS, Prior

TiltPrior = Callable[[Array, Array], Prior | None]
"""From the predicted pose and the unobserved axes of rotation."""

_TOP_SPEED = 40.0  # m/s
_LOST_AFTER_S = 2.0
_SURPRISING = 50.0


class Tracker:
    def __init__(self, config: Config, imu: Imu) -> None:
        self.map = LocalMap(config.registration)
        self.state: State | None = None
        self.used_imu = False
        self.blind_axes = np.zeros((3, 0))
        """The axes of rotation that the last registration left unobserved."""
        self.twist_lag_variance = np.zeros(6)
        """Without an IMU the twist is the last step's mean; this is how far that at the stamp may be from it."""
        self._imu = imu
        self._aligner = Aligner(config, self.map)
        self._constant_twist = ConstantTwist()
        self._seed: Sweep | None = None
        self._registered_ns = 0
        self.last = None

    def follow(self, sweep: Sweep, tilt_prior: TiltPrior) -> tuple[State, Status]:
        before = self.state or first_state(sweep.end_ns)
        inertial = self._imu.motion(min(before.stamp_ns, sweep.start_ns), sweep.end_ns)
        self.used_imu = inertial is not None
        motion = inertial or self._constant_twist
        before = self._imu.ready(before, inertial) if inertial else before
        usable = len(sweep.cloud) >= LEAST_PAIRS
        if self.map.is_empty:
            self.state = before if self.state is None else motion.predict(before, sweep.end_ns)
            if usable:
                self._start_map(sweep, motion, self.state)
            return self.state, "ok" if usable else "coasting"
        if self._seed and usable:
            before = self._launch(self._seed, sweep, motion, before)

        predicted = motion.predict(before, sweep.end_ns)
        priors = [prior] if (prior := tilt_prior(predicted.T_map_lidar, self.blind_axes)) else []
        self.last = alignment = self._aligner.align(sweep, motion, predicted, priors) if usable else None
        if inertial and usable:
            alignment = self._second_opinion(alignment, sweep, before, predicted, priors)
        if alignment is None:
            self.state = predicted
            return predicted, "coasting"
        return self._accept(alignment, sweep, before)

    def _start_map(self, sweep: Sweep, motion: MotionModel, state: State) -> None:
        self.map.clear()
        self.map.insert(self._aligner.prepared(sweep, motion, state), state.T_map_lidar, sweep.voxel_size)
        self._seed, self._registered_ns = sweep, sweep.end_ns

    def _launch(self, seed: Sweep, sweep: Sweep, motion: MotionModel, state: State) -> State:
        """Find the speed that the map's first sweep was taken at, and deskew that sweep again.

        Two sweeps at one speed are skewed alike, so the step between them is right even before that.
        """
        dt = (sweep.end_ns - state.stamp_ns) * 1e-9
        predicted = motion.predict(state, sweep.end_ns)
        T_found = self._aligner.search(sweep, motion, predicted, _TOP_SPEED * dt)
        if T_found is not None:
            state = motion.steered(state, predicted, T_found).with_twist_sigmas(1.0, 0.1)
            self._start_map(seed, motion, state)
        self._seed = None
        return state

    def _second_opinion(
        self, alignment: Alignment | None, sweep: Sweep, before: State, predicted: State, priors: list[Prior]
    ) -> Alignment | None:
        """When the IMU's prediction misleads, the lidar alone may do better."""
        if alignment is None or alignment.surprise > _SURPRISING:
            alone = self._aligner.align(
                sweep, self._constant_twist, self._constant_twist.predict(before, sweep.end_ns), priors
            )
            if alone and not (alignment and alignment.solution.fit.residual_m < alone.solution.fit.residual_m):
                alignment, self.used_imu = alone, False
        if alignment:
            self._imu.learn_noise(predicted, alignment.state)
        return alignment

    def _accept(self, alignment: Alignment, sweep: Sweep, before: State) -> tuple[State, Status]:
        state, unobserved = alignment.state, alignment.solution.fit.unobserved
        self._constant_twist.learn(before, state)
        self._imu.judge(before, state)
        self.map.insert(alignment.cloud, state.T_map_lidar, sweep.voxel_size)
        self.state = state.anchored() if unobserved.size else state
        self._registered_ns = sweep.end_ns
        return state, "degenerate" if unobserved.size else "ok"
