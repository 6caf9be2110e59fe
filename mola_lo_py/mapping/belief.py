"""Where the base is thought to be in the map, and how that thought ages along the odometry."""

import math
from dataclasses import dataclass, replace

import numpy as np

from mola_lo_py.geometry import Array, lie
from mola_lo_py.registration.solver import GaussianPrior, Solution

# A map has distortions of its own, which the pose must be free to follow. Variances per metre travelled, and per step.
_WANDER_PER_M = np.repeat((0.02, math.radians(0.05)), 3) ** 2
_WANDER_PER_STEP = np.repeat((0.002, math.radians(0.01)), 3) ** 2
_DRIFT = np.repeat((0.005, math.radians(0.005)), 3)  # Per metre. It has one sign, so it adds up faster than noise.
_MAP_ERROR = np.diag(np.repeat((0.01, math.radians(0.05)), 3) ** 2)  # No number of scans averages it out.


@dataclass(frozen=True)
class Belief:
    T_map_local: Array
    T_local_base: Array
    covariance: Array
    """(6, 6) in the pose's own tangent."""
    blind_m: float = 0.0
    """The travel since the map last corrected it."""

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
        total: Array = self.covariance + _MAP_ERROR
        return total

    def moved(self, T_local_base: Array, step_covariance: Array) -> "Belief":
        back = lie.inverse(T_local_base) @ self.T_local_base
        metres = math.hypot(*back[:3, 3])
        drift = _DRIFT**2 * ((self.blind_m + metres) ** 2 - self.blind_m**2)
        noise = step_covariance + np.diag(_WANDER_PER_STEP + metres * _WANDER_PER_M + drift)
        covariance = lie.carried(lie.adjoint(back), self.covariance) + noise
        return Belief(self.T_map_local, T_local_base, covariance, self.blind_m + metres)

    def widened(self, sigma_m: float, sigma_rad: float) -> "Belief":
        return replace(self, covariance=self.covariance + np.diag(np.repeat((sigma_m, sigma_rad), 3) ** 2))

    def prior(self) -> GaussianPrior:
        """The scan is deskewed already, so the solver's twist is held at zero."""
        information = np.eye(12)
        information[:6, :6] = np.linalg.inv(self.covariance)
        return GaussianPrior(self.T_map_base, information)

    def corrected(self, solution: Solution) -> "Belief":
        T_map_local = lie.orthonormalized(solution.T @ lie.inverse(self.T_local_base))
        return Belief(T_map_local, self.T_local_base, np.linalg.inv(solution.information[:6, :6]))

    def sigmas_to(self, T_map_base: Array) -> float:
        """The Mahalanobis distance."""
        error = lie.log(lie.inverse(self.T_map_base) @ T_map_base)
        return math.sqrt(error @ np.linalg.solve(self.covariance, error))
