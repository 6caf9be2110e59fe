"""Following the odometry through a map made earlier: search, lock on, keep checking, let go, search again."""

import logging
import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike

from mola_lo_py.config import Config
from mola_lo_py.estimate import Estimate
from mola_lo_py.geometry import lie
from mola_lo_py.mapping.belief import Belief
from mola_lo_py.mapping.fix import Fix, FixState
from mola_lo_py.mapping.guess import PoseGuess
from mola_lo_py.mapping.phases import Holding, Searching, Tools
from mola_lo_py.mapping.placement import Placement, placement_of
from mola_lo_py.mapping.prior_map import PriorMap
from mola_lo_py.odometry import LidarOdometry
from mola_lo_py.registration.solver import Solver
from mola_lo_py.threads import Threads

log = logging.getLogger(__name__)

_GUESS_SIGMAS = 1.5, math.radians(15.0)
_NO_GUESS_SIGMAS = 1000.0, math.pi
_EXACT = np.zeros((6, 6))


class Localizer:
    """Give it the map's (N, 3) points and a guess, and call `update` after each scan. It never changes the odometry."""

    def __init__(self, points: ArrayLike, config: Config | None = None) -> None:
        config = config or Config()
        registration, threads = config.registration, Threads(config.threads)
        solver = Solver(
            registration.max_iterations, tolerance=0.005, keep_pairs_within=0.05, inflation=10.0, threads=threads
        )
        self._tools = Tools(PriorMap(points, registration, threads), registration, solver)
        self._planar = config.planar
        self._phase: Searching | Holding | None = None
        self._guess: PoseGuess | None = None
        """Kept until `odom` has settled, and so told where up was at `_guessed_at`."""
        self._guessed_at: Placement | None = None
        self._first_guess: PoseGuess | None = None
        self._before: tuple[Placement, Estimate] | None = None
        self._degenerate_steps = 0
        if config.localization.initial_pose:
            self.set_pose(PoseGuess.parse(config.localization.initial_pose))

    def set_pose(self, guess: PoseGuess) -> None:
        """Forget any lock, and search around this guess of the next scan's pose."""
        if guess.z is None:
            guess = replace(guess, z=self._height_at(guess))
        self._guess, self._guessed_at, self._phase = guess, None, None
        self._first_guess = self._first_guess or guess
        self._tools.map.approach(np.array((guess.x, guess.y, guess.z), dtype=float), all_at_once=True)

    def update(self, odometry: LidarOdometry, estimate: Estimate) -> Fix:
        """`estimate` is what `odometry.add_scan` has just returned."""
        placement = placement_of(odometry) or (self._before[0] if self._before else None)
        if placement is None:
            raise ValueError("the odometry has had no scan yet")
        if self._before and placement.frame is not self._before[0].frame:
            self._follow_reset(placement, went_back=estimate.stamp_ns < self._before[1].stamp_ns)
        elif self._before and self._phase:
            self._follow_odometry(self._phase, self._before, placement, estimate)
        self._before = placement, estimate
        if self._guess:
            self._place_guess(self._guess, placement)
        if self._phase:
            self._enter(self._phase.see(odometry, placement, estimate.stamp_ns))
        return self._fix(placement, estimate)

    def _follow_odometry(
        self, phase: Searching | Holding, before: tuple[Placement, Estimate], placement: Placement, estimate: Estimate
    ) -> None:
        to_base = lie.both_rotated(lie.inverse(placement.T_odom_local @ placement.T_local_base))
        # Along an unobserved axis all steps share one error of speed, so n of them have n^2 times the variance of one.
        self._degenerate_steps = (self._degenerate_steps + 1) * (estimate.status == "degenerate")
        step_covariance = (2 * self._degenerate_steps + 1) * (before[1].covariance + estimate.covariance)
        phase.move(placement.T_local_base, lie.carried(to_base, step_covariance))
        if isinstance(phase, Searching) and before[0].is_settled:  # With no map to keep it level, levelling does.
            levelling = lie.inverse(before[0].T_odom_local) @ placement.T_odom_local
            # Levelling turns about the base. A shift is odom keeping an error, so as not to jump.
            if math.dist((levelling @ placement.T_local_base)[:3, 3], placement.T_local_base[:3, 3]) < 1e-3:
                T_map_local = lie.orthonormalized(phase.belief.T_map_local @ levelling)
                phase.belief = replace(phase.belief, T_map_local=T_map_local)

    def _follow_reset(self, placement: Placement, went_back: bool) -> None:
        """A recording that starts over starts where it did before. After any other reset the base is where it was."""
        if self._phase and went_back and self._first_guess:
            self.set_pose(self._first_guess)
        elif self._phase:
            belief = self._phase.belief
            belief = Belief(
                belief.T_map_base @ lie.inverse(placement.T_local_base), placement.T_local_base, belief.covariance
            )
            self._phase = Searching(self._tools, belief.widened(*_GUESS_SIGMAS), "the odometry was reset")
            self._guess = None

    def _place_guess(self, guess: PoseGuess, placement: Placement) -> None:
        then = self._guessed_at = self._guessed_at or placement
        T_map_base = np.eye(4)
        T_map_base[:3, :3] = guess.rotation(replace(then, T_odom_local=placement.T_odom_local).up_base)
        T_map_base[:3, 3] = guess.x, guess.y, guess.z
        T_map_local = T_map_base @ lie.inverse(then.T_local_base)
        if self._phase is None:
            belief = Belief(T_map_local, then.T_local_base, _EXACT).widened(*_GUESS_SIGMAS)
            self._phase = Searching(self._tools, belief, "the search has not finished")
        elif placement.is_settled and isinstance(self._phase, Searching):
            self._phase.aim_at(T_map_local)
        if placement.is_settled:
            self._guess = None

    def _enter(self, phase: Searching | Holding) -> None:
        if phase is not self._phase and isinstance(phase, Holding):
            log.info("Localised in the map, at x %.2f, y %.2f, z %.2f.", *phase.belief.T_map_base[:3, 3])
            self._guess = None
        elif phase is not self._phase and isinstance(phase, Searching):
            log.warning("No longer localised: %s. Going on by odometry.", phase.reason)
        self._phase = phase

    def _height_at(self, guess: PoseGuess) -> float:
        """The present height if it is localised and the map has a floor there, or else that of the lowest floor."""
        heights = self._tools.map.points_near(np.array((guess.x, guess.y, 0.0)), 5.0, 20_000, axes=2)[:, 2]
        last = float(self._phase.belief.T_map_base[2, 3]) if isinstance(self._phase, Holding) else math.inf
        if np.count_nonzero((last - 2.5 < heights) & (heights < last + 0.5)) > 0.1 * len(heights):
            return last
        return float(np.quantile(heights, 0.05)) + 1.0 if len(heights) else 0.0

    def _fix(self, placement: Placement, estimate: Estimate) -> Fix:
        state: FixState = "searching"
        phase, reason, agreement = self._phase, "no initial pose has been given", 0.0
        if isinstance(phase, Holding):
            state, reason, agreement = "localized", "", phase.agreement
        elif phase:
            state, reason = "odometry" if phase.was_localized else "searching", phase.reason
        belief = (
            phase.belief
            if phase
            else Belief(placement.T_odom_local, placement.T_local_base, _EXACT).widened(*_NO_GUESS_SIGMAS)
        )
        pose = lie.on_floor(belief.T_map_base) if self._planar else belief.T_map_base
        covariance = lie.carried(lie.both_rotated(belief.T_map_base), belief.total_covariance)
        T_map_odom = pose @ lie.inverse(estimate.pose)
        return Fix(estimate.stamp_ns, state, reason, pose, covariance, T_map_odom, belief.T_map_local, agreement)
