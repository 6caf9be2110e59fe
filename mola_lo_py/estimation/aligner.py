"""Registering one sweep to the local map, from a prediction."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mola_lo_py.config import Config
from mola_lo_py.estimation.local_map import LocalMap
from mola_lo_py.estimation.motion import MotionModel
from mola_lo_py.estimation.search import better_pose, is_narrow
from mola_lo_py.estimation.state import POSE, State
from mola_lo_py.estimation.sweep import Sweep
from mola_lo_py.geometry import Array, lie
from mola_lo_py.registration import methods
from mola_lo_py.registration.cloud import Cloud
from mola_lo_py.registration.degeneracy import LEAST_WITNESSES
from mola_lo_py.registration.fit import Fit
from mola_lo_py.registration.solver import GaussianPrior, Prior, Solution, Solver
from mola_lo_py.registration.system import retimed
from mola_lo_py.threads import Threads

_SOURCE_POINTS, _SOURCE_POINTS_IF_SCARCE = 1500, 6000
_SCARCE_WITNESSES = 1.0, 80.0  # As of a hallway's door frames. With fewer, there is nothing to find.
_SEARCH_POINTS = 1000
_NEIGHBORS = 10
# Pairs share the errors of their cell and their beam, so ten of them say about as much as one independent point.
_PAIRS_PER_INDEPENDENT_POINT = 10.0
_LEAST_PAIRED_SHARE = 0.1
_FARTHEST_SEARCH_M = 12.0
_FOUND_WITHIN_M = 0.2
_INDOOR_LEVER_M = 9.0


@dataclass(frozen=True)
class Alignment:
    """A sweep that fits the map."""

    motion: MotionModel
    predicted: State
    state: State
    cloud: Cloud
    """Deskewed, in the frame of `state`."""
    rows: Array
    """Where the cloud's points were in the scan."""
    source: Cloud
    """The points that were registered, deskewed as predicted."""
    solution: Solution
    move: Array
    """From the prediction, over the solver's unknowns."""
    surprise: float
    """Its squared Mahalanobis length."""

    @property
    def fit(self) -> Fit:
        return self.solution.fit

    @property
    def is_degenerate(self) -> bool:
        return self.fit.least_witnesses < LEAST_WITNESSES

    @cached_property
    def blind(self) -> tuple[Array, Array]:
        """The unobserved motions as rows: those that only shift, and those that turn. Orthonormal in that part."""
        motions, lever = self.fit.unobserved.T, math.sqrt(self.source.mean_square_lever())
        mixes, sizes, _ = np.linalg.svd(motions[:, 3:])
        motions = mixes.T @ motions
        # The motions move points by about a metre; a rotation accounts for much of that, or for next to nothing.
        count = int((sizes * lever > 0.3).sum())
        turns, shifts = motions[:count] / sizes[:count, None], motions[count:]
        mixes, sizes, _ = np.linalg.svd(shifts[:, :3], full_matrices=False)
        return mixes.T @ shifts / sizes[:, None], turns

    @property
    def snugness(self) -> float:
        """Of two alignments of one sweep, the right one has more."""
        return self.fit.inliers / len(self.source) / self.fit.residual_m


class Aligner:
    def __init__(self, config: Config, local_map: LocalMap, threads: Threads) -> None:
        self._config = config.registration
        self._map = local_map
        self._least_witnesses = _SCARCE_WITNESSES[1] / 2
        self._solver = Solver(
            self._config.max_iterations,
            tolerance=0.005,
            keep_pairs_within=0.03,
            inflation=_PAIRS_PER_INDEPENDENT_POINT,
            threads=threads,
        )

    def prepared(self, sweep: Sweep, motion: MotionModel, state: State) -> Cloud:
        """Deskewed, and with point covariances if the method uses them."""
        return methods.with_covariances(sweep.deskewed(motion, state), self._config, _NEIGHBORS, self._solver.threads)

    def align(self, sweep: Sweep, motion: MotionModel, predicted: State, priors: Sequence[Prior]) -> Alignment | None:
        cloud = self.prepared(sweep, motion, predicted)
        is_scarce = _SCARCE_WITNESSES[0] < self._least_witnesses < _SCARCE_WITNESSES[1]
        source = cloud.at_most(_SOURCE_POINTS_IF_SCARCE if is_scarce else _SOURCE_POINTS)
        prior, T_guess = predicted.prior(), predicted.T_map_lidar
        variances = predicted.covariance[POSE, POSE].diagonal()
        sigma_m = math.sqrt(variances[:3].max())
        slack = math.sqrt(sigma_m**2 + variances[3:].max() * source.mean_square_lever())
        if sigma_m > self._map.cell_size and (T_found := self.search(cloud, T_guess, 3 * sigma_m)) is not None:
            T_guess, slack = T_found, _FOUND_WITHIN_M
        solution = self._solver.solve(self._map.matchers(), source, T_guess, slack, [prior, *priors])
        if not solution.fit.is_usable or solution.fit.pairs < _LEAST_PAIRED_SHARE * len(source):
            return None
        self._least_witnesses = solution.fit.least_witnesses
        move = prior.error(solution.T, solution.twist)
        cloud = cloud.with_points(retimed(cloud.points, cloud.times, solution.twist))
        state, surprise = predicted.corrected(prior, solution, move), move @ prior.information @ move
        return Alignment(motion, predicted, state, cloud, sweep.rows, source, solution, move, surprise)

    def search(self, cloud: Cloud, T_guess: Array, reach_m: float) -> Array | None:
        """T_map_lidar for a cloud that may be `reach_m` from the guess. The cloud's deskewing is left as it is."""
        reach_m = min(reach_m, _FARTHEST_SEARCH_M)
        source = replace(cloud, times=np.zeros(len(cloud))).at_most(_SEARCH_POINTS)
        solution = self._solve_near(source, T_guess, reach_m, slack=min(reach_m, 2 * self._map.cell_size))
        if not solution.fit.is_usable:
            return None
        if source.mean_square_lever() < _INDOOR_LEVER_M**2 or is_narrow(source.points):
            return solution.T  # Nothing stands out there, so chance would win the vote.
        target = lie.transform_points(lie.inverse(solution.T), self._map.newest())
        if (T_better := better_pose(cloud.points, target, reach_m)) is None:
            return solution.T
        return self._solve_near(source, solution.T @ T_better, _FOUND_WITHIN_M, slack=_FOUND_WITHIN_M).T

    def _solve_near(self, source: Cloud, T: Array, sigma_m: float, slack: float) -> Solution:
        prior = GaussianPrior(T, np.diag(np.repeat((sigma_m, 0.3, 1.0, 1.0), 3) ** -2))
        return self._solver.solve(self._map.matchers(), source, T, slack, [prior])
