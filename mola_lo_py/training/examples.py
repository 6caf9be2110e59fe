"""What the model learns from: features, and the errors that went with them."""

from collections.abc import Callable, Sequence
from itertools import pairwise, product
from typing import NamedTuple, get_args

import numpy as np

from mola_lo_py.config import Method
from mola_lo_py.estimation.tracker import Step
from mola_lo_py.geometry import Array, lie
from mola_lo_py.uncertainty import has_failed
from mola_lo_py.uncertainty.evaluation import Evaluation

CONTEXT = (("mode", ("pair", "step", "twist")), ("method", get_args(Method)))
CONTEXTS = [{"mode": mode, "method": method} for mode, method in product(*dict(CONTEXT).values())]

Truth = Callable[[Array], tuple[Array, Array]]
"""From stamps to the base's true poses and twists."""


class Examples(NamedTuple):
    """One example, or one row for each. With Σ the corrected covariance in the space that the analytic one whitens,
    `error` should have the covariance Σ(values) + coupling Σ(earlier_values) couplingᵀ."""

    values: Array
    earlier_values: Array
    coupling: Array
    """Zero unless the error is a step's, which both of its ends share."""
    error: Array
    failed: Array
    """1 or 0. NaN for a twist."""
    context: Array
    """An index into CONTEXTS."""


class Outcome(NamedTuple):
    """The little that training needs of a `Step`."""

    stamp_ns: int
    T_map_lidar: Array
    twist: Array
    evaluations: tuple[Evaluation, Evaluation] | None


class Recorder:
    """Tell it each step of a run."""

    def __init__(self) -> None:
        self.outcomes: list[Outcome] = []

    def add(self, step: Step | None) -> None:
        if step and step.status != "coasting":
            state = step.state
            self.outcomes.append(Outcome(state.stamp_ns, state.T_map_lidar, state.twist, step.rating.evaluations))

    def examples(self, method: str, T_base_lidar: Array, truth: Truth) -> list[Examples]:
        """`truth` is NaN where it is not known."""
        if len(self.outcomes) < 2:
            return []
        poses, twists = truth(np.array([outcome.stamp_ns for outcome in self.outcomes]))
        true_steps = np.linalg.inv(T_base_lidar) @ np.linalg.inv(poses[:-1]) @ poses[1:] @ T_base_lidar
        true_twists = twists[1:] @ lie.adjoint(lie.inverse(T_base_lidar)).T
        found = []
        for (before, after), true_step, true_twist in zip(
            pairwise(self.outcomes), true_steps, true_twists, strict=True
        ):
            if after.evaluations and np.isfinite(true_step).all():
                step = lie.inverse(before.T_map_lidar) @ after.T_map_lidar
                earlier = before.evaluations and (before.evaluations[0], lie.both_rotated(step).T)
                error = lie.log(lie.inverse(true_step) @ step)
                found.append(example("step", method, after.evaluations[0], error, earlier))
                found.append(example("twist", method, after.evaluations[1], after.twist - true_twist))
        return found


def example(
    mode: str, method: str, evaluation: Evaluation, error: Array, earlier: tuple[Evaluation, Array] | None = None
) -> Examples:
    """`earlier` is the evaluation at the step's start, and the 6x6 that turns its axes into those at the end."""
    before, turn = earlier or (evaluation, np.zeros((6, 6)))
    whitening = np.linalg.inv(evaluation.cholesky)
    fields = evaluation.values, before.values, whitening @ turn @ before.cholesky, whitening @ error
    label = np.array([np.nan if mode == "twist" else has_failed(error)], np.float32)
    context = np.array([CONTEXTS.index({"mode": mode, "method": method})])
    values, earlier_values, coupling, whitened = (field[None].astype(np.float32) for field in fields)
    return Examples(values, earlier_values, coupling, whitened, label, context)


def joined(parts: Sequence[Examples]) -> Examples:
    return Examples(*map(np.concatenate, zip(*parts, strict=True)))
