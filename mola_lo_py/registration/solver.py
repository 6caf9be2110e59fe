"""The one solver: robust Gauss-Newton over any matcher, with any priors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from mola_lo_py.geometry import Array, lie
from mola_lo_py.registration import degeneracy
from mola_lo_py.registration.cloud import Cloud
from mola_lo_py.registration.pairs import PENDING, Matcher, Pairs, pending_pairs
from mola_lo_py.registration.system import (
    RESIDUAL,
    UNKNOWNS,
    costs_of,
    mark_moved,
    products,
    retimed,
    robust_weights,
    weighted_rows,
)
from mola_lo_py.threads import Threads
import os
_E = lambda k, d: float(os.environ.get(k, d))

LEAST_PAIRS = 30
_INLIER_MEDIANS = _E("IM", 30.0)  # A pair that costs this many medians keeps a quarter of its weight.
_LEAST_SLACK = _E("LS", 0.01)
_ANNEAL = _E("AN", 0.3)
_SC = _E("SC", 2.0)


class Prior(Protocol):
    def linearize(self, T: Array, twist: Array) -> tuple[Array, Array]:
        """The information and the gradient at this pose and twist correction, over the first 6 unknowns or all 12."""


@dataclass(frozen=True)
class GaussianPrior:
    """A belief in a pose, and that the twist needs no correction."""

    T: Array
    information: Array

    def error(self, T: Array, twist: Array) -> Array:
        return np.concatenate((lie.log(lie.inverse(self.T) @ T), twist))

    def linearize(self, T: Array, twist: Array) -> tuple[Array, Array]:
        return self.information, self.information @ self.error(T, twist)


@dataclass(frozen=True)
class Solver:
    max_iterations: int
    tolerance: float
    """Converged when a step moves the points by less than this share of the finest cell size."""
    keep_pairs_within: float
    """A point keeps its pair until it has moved by this share of the cell size."""
    inflation: float = 1.0
    """The data counts for this many times less than independent residuals would, against the priors."""
    threads: Threads = Threads()

    def solve(
        self, matchers: Sequence[Matcher], source: Cloud, T: Array, slack: float, priors: Sequence[Prior] = ()
    ) -> "Solution":
        """Refine T_target_source from a guess that may put points `slack` metres from their place.

        Each iteration uses the first matcher that may still run. They share a rank and their grids.
        """
        twist, pairs = np.zeros(6), pending_pairs(len(source), matchers[0].rank)
        sizes = [grid.cell_size for grid in matchers[0].grids]
        step_metric = _step_metric(source)
        stage, converged = None, False
        for iteration in range(1, self.max_iterations + 1):
            matcher = next((m for m in matchers if not 0 < m.run_up_to_iteration < iteration), matchers[-1])
            finest = sum(size < _SC * slack for size in sizes[:-1])
            if stage != (matcher, finest):
                stage = matcher, finest
                pairs.states.fill(PENDING)
            points = retimed(source.points, source.times, twist)
            if mark_moved(pairs, points, T, self.keep_pairs_within * sizes[finest]):
                matcher.pair(pairs, source, T, self.threads, finest)
            fit = _linearize(pairs, points, source.times, T, slack, self.inflation)
            information, gradient = _with_priors(fit, priors, T, twist)
            if fit.pairs < LEAST_PAIRS:
                break
            step = np.linalg.solve(information, -gradient)
            T, twist = T @ lie.exp(step[:6]), twist + step[6:]
            movement = math.sqrt(step_metric @ step**2)
            converged = movement < self.tolerance * sizes[0] and slack < 0.03 * sizes[0] + 2 * _LEAST_SLACK and matcher is matchers[-1]
            if converged:
                break
            slack = max(_ANNEAL * slack, min(movement, slack), _LEAST_SLACK)
        return Solution(T, twist, fit, information, iteration, converged)


@dataclass(frozen=True)
class Fit:
    """What the data alone says, at one pose."""

    pairs: int
    inliers: float
    """The sum of the robust weights."""
    residual_m: float
    information: Array
    """12x12 in metric units, with nothing along the unobserved directions."""
    gradient: Array
    unobserved: Array
    """(6, K) pose directions."""
    table: Array
    weights: Array


@dataclass(frozen=True)
class Solution:
    T: Array
    twist: Array
    """The correction to the twist that the source was deskewed with."""
    fit: Fit
    information: Array
    """12x12, of the data and the priors together."""
    iterations: int
    converged: bool


def _linearize(pairs: Pairs, points: Array, times: Array, T: Array, slack: float, inflation: float) -> Fit:
    rows, costs = costs_of(pairs, points, T)
    if len(rows) < LEAST_PAIRS:
        return Fit(len(rows), 0.0, math.inf, np.zeros((UNKNOWNS, UNKNOWNS)), np.zeros(UNKNOWNS), np.eye(6), np.zeros((13,0)), np.zeros(0))
    median = np.partition(costs, len(costs) // 2)[len(costs) // 2]
    weights = robust_weights(pairs.axes, rows, costs, _INLIER_MEDIANS * median, slack)
    table = weighted_rows(pairs, points, times, T, rows, weights)
    system = products(table)
    inliers, stiffness = weights.sum(), system[0, 0] + system[1, 1] + system[2, 2]
    # Perfect data must not give a covariance of zero: no residual counts as finer than a tenth of a millimetre.
    cost = system[RESIDUAL, RESIDUAL] + 1e-8 * stiffness
    variance = cost / max(inliers * table.shape[1] / len(rows) - 6, 1)
    unobserved = degeneracy.unobserved_directions(system[:6, :6], table, weights)
    if unobserved.size:
        system = degeneracy.without(system, unobserved)
    system /= variance * inflation
    information, gradient = system[:UNKNOWNS, :UNKNOWNS], system[:UNKNOWNS, RESIDUAL]
    return Fit(len(rows), inliers, math.sqrt(cost / stiffness), information, gradient, unobserved, table, weights)


def _with_priors(fit: Fit, priors: Sequence[Prior], T: Array, twist: Array) -> tuple[Array, Array]:
    # The damping only keeps still what neither the data nor a prior says anything about.
    information = fit.information + (1e-12 * fit.information[:3, :3].trace() + 1e-12) * _IDENTITY
    gradient = fit.gradient.copy()
    for prior in priors:
        prior_information, prior_gradient = prior.linearize(T, twist)
        size = len(prior_gradient)
        information[:size, :size] += prior_information
        gradient[:size] += prior_gradient
    return information, gradient


_IDENTITY = np.eye(UNKNOWNS)


def _step_metric(source: Cloud) -> Array:
    """Weights that turn a step's squares into the mean square movement of the points, roughly."""
    count = max(len(source), 1)
    lever, time = source.mean_square_lever(), np.square(source.times).sum() / count
    return np.repeat((1.0, lever, time, lever * time), 3)
