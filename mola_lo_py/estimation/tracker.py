"""Following the lidar through its own map: starting, registering, coasting and starting again."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from mola_lo_py.config import Config
from mola_lo_py.estimate import Status
from mola_lo_py.estimation.aligner import Aligner, Alignment
from mola_lo_py.estimation.imu import Imu
from mola_lo_py.estimation.local_map import LocalMap
from mola_lo_py.estimation.motion import ConstantTwist, MotionModel
from mola_lo_py.estimation.rating import Rater, Rating, filters_own
from mola_lo_py.estimation.speed_check import CHECK_NS, SpeedCheck
from mola_lo_py.estimation.state import ATTITUDE, POSE, POSITION, TWIST, State, first_state
from mola_lo_py.estimation.sweep import Sweep
from mola_lo_py.geometry import Array, lie
from mola_lo_py.registration.fit import LEAST_PAIRS
from mola_lo_py.registration.solver import Prior
from mola_lo_py.threads import Threads
from mola_lo_py.uncertainty import FAILURE_M, FAILURE_RAD

TiltPrior = Callable[[Array], Prior | None]
"""From the predicted T_map_lidar."""

_TOP_SPEED = 40.0  # m/s
_CHECKED_TWIST = 0.15, 0.1  # m/s and rad/s
_LOST_AFTER_NS = 3 * 10**9
_BRIEF_NS, _SILENCE_NS = 250_000_000, 750_000_000
_SURPRISING = 50.0  # A squared Mahalanobis distance over twelve unknowns.
_BOLD_TURN_RAD = 0.015
_CLEAR_LEAD = 1.1  # Two guesses that end at one pose differ by less.
_AS_USUAL, _HARDLY = 0.75, 0.2  # Shares of the last scan's snugness.
_LIKELY_FAILED, _YOUNG_MAP_SCANS = 0.8, 4
_MOST_FAILURES = 10  # In a row. Then the map is given up.
_ONE_FAILURE = np.diag(np.repeat((FAILURE_M, FAILURE_RAD), 3) ** 2)


@dataclass(frozen=True)
class Step:
    """What became of one sweep."""

    state: State
    status: Status
    rating: Rating
    alignment: Alignment | None = None
    ends_coasting: bool = False
    """Whether the poses before it were predictions for more than a moment."""

    @property
    def is_tracking(self) -> bool:
        return self.status in ("ok", "degenerate")

    def carried_to(self, predicted: State) -> "Step":
        """Its rating still holds, and the prediction adds its own growth."""
        growth = (predicted.covariance.diagonal() - self.state.covariance.diagonal()).clip(0.0)
        pose, twist = (
            self.rating.covariance + np.diag(growth[POSE]),
            self.rating.twist_covariance + np.diag(growth[TWIST]),
        )
        return Step(predicted, self.status, Rating(pose, twist, self.rating.failure_probability))


class Tracker:
    def __init__(self, config: Config, imu: Imu) -> None:
        threads = Threads(config.threads)
        self.map = LocalMap(config.registration, threads)
        self._imu = imu
        self._aligner = Aligner(config, self.map, threads)
        self._rater = Rater(config, self.map)
        self._constant_twist = ConstantTwist()
        self._speed_check = SpeedCheck()
        self._state: State | None = None
        self._seed: Sweep | None = None
        """The map's only sweep, until the next one tells at what speed it was taken."""
        self._registered_ns = 0
        self._failures = 0
        self._snugness = 0.0
        self._uses_imu = False

    def follow(self, sweep: Sweep, tilt_prior: TiltPrior) -> Step:
        if self._state is None:
            self._state, self._registered_ns = first_state(sweep.end_ns), sweep.end_ns
        before, usable = self._state, len(sweep.cloud) >= LEAST_PAIRS
        is_lost = sweep.end_ns - self._registered_ns > _LOST_AFTER_NS or self._failures >= _MOST_FAILURES
        # After a silence the map is worth a try. After a long guess it is not: odom could not jump back to it.
        map_is_stale = before.stamp_ns - self._registered_ns > _LOST_AFTER_NS or self._failures >= _MOST_FAILURES
        motion: MotionModel = self._constant_twist
        if inertial := self._imu.motion(min(before.stamp_ns, (self._seed or sweep).start_ns), sweep.end_ns):
            before, motion = self._imu.ready(before, inertial), inertial
        self._uses_imu = inertial is not None
        if self._seed and usable and not is_lost:
            before = self._launch(self._seed, sweep, motion, before)

        predicted = motion.predict(before, sweep.end_ns) if sweep.end_ns > before.stamp_ns else before
        if usable and not (self.map.is_empty or map_is_stale):
            priors = [prior] if (prior := tilt_prior(predicted.T_map_lidar)) else []
            if found := self._register(sweep, motion, before, predicted, priors):
                if (missing := self._speed_check.missing_velocity(found)) is not None:
                    return self._start_map_at_speed(sweep, found, missing)
                return self._accept(found, sweep, before, bool(priors))
            is_lost |= self._was_silent(sweep)  # Guessing on would only lead farther astray.
        if usable and (self.map.is_empty or is_lost):
            return self._start_map(sweep, motion, predicted)
        if is_lost:
            self._state, self._seed = predicted.adrift(), None
        elif not self._seed:
            self._state = predicted
        return Step(predicted, "lost" if is_lost else "coasting", filters_own(predicted))

    def _start_map(self, sweep: Sweep, motion: MotionModel, state: State) -> Step:
        was_lost = not self.map.is_empty
        if was_lost:
            self._imu.restart()
        self._state, self._seed, self._registered_ns, self._failures = state.at_map_start(), sweep, sweep.end_ns, 0
        self._speed_check = SpeedCheck()
        self._map_only(sweep, motion, self._state)
        return Step(state, "lost", filters_own(state)) if was_lost else Step(state, "ok", filters_own(self._state))

    def _start_map_at_speed(self, sweep: Sweep, found: Alignment, missing_velocity: Array) -> Step:
        """The map so far is smeared by the wrong speed. The distance missed stays missed, since odom does not jump."""
        missing = np.append(missing_velocity, np.zeros(3))
        state = replace(found.state, twist=found.state.twist + missing)
        self._state = state.at_map_start().with_twist_sigmas(*_CHECKED_TWIST)
        self._registered_ns, self._failures = sweep.end_ns, 0
        self._map_only(sweep, found.motion, self._state)
        covariance = state.covariance[POSE, POSE] + np.outer(missing, missing) * (CHECK_NS * 1e-9) ** 2
        return Step(self._state, "lost", Rating(covariance, self._state.covariance[TWIST, TWIST].copy(), 1.0))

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
        self, sweep: Sweep, motion: MotionModel, before: State, predicted: State, priors: list[Prior]
    ) -> Alignment | None:
        best = self._aligner.align(sweep, motion, predicted, priors)
        if not self._uses_imu:
            return self._after_silence(best, sweep, before, priors) if self._was_silent(sweep) else best
        turn = lie.log_rotation(lie.inverse(before.T_map_lidar) @ predicted.T_map_lidar)
        is_bold = not self._imu.is_proven and math.hypot(*turn) > _BOLD_TURN_RAD
        if best is None or best.surprise > _SURPRISING or is_bold:  # The IMU may have misled the registration.
            best = self._or_snugger(best, sweep, self._constant_twist.predict(before, sweep.end_ns), priors)
        if best:
            self._imu.learn_noise(predicted, best)
        return best

    def _was_silent(self, sweep: Sweep) -> bool:
        return sweep.end_ns - self._registered_ns > _SILENCE_NS

    def _after_silence(
        self, best: Alignment | None, sweep: Sweep, before: State, priors: list[Prior]
    ) -> Alignment | None:
        """The platform may have turned meanwhile, or it is the clock that jumped. The usual snugness tells."""
        unmoved = self._or_snugger(best, sweep, self._constant_twist.one_step_on(before, sweep.end_ns), priors)
        if unmoved and unmoved.snugness > _AS_USUAL * self._snugness:
            return unmoved
        for guess in self._constant_twist.turning_otherwise(before, sweep.end_ns):
            best = self._or_snugger(best, sweep, guess, priors)
        return best if best and best.snugness > _HARDLY * self._snugness else None

    def _or_snugger(self, best: Alignment | None, sweep: Sweep, guess: State, priors: list[Prior]) -> Alignment | None:
        other = self._aligner.align(sweep, self._constant_twist, guess, priors)
        return other if other and (best is None or other.snugness > _CLEAR_LEAD * best.snugness) else best

    def _accept(self, found: Alignment, sweep: Sweep, before: State, has_tilt_prior: bool) -> Step:
        state, coasted_ns = found.state, before.stamp_ns - self._registered_ns
        self._uses_imu = found.motion is not self._constant_twist
        self._constant_twist.learn(before, state)
        if coasted_ns == 0:
            self._imu.judge(before, state)
        twist_covariance = state.covariance[TWIST, TWIST] + found.motion.lag_covariance
        rating = self._rater.rate(found, sweep, (sweep.end_ns - self._registered_ns) * 1e-9, twist_covariance)
        self._state = state.after_travel(state.T_map_lidar[:3, 3] - before.T_map_lidar[:3, 3])
        self._registered_ns, self._snugness = sweep.end_ns, found.snugness

        status: Status = "ok"
        if found.is_degenerate:
            # Steps along the unobserved directions may be wrong, yet the map has to grow for the sake of the others.
            (shifts, turns), status = found.blind, "degenerate"
            if len(shifts):
                blind_map = shifts[:, :3] @ state.T_map_lidar[:3, :3].T
                self._state = replace(self._state.anchored(shifts, POSITION), blind_map=blind_map)
            if len(turns) and not (self._uses_imu or has_tilt_prior):  # Gravity can correct only an error that is kept.
                self._state = self._state.anchored(turns, ATTITUDE)
        elif self._rater.can_tell_failure and rating.failure_probability > _LIKELY_FAILED:
            status = "lost"
        self._failures = self._failures + 1 if status == "lost" else 0
        if self._failures:
            rating = replace(rating, covariance=rating.covariance + self._failures**2 * _ONE_FAILURE)
        # A young map is too thin to be worth protecting, and left so it would fail the next scan too.
        if status != "lost" or self.map.scans < _YOUNG_MAP_SCANS:
            self.map.insert(found.cloud, state.T_map_lidar, sweep.voxel_size)
        return Step(state, status, rating, found, coasted_ns > _BRIEF_NS)
