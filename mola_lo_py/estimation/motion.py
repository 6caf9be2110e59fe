"""Motion models: where the lidar will be, and how it moved within a sweep."""

import math
from dataclasses import replace
from typing import Protocol

import numpy as np

from mola_lo_py.estimation.state import POSE, SIZE, TWIST, State
from mola_lo_py.geometry import Array, lie

_LEAST_ACCELERATION = np.repeat((2.0, 0.2), 3)  # m/s^2 and rad/s^2
_FIRST_ACCELERATION = 3.0
_MEMORY = 0.8
_BEND = 0.1  # How far a path strays from a constant twist, in acceleration * dt^2.
_LONGEST_STEP_S = 3.0  # A platform unseen for longer may as well have stopped.
_OTHER_RATES = 0.0, -0.15, 0.15, -0.3, 0.3  # rad/s
_IDENTITY = np.eye(6)


class MotionModel(Protocol):
    @property
    def lag_covariance(self) -> Array:
        """(6, 6) of the twist at the stamp about the one that the filter holds."""

    @property
    def sample_quality(self) -> tuple[float, float, float]:
        """The IMU's period, and the noise of one reading of force and of rate. NaN without an IMU."""

    def predict(self, state: State, stamp_ns: int) -> State: ...

    def path(self, state: State, times: Array) -> Array:
        """(K, 4, 4) the lidar's poses in the state's frame, at seconds from the state that start with 0."""

    def steered(self, state: State, predicted: State, T_found: Array) -> State:
        """The state with the twist that would have led to `T_found`, not to its prediction."""


class ConstantTwist:
    """Without an IMU the twist stays, give or take the accelerations that this platform has lately shown."""

    sample_quality = (math.nan,) * 3

    def __init__(self) -> None:
        self._mean_square_acceleration = np.full(6, _FIRST_ACCELERATION**2)
        self._last_step_s = 0.0

    @property
    def lag_covariance(self) -> Array:
        """The filter holds the last step's mean, which is the twist at its middle."""
        return _IDENTITY * (self._acceleration_variance() * (self._last_step_s / 2) ** 2)

    def learn(self, before: State, after: State) -> None:
        self._last_step_s = min((after.stamp_ns - before.stamp_ns) * 1e-9, _LONGEST_STEP_S)
        square = ((after.twist - before.twist) / max(self._last_step_s, 0.01)) ** 2
        self._mean_square_acceleration += (1 - _MEMORY) * (square - self._mean_square_acceleration)

    def predict(self, state: State, stamp_ns: int) -> State:
        dt = min((stamp_ns - state.stamp_ns) * 1e-9, _LONGEST_STEP_S)
        step = lie.exp(state.twist * dt)
        transition, push = np.eye(SIZE), np.zeros((SIZE, 12))
        transition[POSE, POSE] = lie.adjoint(lie.inverse(step))
        transition[POSE, TWIST] = dt * _IDENTITY
        change = _IDENTITY * (dt * np.sqrt(self._acceleration_variance()))
        push[TWIST, :6], push[POSE, :6], push[POSE, 6:] = change, dt * change, _BEND * dt * change
        covariance = lie.carried(transition, state.covariance) + push @ push.T
        return replace(state, stamp_ns=stamp_ns, T_map_lidar=state.T_map_lidar @ step, covariance=covariance)

    def one_step_on(self, state: State, stamp_ns: int) -> State:
        """The prediction if only as much time has really passed as in the last step."""
        return self.predict(replace(state, stamp_ns=stamp_ns - round(self._last_step_s * 1e9)), stamp_ns)

    def turning_otherwise(self, state: State, stamp_ns: int) -> list[State]:
        """The predictions if it has gone straight, or veered either way about the lidar's z axis."""
        twists = (np.append(state.twist[:3], (0.0, 0.0, rate)) for rate in _OTHER_RATES)
        return [self.predict(replace(state, twist=twist), stamp_ns) for twist in twists]

    def path(self, state: State, times: Array) -> Array:
        return lie.exp_along(state.twist, times)

    def steered(self, state: State, predicted: State, T_found: Array) -> State:
        dt = (predicted.stamp_ns - state.stamp_ns) * 1e-9
        return replace(state, twist=lie.log(lie.inverse(state.T_map_lidar) @ T_found) / dt)

    def _acceleration_variance(self) -> Array:
        variance: Array = self._mean_square_acceleration + _LEAST_ACCELERATION**2
        return variance
