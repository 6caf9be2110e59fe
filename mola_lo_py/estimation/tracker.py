"""Following the lidar through its own map: starting, registering, coasting and starting again."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from mola_lo_py.config import Config
from mola_lo_py.estimate import Status
from mola_lo_py.estimation.aligner import Aligner, Alignment
from mola_lo_py.estimation.imu import Imu
from mola_lo_py.estimation.local_map import LocalMap
from mola_lo_py.estimation.motion import ConstantTwist, MotionModel
from mola_lo_py.estimation.state import State, first_state
from mola_lo_py.estimation.sweep import Sweep
from mola_lo_py.geometry import Array
from mola_lo_py.registration.fit import LEAST_PAIRS
from mola_lo_py.registration.solver import Prior

TiltPrior = Callable[[Array], Prior | None]
"""From the predicted T_map_lidar."""

_TOP_SPEED = 40.0  # m/s
_LOST_AFTER_NS = 3 * 10**9
_SURPRISING = 50.0  # A squared Mahalanobis distance over twelve unknowns.


@dataclass(frozen=True)
class Step:
    """What became of one sweep."""

    state: State
    status: Status
    used_imu: bool
    alignment: Alignment | None = None
    twist_lag_variance: Array = field(default_factory=lambda: np.zeros(6))
    """Without an IMU the twist is the last step's mean; this is how far that at the stamp may be from it."""


class Tracker:
    def __init__(self, config: Config, imu: Imu) -> None:
        self.map = LocalMap(config.registration)
        self._imu = imu
        self._aligner = Aligner(config, self.map)
        self._constant_twist = ConstantTwist()
        self._state: State | None = None
        self._seed: Sweep | None = None
        """The map's only sweep, until the next one tells at what speed it was taken."""
        self._registered_ns = 0
        self.motion: MotionModel = self._constant_twist
        """The one that the last sweep was deskewed with."""

    def follow(self, sweep: Sweep, tilt_prior: TiltPrior) -> Step:
        if self._state is None:
            self._state, self._registered_ns = first_state(sweep.end_ns), sweep.end_ns
        before, usable = self._state, len(sweep.cloud) >= LEAST_PAIRS
        is_lost = sweep.end_ns - self._registered_ns > _LOST_AFTER_NS
        inertial = self._imu.motion(min(before.stamp_ns, (self._seed or sweep).start_ns), sweep.end_ns)
        if inertial and not is_lost:
            before = self._imu.ready(before, inertial)
            motion: MotionModel = inertial
        else:
            motion = self._constant_twist
        self.motion = motion
        if self._seed and usable and not is_lost:
            before = self._launch(self._seed, sweep, motion, before)

        predicted = motion.predict(before, sweep.end_ns) if sweep.end_ns > before.stamp_ns else before
        if usable and not self.map.is_empty and (step := self._register(sweep, motion, before, predicted, tilt_prior)):
            return step
        if usable and (self.map.is_empty or is_lost):
            return self._start_map(sweep, motion, predicted)
        if is_lost:
            self._state, self._seed = predicted.slowed(), None
        elif not self._seed:
            self._state = predicted
        return Step(predicted, "lost" if is_lost else "coasting", motion is inertial)

    def _start_map(self, sweep: Sweep, motion: MotionModel, state: State) -> Step:
        was_lost = not self.map.is_empty
        if was_lost:
            self._imu.restart()
        self._state, self._seed, self._registered_ns = state.at_map_start(), sweep, sweep.end_ns
        self._map_only(sweep, motion, self._state)
        return Step(
            state if was_lost else self._state, "lost" if was_lost else "ok", motion is not self._constant_twist
        )

    def _map_only(self, sweep: Sweep, motion: MotionModel, state: State) -> None:
        self.map.clear()
        self.map.insert(self._aligner.prepared(sweep, motion, state), state.T_map_lidar, sweep.voxel_size)

    def _launch(self, seed: Sweep, sweep: Sweep, motion: MotionModel, state: State) -> State:
        """Find the speed that the map's first sweep was taken at, and deskew that sweep again.

        Two sweeps at one speed are skewed alike, so the step between them is right even before that.
        """
        self._seed = None
        predicted = motion.predict(state, sweep.end_ns)
        cloud = self._aligner.prepared(sweep, motion, predicted)
        T_found = self._aligner.search(cloud, predicted.T_map_lidar, _TOP_SPEED * (sweep.end_ns - seed.end_ns) * 1e-9)
        if T_found is not None:
            state = motion.steered(state, predicted, T_found).with_twist_sigmas(1.0, 0.1)
            self._map_only(seed, motion, state)
        return state

    def _register(
        self, sweep: Sweep, motion: MotionModel, before: State, predicted: State, tilt_prior: TiltPrior
    ) -> Step | None:
        priors = [prior] if (prior := tilt_prior(predicted.T_map_lidar)) else []
        alignment, used_imu = self._aligner.align(sweep, motion, predicted, priors), motion is not self._constant_twist
        if used_imu and (alignment is None or alignment.surprise > _SURPRISING):
            # The IMU may have misled the registration, so the lidar alone gets a try.
            unaided = self._constant_twist.predict(before, sweep.end_ns)
            alone = self._aligner.align(sweep, self._constant_twist, unaided, priors)
            if alone and not (alignment and alignment.fit.residual_m < alone.fit.residual_m):
                alignment, used_imu, self.motion = alone, False, self._constant_twist
        if alignment is None:
            return None
        if motion is not self._constant_twist:
            self._imu.learn_noise(predicted, alignment)
        return self._accept(alignment, sweep, before, used_imu)

    def _accept(self, alignment: Alignment, sweep: Sweep, before: State, used_imu: bool) -> Step:
        state = alignment.state
        self._constant_twist.learn(before, state)
        if before.stamp_ns == self._registered_ns:
            self._imu.judge(before, state)
        self.map.insert(alignment.cloud, state.T_map_lidar, sweep.voxel_size)
        self._state = state.after_travel(state.T_map_lidar[:3, 3] - before.T_map_lidar[:3, 3])
        self._registered_ns = sweep.end_ns
        step = Step(state, "ok", used_imu, alignment)
        if alignment.fit.unobserved.size:
            self._state, step = self._state.anchored(attitude_too=not used_imu), replace(step, status="degenerate")
        return step if used_imu else replace(step, twist_lag_variance=self._constant_twist.lag_variance)
