"""How far a registered scan can be trusted. The rating describes the filter's result, and never feeds back into it."""

import math
from dataclasses import dataclass

import numpy as np

from mola_lo_py.config import Config
from mola_lo_py.estimation.aligner import Alignment
from mola_lo_py.estimation.local_map import LocalMap
from mola_lo_py.estimation.state import POSE, TWIST, State
from mola_lo_py.estimation.sweep import Sweep
from mola_lo_py.geometry import Array
from mola_lo_py.geometry.matrices import cholesky
from mola_lo_py.jit import kernel
from mola_lo_py.uncertainty import chance_of_failure, features
from mola_lo_py.uncertainty.choice import chosen_model, rated
from mola_lo_py.uncertainty.evaluation import Evaluation

_MEMORY = 0.85
_REMEMBERED = [(features.Solved._fields + features.Tracked._fields).index(name) for name in features.REMEMBERED]


@dataclass(frozen=True)
class Rating:
    """Covariances in the lidar's own tangent and axes."""

    covariance: Array
    twist_covariance: Array
    failure_probability: float
    evaluations: tuple[Evaluation, Evaluation] | None = None
    """Of the step and of the twist, if the scan was registered. Training collects these."""


def filters_own(state: State) -> Rating:
    covariance = state.covariance[POSE, POSE].copy()
    return Rating(covariance, state.covariance[TWIST, TWIST].copy(), chance_of_failure(covariance))


class Rater:
    def __init__(self, config: Config, local_map: LocalMap) -> None:
        self._model = chosen_model(config.uncertainty.model)
        self._method, self._map = config.registration.method, local_map
        self._history = np.full((2, len(_REMEMBERED) + 6), np.nan)

    @property
    def can_tell_failure(self) -> bool:
        return self._model is not None

    def rate(self, found: Alignment, sweep: Sweep, interval_s: float, twist_covariance: Array) -> Rating:
        covariance = found.state.covariance[POSE, POSE].copy()
        factor = cholesky(covariance)
        solved = features.solved(found.solution, found.source, self._map.cell_size, found.move)
        tracked = self._tracked(found, sweep, interval_s)
        values = solved + tracked
        remembered = np.array([values[index] for index in _REMEMBERED])
        once = features.of_registration(solved, found.solution, found.source, factor)
        over_time = _with_history(np.array(tracked), remembered, found.move, factor, self._history)
        step, twist = (features.evaluated(each, once, over_time) for each in (covariance, twist_covariance))
        covariance, failure_probability = rated(self._model, step, "step", self._method)
        twist_covariance = rated(self._model, twist, "twist", self._method).covariance
        return Rating(covariance, twist_covariance, failure_probability, (step, twist))

    def _tracked(self, found: Alignment, sweep: Sweep, interval_s: float) -> features.Tracked:
        twist, fix = found.state.twist.tolist(), found.solution.twist.tolist()
        prior, speed = found.predicted.covariance.diagonal().tolist(), math.hypot(*twist[:3]) + 1e-9
        return features.Tracked(
            interval_s,
            sweep.duration_s or math.nan,
            speed,
            math.hypot(*twist[3:]),
            (twist[0] / speed) ** 2,
            (twist[2] / speed) ** 2,
            math.sqrt(sum(prior[:3])),
            math.sqrt(sum(prior[3:6])),
            math.hypot(*fix[:3]),
            math.hypot(*fix[3:]),
            math.sqrt(abs(found.surprise)),
            min(self._map.scans, 30),
            min(self._map.scans_here, 30),
            sweep.voxel_size,
            min(sweep.raw_count / len(sweep.cloud), 8),
            *found.motion.sample_quality,
        )


@kernel
def _with_history(tracked: Array, remembered: Array, move: Array, factor: Array, history: Array) -> Array:
    """`tracked`, the last `remembered`, and the recent RMS of those and of the whitened move. Updates `history`."""
    count, last, mean_square = len(remembered), history[0], history[1]
    values = np.empty(len(tracked) + count + len(last))
    for i in range(len(tracked)):
        values[i] = tracked[i]
    for i in range(count):
        values[len(tracked) + i], last[i] = last[i], remembered[i]
    for axis in range(6):
        rest = move[axis]
        for column in range(axis):
            rest -= factor[axis, column] * last[count + column]
        last[count + axis] = rest / factor[axis, axis]
    for i in range(len(last)):
        square = last[i] ** 2
        mean_square[i] = square + _MEMORY * (mean_square[i] - square) if math.isfinite(mean_square[i]) else square
        values[len(tracked) + count + i] = math.sqrt(mean_square[i])
    return values
