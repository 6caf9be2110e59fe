"""The one solver: robust Gauss-Newton over any matcher, with any priors."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from mola_lo_py.geometry import Array, lie
from mola_lo_py.geometry.matrices import product, solved, transposed
from mola_lo_py.jit import kernel
from mola_lo_py.registration.cloud import Cloud
from mola_lo_py.registration.fit import Fit, fit_of
from mola_lo_py.registration.pairs import PENDING, Matcher, Pairs, pending_pairs
from mola_lo_py.registration.system import UNKNOWNS, mark_moved, retimed, rms_movement
from mola_lo_py.threads import Threads

_LEAST_SLACK_M = 0.01
_FASTEST_TIGHTENING = 0.3


class Prior(Protocol):
    def linearize(self, T: Array, twist: Array) -> tuple[Array, Array]:
        """The information and the gradient at this pose and twist correction, over the first 6 unknowns or all 12."""


@dataclass(frozen=True)
class GaussianPrior:
    """A belief in a pose, and that the twist needs no correction."""

    T: Array
    information: Array

    def error(self, T: Array, twist: Array) -> Array:
        return _error(self.T, T, twist)

    def linearize(self, T: Array, twist: Array) -> tuple[Array, Array]:
        return self.information, self.information @ self.error(T, twist)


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
    pairs: Pairs
    """Those of the last iteration, as is `fit`: from before its step."""


@dataclass(frozen=True)
class Solver:
    max_iterations: int
    tolerance: float
    """Converged when a step moves the paired points by less than this share of the finest cell size."""
    keep_pairs_within: float
    """A point keeps its pair until it has moved by this share of the cell size."""
    inflation: float = 1.0
    """Against the priors, the data counts for this many times less than independent residuals would."""
    threads: Threads = field(default_factory=Threads)

    def solve(
        self, matchers: Sequence[Matcher], source: Cloud, T: Array, slack: float, priors: Sequence[Prior] = ()
    ) -> Solution:
        """Refine T_target_source from a guess that may put points `slack` metres from their place.

        While the slack is wide, outliers are judged leniently and only coarse cells are used. Each iteration takes the
        first matcher that may still run; they share a rank and their cell sizes.
        """
        twist, pairs = np.zeros(6), pending_pairs(len(source), matchers[0].rank)
        sizes = matchers[0].cell_sizes
        tight_slack = 0.03 * sizes[0] + 2 * _LEAST_SLACK_M
        stage, converged, iteration = None, False, 0
        last_iteration = min(self.max_iterations, max(each.run_up_to_iteration or math.inf for each in matchers))
        while iteration < last_iteration and not converged:
            iteration += 1
            matcher = _matcher_at(iteration, matchers)
            finest = sum(size < 2 * slack for size in sizes[:-1])
            if stage != (matcher, finest):
                stage = matcher, finest
                pairs.states.fill(PENDING)
            points = retimed(source.points, source.times, twist)
            if mark_moved(pairs, points, T, self.keep_pairs_within * sizes[finest]):
                matcher.pair(pairs, source, T, self.threads, finest)
            fit = fit_of(pairs, points, source.times, T, slack, self.inflation, sizes[0])
            information, gradient = _with_priors(fit, priors, T, twist)
            if not fit.is_usable:
                break
            T, twist, step = _stepped(T, twist, information, gradient)
            movement = rms_movement(step, points, source.times, fit.rows)
            is_last_stage = matcher is _matcher_at(last_iteration, matchers)
            converged = movement < self.tolerance * sizes[0] and slack < tight_slack and is_last_stage
            slack = max(_FASTEST_TIGHTENING * slack, min(movement, slack), _LEAST_SLACK_M)
        return Solution(T, twist, fit, information, iteration, converged, pairs)


def _matcher_at(iteration: float, matchers: Sequence[Matcher]) -> Matcher:
    return next(each for each in matchers if not 0 < each.run_up_to_iteration < iteration)


def _with_priors(fit: Fit, priors: Sequence[Prior], T: Array, twist: Array) -> tuple[Array, Array]:
    information, gradient = _damped(fit.information), fit.gradient.copy()
    for prior in priors:
        prior_information, prior_gradient = prior.linearize(T, twist)
        size = len(prior_gradient)
        information[:size, :size] += prior_information
        gradient[:size] += prior_gradient
    return information, gradient


@kernel
def _damped(information: Array) -> Array:
    """The damping only keeps still what neither the data nor a prior says anything about."""
    damped = transposed(information)
    for i in range(UNKNOWNS):
        damped[i, i] += 1e-12 * (information[0, 0] + information[1, 1] + information[2, 2] + 1.0)
    return damped


@kernel
def _stepped(T: Array, twist: Array, information: Array, gradient: Array) -> tuple[Array, Array, Array]:
    """The pose and twist after a Gauss-Newton step, and that step."""
    step, new_twist = solved(information, gradient), np.empty(6)
    for i in range(6):
        step[i], step[6 + i] = -step[i], -step[6 + i]
        new_twist[i] = twist[i] + step[6 + i]
    return product(T, lie.exp(step)), new_twist, step


@kernel
def _error(T_prior: Array, T: Array, twist: Array) -> Array:
    pose, error = lie.log(product(lie.inverse(T_prior), T)), np.empty(UNKNOWNS)
    for i in range(6):
        error[i], error[6 + i] = pose[i], twist[i]
    return error
