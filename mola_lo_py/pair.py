"""`register`: the transform between two clouds, and how far it can be trusted."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from mola_lo_py.config import Config, Method
from mola_lo_py.errors import InputError
from mola_lo_py.geometry import Array, lie
from mola_lo_py.geometry.matrices import cholesky
from mola_lo_py.registration.pair import AlignedPair, align_pair
from mola_lo_py.threads import Threads
from mola_lo_py.uncertainty import features
from mola_lo_py.uncertainty.choice import chosen_model, rated
from mola_lo_py.uncertainty.evaluation import Evaluation


@dataclass(frozen=True)
class Registration:
    T_target_source: Array
    covariance: Array
    """(6, 6) in the transform's own (right) tangent, ordered x y z rx ry rz."""
    failure_probability: float
    """Of being wrong by 10 cm or 1 degree, at the middle of the source."""
    converged: bool
    iterations: int
    pairs: int
    evaluation: Evaluation
    """The analytic covariance and the features, for `LearnedCovariance.predict`. Its origin is `centre`."""
    centre: Array
    """(3,) the middle of the source, in its own frame."""


def register(
    source: ArrayLike,
    target: ArrayLike,
    method: Method = "gicp",
    initial_guess: ArrayLike | None = None,
    config: Config | None = None,
    target_weights: ArrayLike | None = None,
) -> Registration:
    """Align two (N, 3) clouds. `target_weights` are one per target point, for VGICP's `additive_weighted` voxels."""
    config = Config() if config is None else config
    if not isinstance(config, Config):
        raise InputError(f"config must be a Config, such as Config().update({{...}}), not a {type(config).__name__}")
    settings, model = replace(config.registration, method=method), chosen_model(config.uncertainty.model)
    T_guess = lie.checked_transform("initial_guess", initial_guess)
    aligned = align_pair(source, target, target_weights, T_guess, settings, Threads(config.threads))

    solution, T_source_centre, evaluation = aligned.solution, aligned.T_source_centre, _evaluated(aligned, T_guess)
    covariance, failure_probability = rated(model, evaluation, "pair", method)
    return Registration(
        solution.T @ lie.inverse(T_source_centre),
        lie.carried(lie.adjoint(T_source_centre), covariance),
        failure_probability,
        solution.converged,
        solution.iterations,
        solution.fit.pairs,
        evaluation,
        T_source_centre[:3, 3],
    )


def _evaluated(aligned: AlignedPair, T_guess: Array) -> Evaluation:
    solution = aligned.solution
    values, vectors = np.linalg.eigh(solution.fit.information[:6, :6])
    floor = 1e-9 * values[-1] if values[-1] > 0 else 1e-6
    covariance = lie.carried(np.ascontiguousarray(vectors), np.diag(1 / np.maximum(values, floor)))
    move = lie.log(lie.inverse(T_guess @ aligned.T_source_centre) @ solution.T)
    solved = features.solved(solution, aligned.source, aligned.spacing, move)
    once = features.of_registration(solved, solution, aligned.source, cholesky(covariance))
    return features.evaluated(covariance, once, ok=solution.fit.is_usable)
