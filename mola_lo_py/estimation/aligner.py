"""Registering one sweep to the local map, from a prediction."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from mola_lo_py.config import Config
from mola_lo_py.estimation.local_map import LocalMap
from mola_lo_py.estimation.motion import MotionModel
from mola_lo_py.estimation.search import search
from mola_lo_py.estimation.state import POSE, State
from mola_lo_py.estimation.sweep import Sweep
from mola_lo_py.geometry import Array
from mola_lo_py.registration.cloud import Cloud
from mola_lo_py.registration.covariances import point_covariances
from mola_lo_py.registration.solver import LEAST_PAIRS, Prior, Solution, Solver
from mola_lo_py.registration.system import retimed
from mola_lo_py.threads import Threads
import os
_E = lambda k, d: float(os.environ.get(k, d))

_SOURCE_POINTS = int(_E("SP", 2000))
_NEIGHBORS = int(_E("NB", 10))


@dataclass(frozen=True)
class Alignment:
    """A sweep that fits the map."""

    state: State
    cloud: Cloud
    """Deskewed, in the frame of `state`."""
    solution: Solution
    surprise: float
    """The squared Mahalanobis distance from the prediction."""


class Aligner:
    def __init__(self, config: Config, local_map: LocalMap) -> None:
        self._config = config.registration
        self._map = local_map
        self._threads = Threads(config.threads)
        self._solver = Solver(self._config.max_iterations, _E("TOL", 0.005), _E("KP", 0.03), _E("INF", 10.0), self._threads)

    def prepared(self, sweep: Sweep, motion: MotionModel, state: State) -> Cloud:
        """Deskewed, and with point covariances if the method uses them."""
        cloud = sweep.deskewed(motion, state)
        if self._config.method == "ndt_blend":
            return cloud
        covariances = point_covariances(cloud.points, _NEIGHBORS, self._config.regularization, self._threads)
        return replace(cloud, covariances=covariances)

    def align(self, sweep: Sweep, motion: MotionModel, predicted: State, priors: Sequence[Prior]) -> Alignment | None:
        cloud = self.prepared(sweep, motion, predicted)
        source, prior = cloud.at_most(_SOURCE_POINTS), predicted.prior()
        variances = predicted.covariance[POSE, POSE].diagonal()
        slack = _E("SL", 1.0) * math.sqrt(variances[:3].max() + variances[3:].max() * source.mean_square_lever())
        solution = self._solver.solve(self._map.matchers(), source, predicted.T_map_lidar, slack, [prior, *priors])
        if solution.fit.pairs < LEAST_PAIRS:
            return None
        error = prior.error(solution.T, solution.twist)
        cloud = cloud.with_points(retimed(cloud.points, cloud.times, solution.twist))
        return Alignment(predicted.corrected(prior, solution), cloud, solution, error @ prior.information @ error)

    def search(self, sweep: Sweep, motion: MotionModel, predicted: State, reach_m: float) -> Array | None:
        """T_map_lidar for a sweep that may be `reach_m` from the prediction, keeping the prediction's deskewing."""
        cloud = replace(self.prepared(sweep, motion, predicted), times=np.zeros(len(sweep.cloud)))
        return search(self._solver, self._map.matchers(), cloud, predicted.T_map_lidar, reach_m)
