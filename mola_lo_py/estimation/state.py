"""The filter's state, and the ways in which it is corrected."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from mola_lo_py.geometry import Array, lie
from mola_lo_py.geometry.matrices import inverse
from mola_lo_py.inertial import STANDARD_GRAVITY
from mola_lo_py.inertial.vertical import MapGravity
from mola_lo_py.registration.solver import GaussianPrior, Solution
from mola_lo_py.registration.system import UNKNOWNS

# Blocks of the error state. The solver's unknowns come first; whatever follows is corrected through its correlation.
BLOCKS = [slice(i, i + 3) for i in range(0, 21, 3)]
POSITION, ATTITUDE, VELOCITY, RATE, GYRO_BIAS, ACCEL_BIAS, GRAVITY = BLOCKS
POSE, TWIST, SOLVED, CURL, SIZE = slice(0, 6), slice(6, 12), slice(0, UNKNOWNS), 21, 22

_MAP_TURN_WALK, _CURL_WALK = 1e-4, 2e-6  # rad, and that per metre; per root metre
_ANY_TWIST = 20.0, 2.0  # m/s and rad/s
_SURE_GRAVITY = 0.25  # m/s^2
_GRAVITY_STRENGTH_SIGMA = 0.05  # m/s^2: latitude, and the accelerometer's scale.
_ACCELERATION_DENSITY = 1.0  # m/s^2 per root hertz
_BLIND_SHARE = 0.1  # Of that density, along a direction that the lidar does not observe.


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
    curl: float = 0.0
    """Radians of tilt per metre travelled. Beams whose elevations are all off bend the map into a bowl."""
    blind_map: Array = field(default_factory=lambda: np.zeros((0, 3)))
    """(K, 3) orthonormal shifts that the last scan left unobserved."""

    def prior(self) -> GaussianPrior:
        return GaussianPrior(self.T_map_lidar, inverse(self.covariance[SOLVED, SOLVED].copy()))

    def corrected(self, prior: GaussianPrior, solution: Solution, move: Array) -> "State":
        """The Kalman update, from a solution that already weighs this state's own `prior`."""
        gain = self.covariance[:, SOLVED] @ prior.information
        gain[SOLVED] = np.eye(UNKNOWNS)
        # Subtracting only what the unknowns explain of the rest keeps a vague prior from swamping a sharp result.
        covariance = self.covariance - gain @ self.covariance[SOLVED]
        covariance[:, SOLVED] = 0.0
        covariance = (covariance + covariance.T) / 2 + lie.carried(gain, inverse(solution.information))
        return self._changed(lie.orthonormalized(solution.T), gain @ move, covariance)

    def with_plausible_gravity(self, acceleration_map: Array, dt: float) -> "State":
        """A Kalman update by what holds anywhere: gravity's strength is known, and accelerations average out.

        Both say little, but without them a direction that the lidar sees poorly from the start would run away.
        """
        strength, spread = math.hypot(*self.gravity_map), self.covariance[GRAVITY, GRAVITY]
        if spread.trace() < _SURE_GRAVITY**2 or strength == 0.0:
            return self
        down = self.gravity_map / strength
        # While the direction is unsure, the sphere of possible gravities bends away from its tangent plane.
        bend = (spread.trace() - down @ spread @ down) / strength
        noise = np.diag([_ACCELERATION_DENSITY**2] * 3 + [_GRAVITY_STRENGTH_SIGMA**2 + bend**2]) / dt
        # Where the lidar cannot tell acceleration from tilt, waiting gains nothing: take the accelerometer's word.
        noise[:3, :3] -= (1 - _BLIND_SHARE**2) * _ACCELERATION_DENSITY**2 / dt * self.blind_map.T @ self.blind_map
        jacobian = np.vstack((np.eye(3), down))
        shared = self.covariance[:, GRAVITY] @ jacobian.T
        gain = shared @ inverse(jacobian @ shared[GRAVITY] + noise)
        change = gain @ np.append(-acceleration_map, STANDARD_GRAVITY - strength)
        return self._changed(self.T_map_lidar @ lie.exp(change[POSE]), change, self.covariance - gain @ shared.T)

    def map_gravity(self) -> MapGravity:
        strength = math.hypot(*self.gravity_map) + 1e-9
        up_map = -self.gravity_map / strength
        total, with_bias = self.covariance[GRAVITY, GRAVITY], self.covariance[GRAVITY, ACCEL_BIAS]
        by_bias = with_bias @ inverse(self.covariance[ACCEL_BIAS, ACCEL_BIAS].copy())
        unexplained = total - by_bias @ with_bias.T
        sigma, noise = (math.sqrt(max(P.trace() - up_map @ P @ up_map, 0.0) / 2) for P in (total, unexplained))
        return MapGravity(up_map, sigma / strength, noise / strength, self.accel_bias, -by_bias / strength)

    def after_travel(self, displacement_map: Array) -> "State":
        """The map turns a little with every metre that it grows, and takes the attitude and gravity with it."""
        if not self.gravity_map.any():
            return self
        metres, around_gravity = math.hypot(*displacement_map), lie.skew(self.gravity_map)
        by_turn = np.zeros((SIZE, 3))
        by_turn[ATTITUDE], by_turn[GRAVITY] = self.T_map_lidar[:3, :3].T, -around_gravity
        transition = np.eye(SIZE)
        transition[:, CURL] += (by_curl := by_turn @ (around_gravity @ displacement_map / STANDARD_GRAVITY))
        covariance = lie.carried(transition, self.covariance) + _MAP_TURN_WALK**2 * metres * by_turn @ by_turn.T
        covariance[CURL, CURL] += _CURL_WALK**2 * metres
        change = self.curl * by_curl
        return self._changed(self.T_map_lidar @ lie.exp(change[POSE]), change, covariance)

    def anchored(self, motions: Array, block: slice) -> "State":
        """Forget the error gathered along unobserved motions: the map, just extended from this pose, shares it.

        `motions` are (K, 6), and orthonormal in `block`. Their errors end up a few times the block's smallest.
        """
        shrink, spread = np.eye(SIZE), self.covariance[block, block]
        least = abs(np.linalg.eigvalsh(spread)[0])
        sizes, mixes = np.linalg.eigh(motions[:, block] @ spread @ motions[:, block].T)
        for size, motion in zip(sizes, mixes.T @ motions, strict=True):
            shrink[POSE, block] -= (1.0 - min(3 * math.sqrt(least / abs(size)), 1.0)) * np.outer(motion, motion[block])
        return replace(self, covariance=lie.carried(shrink, self.covariance))

    def at_map_start(self) -> "State":
        """The pose is exact by definition, and the platform may be doing anything."""
        return self._with_sigmas(POSE, 1e-3, 1e-4).with_twist_sigmas(*_ANY_TWIST)

    def adrift(self) -> "State":
        """When long lost, standing still is the best guess, and a poor one."""
        return replace(self, twist=0.8 * self.twist).with_twist_sigmas(*_ANY_TWIST)

    def with_twist_sigmas(self, velocity: float, rate: float) -> "State":
        return self._with_sigmas(TWIST, velocity, rate)

    def _with_sigmas(self, block: slice, linear: float, angular: float) -> "State":
        covariance = self.covariance.copy()
        covariance[block, :] = covariance[:, block] = 0.0
        covariance[block, block] = np.diag(np.repeat((linear, angular), 3) ** 2)
        return replace(self, covariance=covariance)

    def _changed(self, T_map_lidar: Array, change: Array, covariance: Array) -> "State":
        biases = self.gyro_bias + change[GYRO_BIAS], self.accel_bias + change[ACCEL_BIAS]
        twist, gravity_map = self.twist + change[TWIST], self.gravity_map + change[GRAVITY]
        return State(self.stamp_ns, T_map_lidar, twist, covariance, *biases, gravity_map, self.curl + change[CURL])


def first_state(stamp_ns: int) -> State:
    return State(stamp_ns, np.eye(4), np.zeros(6), np.zeros((SIZE, SIZE))).at_map_start()
