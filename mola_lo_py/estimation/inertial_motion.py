"""The motion model of a sound IMU."""

import math
from dataclasses import replace

import numpy as np

from mola_lo_py.estimation.propagation import process_noise, transition
from mola_lo_py.estimation.state import (
    ACCEL_BIAS,
    CURL,
    GRAVITY,
    GYRO_BIAS,
    SIZE,
    State,
)
from mola_lo_py.geometry import Array, lie
from mola_lo_py.inertial import STANDARD_GRAVITY
from mola_lo_py.inertial.integration import integrate, reading_at
from mola_lo_py.inertial.window import Window

# Those of an ordinary MEMS part. What a worse one adds is measured from its samples and from its surprises.
_FIRST_GYRO_BIAS, _FIRST_ACCEL_BIAS, _FIRST_GRAVITY = 0.02, 0.1, 3.0  # rad/s, m/s^2, m/s^2
_FIRST_CURL = 3e-5  # rad per metre, or 2 degrees a kilometre.
_LEAST_DENSITIES = 3e-3, 3e-4  # m/s^2 and rad/s, per root hertz
_SCALE_ERROR = 0.003  # Also stands for a mount that is slightly turned.
_TIMING_ERROR_S = 0.001
_MOST_DOUBT = 1.0  # m/s^2 or rad/s. Vaguer than this, a doubted IMU would predict worse than none at all.
_STEP_S = 0.01
_I = np.eye(3)


class InertialMotion:
    """The state is the lidar's; the lever arm carries its velocity to the IMU and back."""

    def __init__(self, window: Window, lever_arm: Array, distrust: Array) -> None:
        """`distrust` multiplies the noise variances of the accelerometer and of the gyroscope."""
        self.end_ns = window.end_ns
        self._window = window
        self._lever_arm, self._lever = lever_arm, lie.skew(lever_arm)
        self._distrust = distrust.tolist()

    @property
    def lag_covariance(self) -> Array:
        """The rate at the stamp is one reading's, with all its noise, while the filter reckons with a step's mean."""
        by_noise = np.vstack((self._lever, _I)) * self._window.rate.noise
        covariance: Array = by_noise @ by_noise.T
        return covariance

    @property
    def sample_quality(self) -> tuple[float, float, float]:
        return self._window.period_s, self._window.force.noise, self._window.rate.noise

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

        F = transition(path, dt, state.T_map_lidar, gravity, velocity_change, imu_velocity, self._lever)
        covariance = lie.carried(F, state.covariance) + self._noise(dt, step, last - first, imu_velocity)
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

    def _noise(self, dt: float, step: Array, change: Array, imu_velocity: Array) -> Array:
        """`change` is that of the reading over the step: what a small error of timing would add."""
        window, changes = self._window, change.reshape(2, 3).tolist()
        sizes = window.force.spread * dt, math.hypot(*lie.log_rotation(step))
        held_s, sigmas = max(-float(window.times[-1]), 0.0), []
        for index, channel in enumerate((window.force, window.rate)):
            white = max(_LEAST_DENSITIES[index], channel.noise * math.sqrt(window.period_s)) * math.sqrt(dt)
            errors = (
                _SCALE_ERROR * sizes[index],
                _TIMING_ERROR_S * math.hypot(*changes[index]),
                channel.spread * held_s / 2,
            )
            sigma = math.hypot(white, *errors)
            sigmas.append(max(min(sigma * math.sqrt(self._distrust[index]), _MOST_DOUBT * dt), sigma))
        return process_noise(dt, sigmas[0], sigmas[1], self._lever, imu_velocity)
