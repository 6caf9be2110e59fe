"""Motion models: where the lidar will be, and how it moved within a sweep."""

from dataclasses import replace
from typing import Protocol

import numpy as np

from mola_lo_py.estimation.state import POSE, SIZE, TWIST, State
from mola_lo_py.geometry import Array, lie
import os
_E = lambda k, d: float(os.environ.get(k, d))


class MotionModel(Protocol):
    def predict(self, state: State, stamp_ns: int) -> State: ...

    def path(self, state: State, times: Array) -> Array:
        """(K, 4, 4) the lidar's pose at evenly spaced times that start at 0, in seconds from the state, in its frame."""

    def steered(self, state: State, predicted: State, T_found: Array) -> State:
        """The state with the twist that would have led to `T_found`, not to its prediction."""


class ConstantTwist:
    """Without an IMU the twist stays, give or take the accelerations that this platform has lately shown."""

    _LEAST_ACCELERATION = np.repeat((_E("LA", 1.0), _E("LR", 0.2)), 3)  # m/s^2 and rad/s^2
    _FIRST_ACCELERATION = np.repeat((3.0, 3.0), 3)
    _MEMORY = 0.8
    _BEND = _E("BE", 0.2)  # How far a path strays from a constant twist, in acceleration * dt^2.
    _LONGEST_COAST_S = 3.0  # A platform unseen for longer may as well have stopped.

    def __init__(self) -> None:
        self._mean_square_acceleration = self._FIRST_ACCELERATION**2

    def acceleration_variance(self) -> Array:
        variance: Array = self._mean_square_acceleration + self._LEAST_ACCELERATION**2
        return variance

    def learn(self, before: State, after: State) -> None:
        square = ((after.twist - before.twist) / ((after.stamp_ns - before.stamp_ns) * 1e-9)) ** 2
        # What one axis just did, another may do next.
        square += np.repeat(square.reshape(2, 3).mean(axis=1), 3) * _E("MIX", 0.3)
        self._mean_square_acceleration = self._MEMORY * self._mean_square_acceleration + (1 - self._MEMORY) * square

    def predict(self, state: State, stamp_ns: int) -> State:
        dt = min((stamp_ns - state.stamp_ns) * 1e-9, self._LONGEST_COAST_S)
        step = lie.exp(state.twist * dt)
        transition, push = np.eye(SIZE), np.zeros((SIZE, 12))
        transition[POSE, POSE] = lie.adjoint(lie.inverse(step))
        transition[POSE, TWIST] = dt * _IDENTITY
        change = _IDENTITY * (dt * np.sqrt(self.acceleration_variance()))
        push[TWIST, :6], push[POSE, :6], push[POSE, 6:] = change, dt * change, self._BEND * dt * change
        covariance = lie.carried(transition, state.covariance) + push @ push.T
        return replace(state, stamp_ns=stamp_ns, T_map_lidar=state.T_map_lidar @ step, covariance=covariance)

    def path(self, state: State, times: Array) -> Array:
        return lie.exp_along(state.twist, times)

    def steered(self, state: State, predicted: State, T_found: Array) -> State:
        dt = (predicted.stamp_ns - state.stamp_ns) * 1e-9
        return replace(state, twist=lie.log(lie.inverse(state.T_map_lidar) @ T_found) / dt)


_IDENTITY = np.eye(6)
