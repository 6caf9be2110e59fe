"""What one set of pairs says about the pose, with outliers and unobserved directions discounted."""

import math
from dataclasses import dataclass, field

import numpy as np

from mola_lo_py.geometry import Array
from mola_lo_py.jit import kernel
from mola_lo_py.registration import degeneracy
from mola_lo_py.registration.pairs import Pairs
from mola_lo_py.registration.system import RESIDUAL, UNKNOWNS, costs_of, linear_system, robust_weights

LEAST_PAIRS = 30
_INLIER_MEDIANS = 15.0  # A pair that costs this many medians keeps a quarter of its weight.
_PLENTY_OF_WITNESSES, _LEAST_TESTIMONY = 100.0, 0.02
# A cell on a corridor's edge holds a bit of wall and a bit of floor, which pass for a thick plane across it. Door
# frames are thick too, but never nearly all of them. Outdoors, foliage may be all that there is.
_INDOOR_CELL_M, _THICK_IN_MEDIANS, _LEAST_THIN_SHARE = 0.4, 2.5, 0.3
_FINEST_RESIDUAL_M = 1e-4  # Perfect data must not give a covariance of zero.


@dataclass(frozen=True)
class Fit:
    rows: Array
    """The source points that are paired."""
    costs: Array
    """Each of these pairs' squared residual, in its own standard deviations."""
    weights: Array
    """Their robust weights, from 0 to 1."""
    inliers: float = 0.0
    """The sum of the robust weights."""
    residual_m: float = math.inf
    """The inliers' weighted RMS."""
    information: Array = field(default_factory=lambda: np.zeros((UNKNOWNS, UNKNOWNS)))
    """12x12 in metric units: the Hessian over the a-posteriori residual variance."""
    gradient: Array = field(default_factory=lambda: np.zeros(UNKNOWNS))
    weak: Array = field(default_factory=lambda: np.eye(6))
    """(6, K) directions of the pose that meet little stiffness."""
    witnesses: Array = field(default_factory=lambda: np.zeros(6))
    """(K,) how many pairs observe each of them."""

    @property
    def pairs(self) -> int:
        return len(self.rows)

    @property
    def unobserved(self) -> Array:
        """(6, K) the weak directions that have too few witnesses."""
        return self.weak[:, self.witnesses < degeneracy.LEAST_WITNESSES]

    @property
    def least_witnesses(self) -> float:
        return float(self.witnesses.min(initial=self.inliers))

    @property
    def is_usable(self) -> bool:
        return self.pairs >= LEAST_PAIRS


def fit_of(
    pairs: Pairs, points: Array, times: Array, T: Array, slack: float, inflation: float, cell_size: float
) -> Fit:
    rows, costs = costs_of(pairs, points, T)
    if len(rows) < LEAST_PAIRS:
        return Fit(rows, costs, np.zeros(len(rows)))
    median = np.partition(costs, len(costs) // 2)[len(costs) // 2]
    weights = robust_weights(pairs.axes, rows, costs, _INLIER_MEDIANS * median, slack)
    system = linear_system(pairs, points, times, T, rows, weights)
    inliers, residual_m, variance = _make_metric(system, weights, pairs.axes.shape[1] // 3, inflation)
    weak = degeneracy.weak_directions(system)
    witnesses, testimonies = degeneracy.witnesses_of(weak, pairs.axes, points, T, rows, weights)
    if len(weak) and cell_size < _INDOOR_CELL_M:
        thin = degeneracy.witnesses_of(weak, pairs.axes, points, T, rows, weights * _thinness(pairs.axes[rows, :3]))[0]
        witnesses = np.where(thin < _LEAST_THIN_SHARE * witnesses, thin, witnesses)
    if len(weak) and (is_scarce := witnesses < _PLENTY_OF_WITNESSES).any():
        # The other pairs outnumber the witnesses, and their sparse cells' tilted planes all say that nothing has moved.
        heard = testimonies > _LEAST_TESTIMONY
        testified = linear_system(pairs, points, times, T, rows[heard], testimonies[heard]) / variance
        system -= testified
        degeneracy.doubt(system, weak[is_scarce], np.zeros(is_scarce.sum()))
        system += testified
    degeneracy.doubt(system, weak, witnesses)
    information, gradient = system[:UNKNOWNS, :UNKNOWNS].copy(), system[:UNKNOWNS, RESIDUAL]
    return Fit(rows, costs, weights, inliers, residual_m, information, gradient, weak.T, witnesses)


def _thinness(axes: Array) -> Array:
    """For each pair, 1 if its surface is as thin as most, and soon 0 if it is much thicker."""
    stiffness = np.einsum("ij,ij->i", axes, axes)
    ratio = np.partition(stiffness, len(axes) // 2)[len(axes) // 2] / (_THICK_IN_MEDIANS**2 * stiffness)
    thinness: Array = 1.0 / (1.0 + ratio * ratio * ratio)
    return thinness


@kernel
def _make_metric(system: Array, weights: Array, rank: int, inflation: float) -> tuple[float, float, float]:
    """Divide the system by its a-posteriori residual variance. Returns the inliers, their RMS in metres, and it."""
    inliers, stiffness = 0.0, system[0, 0] + system[1, 1] + system[2, 2]
    for k in range(len(weights)):
        inliers += weights[k]
    cost = system[RESIDUAL, RESIDUAL] + _FINEST_RESIDUAL_M**2 * stiffness
    variance = inflation * cost / max(inliers * rank - 6.0, 1.0)
    for row in range(len(system)):
        for column in range(len(system)):
            system[row, column] /= variance
    return inliers, math.sqrt(cost / stiffness), variance
