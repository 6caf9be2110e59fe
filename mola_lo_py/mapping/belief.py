"""Where the base is thought to be in the map, and how that thought ages along the odometry."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from mola_lo_py.geometry import Array, lie
from mola_lo_py.registration.solver import GaussianPrior, Solution

# A map has distortions of its own, which the pose must be free to follow. Variances per metre travelled, and per step.
_WANDER_PER_M = np.repeat((0.02, math.radians(0.05)), 3) ** 2
_WANDER_PER_STEP = np.repeat((0.002, math.radians(0.01)), 3) ** 2
_DRIFT = np.repeat((0.005, math.radians(0.005)), 3)  # Per metre. It has one sign, so it adds up faster than noise.
# Every scan meets the same flaws of the map, so no number of them averages those out. They weigh most along an axis
# that few points tell, and are taken as a multiple of what one scan leaves open, between two limits.
_BIAS_IN_SCAN_SIGMAS = 3.0
_LEAST_BIAS = np.diag(np.repeat((0.01, math.radians(0.05)), 3) ** 2)
_LEAST_BIAS_INFORMATION = np.diag(np.repeat((0.2, math.radians(2.0)), 3) ** -2)


@dataclass(frozen=True)
class Belief:
    T_map_local: Array
    T_local_base: Array
    covariance: Array
    """(6, 6) in the pose's own tangent."""
    blind_m: float = 0.0
    """The travel since the map last corrected it."""
    bias: Array = field(default_factory=lambda: _LEAST_BIAS)
    """(6, 6) the covariance of what the map's own flaws add."""

    @property
    def T_map_base(self) -> Array:
        T: Array = self.T_map_local @ self.T_local_base
        return T

    @property
    def sigma_m(self) -> float:
        return math.sqrt(self.covariance.diagonal()[:3].max())

    @property
    def sigma_rad(self) -> float:
        return math.sqrt(self.covariance.diagonal()[3:].max())

    @property
    def total_covariance(self) -> Array:
        total: Array = self.covariance + self.bias
        return total

    def moved(self, T_local_base: Array, step_covariance: Array) -> "Belief":
        back = lie.inverse(T_local_base) @ self.T_local_base
        metres = math.hypot(*back[:3, 3])
        drift = _DRIFT**2 * ((self.blind_m + metres) ** 2 - self.blind_m**2)
        noise = step_covariance + np.diag(_WANDER_PER_STEP + metres * _WANDER_PER_M + drift)
        covariance = lie.carried(lie.adjoint(back), self.covariance) + noise
        return Belief(self.T_map_local, T_local_base, covariance, self.blind_m + metres, self.bias)

    def widened(self, sigma_m: float, sigma_rad: float) -> "Belief":
        return replace(self, covariance=self.covariance + np.diag(np.repeat((sigma_m, sigma_rad), 3) ** 2))

    def prior(self) -> GaussianPrior:
        """The scan is deskewed already, so the solver's twist is held at zero."""
        information = np.eye(12)
        information[:6, :6] = np.linalg.inv(self.covariance)
        return GaussianPrior(self.T_map_base, information)

    def corrected(self, solution: Solution) -> "Belief":
        T_map_local = lie.orthonormalized(solution.T @ lie.inverse(self.T_local_base))
        bias = np.linalg.inv(solution.fit.information[:6, :6] / _BIAS_IN_SCAN_SIGMAS**2 + _LEAST_BIAS_INFORMATION)
        return Belief(
            T_map_local, self.T_local_base, np.linalg.inv(solution.information[:6, :6]), 0.0, bias + _LEAST_BIAS
        )

    def sigmas_to(self, T_map_base: Array) -> float:
        """The Mahalanobis distance."""
        error = lie.log(lie.inverse(self.T_map_base) @ T_map_base)
        return math.sqrt(error @ np.linalg.solve(self.covariance, error))
