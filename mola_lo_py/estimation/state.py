"""The filter's state, and how a registration corrects it."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from mola_lo_py.geometry import Array, lie
from mola_lo_py.inertial.vertical import MapGravity
from mola_lo_py.registration.solver import GaussianPrior, Solution
from mola_lo_py.registration.system import UNKNOWNS

# Blocks of the error state. The solver's unknowns come first; whatever follows is corrected through its correlation.
POSITION, ATTITUDE, VELOCITY, RATE, GYRO_BIAS, ACCEL_BIAS, GRAVITY = (slice(i, i + 3) for i in range(0, 21, 3))
POSE, TWIST, SOLVED, SIZE = slice(0, 6), slice(6, 12), slice(0, UNKNOWNS), 21


@dataclass(frozen=True)
class State:
    """The lidar's motion in the local map's frame. Errors of the pose are in its own (right) tangent."""

    stamp_ns: int
    T_map_lidar: Array
    twist: Array
    """In the lidar's axes, as are the biases."""
    covariance: Array
    gyro_bias: Array = field(default_factory=lambda: np.zeros(3))
    accel_bias: Array = field(default_factory=lambda: np.zeros(3))
    gravity_map: Array = field(default_factory=lambda: np.zeros(3))

    def prior(self) -> GaussianPrior:
        return GaussianPrior(self.T_map_lidar, np.linalg.inv(self.covariance[SOLVED, SOLVED]))

    def corrected(self, prior: GaussianPrior, solution: Solution) -> "State":
        """The Kalman update, from a solution that already weighs this state's own `prior`."""
        gain = self.covariance[:, SOLVED] @ prior.information
        change = gain @ prior.error(solution.T, solution.twist)
        gained = self.covariance[SOLVED, SOLVED] - np.linalg.inv(solution.information)
        covariance = self.covariance - lie.carried(gain, gained)
        covariance[GRAVITY, GRAVITY] += np.eye(3) * (float(__import__("os").environ.get("GW", 1e-3))**2 * 0.1 * math.hypot(*self.twist[:3]))
        return State(
            self.stamp_ns,
            lie.orthonormalized(solution.T),
            self.twist + solution.twist,
            covariance,
            self.gyro_bias + change[GYRO_BIAS],
            self.accel_bias + change[ACCEL_BIAS],
            self.gravity_map + change[GRAVITY],
        )

    def with_twist_sigmas(self, velocity: float, rate: float) -> "State":
        return self._with_block(TWIST, np.diag(np.repeat((velocity, rate), 3) ** 2))

    def map_gravity(self) -> MapGravity:
        strength = math.hypot(*self.gravity_map) + 1e-9
        up_map = -self.gravity_map / strength
        total, with_bias = self.covariance[GRAVITY, GRAVITY], self.covariance[GRAVITY, ACCEL_BIAS]
        unexplained = total - with_bias @ np.linalg.solve(self.covariance[ACCEL_BIAS, ACCEL_BIAS], with_bias.T)
        sigma, noise = (math.sqrt(max(P.trace() - up_map @ P @ up_map, 0.0) / 2) for P in (total, unexplained))
        return MapGravity(up_map, sigma / strength, noise / strength)

    def anchored(self) -> "State":
        """Forget the position error gathered so far. The map has just been extended from this position, so shares it."""
        values, vectors = np.linalg.eigh(self.covariance[POSITION, POSITION])
        shrink = np.eye(SIZE)
        shrink[POSITION, POSITION] = vectors * np.minimum(np.sqrt(values[1] / values), 1.0) @ vectors.T
        return replace(self, covariance=lie.carried(shrink, self.covariance))

    def _with_block(self, block: slice, values: Array) -> "State":
        covariance = self.covariance.copy()
        covariance[block, :] = covariance[:, block] = 0.0
        covariance[block, block] = values
        return replace(self, covariance=covariance)


def first_state(stamp_ns: int) -> State:
    """The pose is exact by definition, and the platform may be doing anything."""
    sigmas = np.repeat((1e-3, 1e-4, 20.0, 2.0, 0.0, 0.0, 0.0), 3)
    return State(stamp_ns, np.eye(4), np.zeros(6), np.diag(sigmas**2))
