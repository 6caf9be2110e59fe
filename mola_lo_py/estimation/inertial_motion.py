"""The motion model of a sound IMU."""

import math
from dataclasses import replace

import numpy as np

from mola_lo_py.estimation.state import (
    ACCEL_BIAS,
    ATTITUDE,
    CURL,
    GRAVITY,
    GYRO_BIAS,
    POSITION,
    RATE,
    SIZE,
    VELOCITY,
    State,
)
from mola_lo_py.geometry import Array, lie
from mola_lo_py.inertial import STANDARD_GRAVITY
from mola_lo_py.inertial.integration import integrate, reading_at
from mola_lo_py.inertial.readings import Readings

# Those of an ordinary MEMS part. What a worse one adds is measured from its samples and from its surprises.
_FIRST_GYRO_BIAS, _FIRST_ACCEL_BIAS, _FIRST_GRAVITY = 0.02, 0.1, 3.0  # rad/s, m/s^2, m/s^2
_FIRST_CURL = 3e-5  # rad per metre, or 2 degrees a kilometre.
_LEAST_DENSITY = np.repeat((3e-3, 3e-4), 3)  # m/s^2 and rad/s, per root hertz
_GYRO_BIAS_WALK, _ACCEL_BIAS_WALK = 5e-5, 5e-4  # per root second
_SCALE_ERROR = 0.003  # Also stands for a mount that is slightly turned.
_TIMING_ERROR_S = 0.001
_STEP_S = 0.01
_I = np.eye(3)


class Window:
    """The samples that bear on one scan."""

    def __init__(self, readings: Readings, start_ns: int, end_ns: int) -> None:
        times, samples = readings.between(start_ns, end_ns, margin=3)
        has_rates = np.isfinite(samples[:, 3])
        self.end_ns, self.times, self.samples = end_ns, times[has_rates], samples[has_rates]
        self._start_s = (start_ns - end_ns) * 1e-9

    def longest_hold_s(self) -> float:
        """The farthest that any instant is from a sample."""
        if len(self.times) == 0:
            return math.inf
        instants = np.concatenate(((self._start_s, 0.0), (self.times[1:] + self.times[:-1]) / 2)).clip(self._start_s, 0)
        after = self.times.searchsorted(instants)
        gaps = self.times.take(after, mode="clip") - instants, instants - self.times.take(after - 1, mode="clip")
        return float(np.abs(gaps).min(axis=0).max())

    def roughness(self) -> Array:
        """(6,) noise densities squared, by how far samples stray from the line between their neighbours."""
        if len(self.times) < 3:
            return np.zeros(6)
        bends = self.samples[2:] - 2 * self.samples[1:-1] + self.samples[:-2]
        period_s = (self.times[-1] - self.times[0]) / (len(self.times) - 1)
        density: Array = np.square(bends).reshape(-1, 2, 3).mean(axis=(0, 2)).repeat(3) / 6 * period_s
        return density


class InertialMotion:
    """The state is the lidar's; the lever arm carries its velocity to the IMU and back."""

    def __init__(self, window: Window, lever_arm: Array, distrust: Array) -> None:
        """`distrust` multiplies the noise variances of the accelerometer and of the gyroscope."""
        self.end_ns = window.end_ns
        self._window = window
        self._lever_arm, self._lever = lever_arm, lie.skew(lever_arm)
        self._distrust = distrust.repeat(3)

    def started(self, state: State) -> State:
        """The state with its inertial part begun afresh."""
        near = np.abs(self._window.times - self._seconds(state)).argsort()[:20]
        force_map = state.T_map_lidar[:3, :3] @ self._window.samples[near, :3].mean(axis=0)
        up_map = force_map / math.hypot(*force_map) if force_map.any() else _I[2]
        gravity_map = -STANDARD_GRAVITY * up_map
        covariance, inertial = state.covariance.copy(), slice(GYRO_BIAS.start, SIZE)
        covariance[inertial, :] = covariance[:, inertial] = 0.0
        covariance[GYRO_BIAS, GYRO_BIAS] = _FIRST_GYRO_BIAS**2 * _I
        covariance[ACCEL_BIAS, ACCEL_BIAS] = _FIRST_ACCEL_BIAS**2 * _I
        covariance[CURL, CURL] = _FIRST_CURL**2
        along = _FIRST_GRAVITY**2 / STANDARD_GRAVITY
        covariance[GRAVITY, GRAVITY] = _FIRST_GRAVITY**2 * _I + (along**2 - _FIRST_GRAVITY**2) * np.outer(
            up_map, up_map
        )
        state = State(state.stamp_ns, state.T_map_lidar, state.twist, covariance, gravity_map=gravity_map)
        return replace(state, twist=np.concatenate((state.twist[:3], self._reading(state, self._seconds(state))[3:])))

    def steered(self, state: State, predicted: State, T_found: Array) -> State:
        dt = (predicted.stamp_ns - state.stamp_ns) * 1e-9
        missing = (T_found[:3, 3] - predicted.T_map_lidar[:3, 3]) @ state.T_map_lidar[:3, :3] / dt
        return replace(state, twist=state.twist + np.concatenate((missing, np.zeros(3))))

    def mean_rate(self, start_ns: int) -> Array:
        """The gyroscope's own, with its bias, from `start_ns` to the window's end."""
        dt = (self._window.end_ns - start_ns) * 1e-9
        poses, _ = integrate(self._window.times, self._window.samples, np.array((-dt, 0.0)))
        return lie.log_rotation(poses[1, :3, :3]) / dt

    def path(self, state: State, times: Array) -> Array:
        return self._moved(state, times)[0]

    def predict(self, state: State, stamp_ns: int) -> State:
        dt = (stamp_ns - state.stamp_ns) * 1e-9
        steps = math.ceil(dt / _STEP_S)
        path, velocity_change = self._moved(state, np.arange(steps + 1) * (dt / steps))
        step, R_map = path[-1], state.T_map_lidar[:3, :3]
        gravity = state.gravity_map @ R_map
        first, last = self._reading(state, self._seconds(state)), self._reading(state, self._seconds(state) + dt)
        imu_velocity = (self._imu_velocity(state) + gravity * dt + velocity_change) @ step[:3, :3]
        twist = np.concatenate((imu_velocity + self._lever @ last[3:], last[3:]))

        transition = self._transition(path, dt, R_map, gravity, velocity_change, imu_velocity)
        covariance = lie.carried(transition, state.covariance) + self._noise(dt, step, last - first, imu_velocity)
        T_map_lidar = state.T_map_lidar @ step
        predicted = replace(state, stamp_ns=stamp_ns, T_map_lidar=T_map_lidar, twist=twist, covariance=covariance)
        return predicted.with_plausible_gravity(state.gravity_map + R_map @ velocity_change / dt, dt)

    def _seconds(self, state: State) -> float:
        return (state.stamp_ns - self._window.end_ns) * 1e-9

    def _unbiased(self, state: State) -> Array:
        samples: Array = self._window.samples - np.concatenate((state.accel_bias, state.gyro_bias))
        return samples

    def _reading(self, state: State, time: float) -> Array:
        force, rate, _ = reading_at(self._window.times, self._window.samples, time, 0)
        reading: Array = np.array(force + rate) - np.concatenate((state.accel_bias, state.gyro_bias))
        return reading

    def _imu_velocity(self, state: State) -> Array:
        velocity: Array = state.twist[:3] - self._lever @ state.twist[3:]
        return velocity

    def _moved(self, state: State, times: Array) -> tuple[Array, Array]:
        """The lidar's path, and the change of velocity that the accelerometer felt over all of it."""
        path, velocities = integrate(self._window.times, self._unbiased(state), times + self._seconds(state))
        gravity, elapsed = state.gravity_map @ state.T_map_lidar[:3, :3], times[:, None]
        unfelt = elapsed * (self._imu_velocity(state) + 0.5 * elapsed * gravity)
        path[:, :3, 3] += unfelt + self._lever_arm - path[:, :3, :3] @ self._lever_arm
        return path, velocities[-1]

    def _transition(
        self, path: Array, dt: float, R_map: Array, gravity: Array, velocity_change: Array, imu_velocity: Array
    ) -> Array:
        """How the error of the state carries over to the prediction."""
        back, rotations = path[-1, :3, :3].T, path[:, :3, :3]
        # The integral of the rotation over the step, and the integral of that, by the trapezoid rule.
        weights = np.full(len(path), dt / (len(path) - 1))
        weights[0] = weights[-1] = weights[0] / 2
        once, twice = (np.array((weights, weights * np.linspace(dt, 0, len(path)))) @ rotations.reshape(-1, 9)).reshape(
            2, 3, 3
        )
        swing = lie.skew(velocity_change) @ once

        gravity_error, velocity_error = np.zeros((2, 3, SIZE))
        gravity_error[:, ATTITUDE], gravity_error[:, GRAVITY] = lie.skew(gravity), R_map.T
        velocity_error[:, VELOCITY], velocity_error[:, RATE] = _I, -self._lever
        moved, sped = dt * (velocity_error + 0.5 * dt * gravity_error), velocity_error + dt * gravity_error
        moved[:, POSITION] = _I
        moved[:, ATTITUDE] -= lie.skew(path[-1, :3, 3])
        moved[:, ACCEL_BIAS], sped[:, ACCEL_BIAS] = -twice, -once
        moved[:, GYRO_BIAS], sped[:, GYRO_BIAS] = swing * (dt / 6), swing / 2

        F, turn_by_bias = np.eye(SIZE), -back @ once
        F[POSITION], F[VELOCITY] = back @ moved, back @ sped
        F[POSITION, GYRO_BIAS] += self._lever @ turn_by_bias
        F[VELOCITY, GYRO_BIAS] += lie.skew(imu_velocity) @ turn_by_bias - self._lever
        F[ATTITUDE, ATTITUDE], F[ATTITUDE, GYRO_BIAS] = back, turn_by_bias
        F[RATE, RATE], F[RATE, GYRO_BIAS] = 0.0, -_I
        return F

    def _noise(self, dt: float, step: Array, change: Array, imu_velocity: Array) -> Array:
        """`change` is that of the reading over the step: what a small error of timing would add."""
        window = self._window
        density = np.maximum(_LEAST_DENSITY**2, window.roughness())
        turn = lie.log_rotation(step[:3, :3])
        spread = np.ptp(window.samples, axis=0)
        sizes = np.repeat((math.hypot(*spread[:3]) * dt, math.hypot(*turn)), 3)
        changes = np.repeat((math.hypot(*change[:3]), math.hypot(*change[3:])), 3)
        held = np.repeat((math.hypot(*spread[:3]), math.hypot(*spread[3:])), 3) * max(-window.times[-1], 0.0) / 2
        variances = (
            density * dt + (_SCALE_ERROR * sizes) ** 2 + (_TIMING_ERROR_S * changes) ** 2 + held**2
        ) * self._distrust
        speed_error, turn_error = np.sqrt(variances[[0, 3]])

        push = np.zeros((SIZE, 18))
        push[VELOCITY, 0:3], push[POSITION, 0:3] = speed_error * _I, speed_error * dt / 2 * _I
        push[POSITION, 3:6] = speed_error * dt / math.sqrt(12) * _I
        push[ATTITUDE, 6:9], push[POSITION, 6:9] = turn_error * _I, turn_error * self._lever
        push[VELOCITY, 6:9] = turn_error * lie.skew(imu_velocity)
        push[RATE, 9:12], push[VELOCITY, 9:12] = turn_error / dt * _I, turn_error / dt * self._lever
        push[GYRO_BIAS, 12:15] = _GYRO_BIAS_WALK * math.sqrt(dt) * _I
        push[ACCEL_BIAS, 15:18] = _ACCEL_BIAS_WALK * math.sqrt(dt) * _I
        noise: Array = push @ push.T
        return noise
