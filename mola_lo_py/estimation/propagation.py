"""How the error of the state carries over an inertial prediction, and what the IMU's noise adds to it."""

import math

import numpy as np

from mola_lo_py.estimation import state
from mola_lo_py.geometry import Array
from mola_lo_py.geometry.lie import skew
from mola_lo_py.geometry.matrices import product, transposed
from mola_lo_py.jit import kernel

_GYRO_BIAS_WALK, _ACCEL_BIAS_WALK = 5e-5, 5e-4  # per root second
_POSITION, _ATTITUDE, _VELOCITY, _RATE, _GYRO_BIAS, _ACCEL_BIAS, _GRAVITY = (block.start for block in state.BLOCKS)
_SIZE = state.SIZE


@kernel
def transition(
    path: Array, dt: float, T_map_lidar: Array, gravity: Array, felt_velocity: Array, imu_velocity: Array, lever: Array
) -> Array:
    """`path` is evenly spaced over the step. `imu_velocity` is in the axes of its end, the rest of its start."""
    one, back, once, twice = _identity(3), np.zeros((3, 3)), np.zeros((3, 3)), np.zeros((3, 3))
    _add(back, 0, 0, 1.0, transposed(path[-1]))
    # The integral of the rotation over the step, and the integral of that, by the trapezoid rule.
    steps = len(path) - 1
    for k in range(steps + 1):
        weight = dt / steps * (1.0 if 0 < k < steps else 0.5)
        _add(once, 0, 0, weight, path[k])
        _add(twice, 0, 0, weight * dt * (1.0 - k / steps), path[k])
    swing, turn_by_bias = product(skew(felt_velocity), once), product(back, once)

    F = _identity(_SIZE)
    # Velocity is the first integral of these errors and position the second, both then turned to the new axes.
    for row, held, grown, by_force, by_swing in (
        (_POSITION, dt, dt * dt / 2, twice, dt / 6),
        (_VELOCITY, 1.0, dt, once, 0.5),
    ):
        _add(F, row, row, -1.0, one)
        _add(F, row, _VELOCITY, held, back)
        _add(F, row, _RATE, -held, product(back, lever))
        _add(F, row, _ATTITUDE, grown, product(back, skew(gravity)))
        _add(F, row, _GRAVITY, grown, transposed(product(T_map_lidar, path[-1])))
        _add(F, row, _ACCEL_BIAS, -1.0, product(back, by_force))
        _add(F, row, _GYRO_BIAS, by_swing, product(back, swing))
    _add(F, _POSITION, _POSITION, 1.0, back)
    _add(F, _POSITION, _ATTITUDE, -1.0, product(back, skew(transposed(path[-1])[3])))
    _add(F, _POSITION, _GYRO_BIAS, -1.0, product(lever, turn_by_bias))
    _add(F, _VELOCITY, _GYRO_BIAS, -1.0, product(skew(imu_velocity), turn_by_bias))
    _add(F, _VELOCITY, _GYRO_BIAS, -1.0, lever)
    for row, by_bias in ((_ATTITUDE, turn_by_bias), (_RATE, one)):
        _add(F, row, row, -1.0, one)
        _add(F, row, _GYRO_BIAS, -1.0, by_bias)
    _add(F, _ATTITUDE, _ATTITUDE, 1.0, back)
    return F


@kernel
def process_noise(dt: float, speed_error: float, turn_error: float, lever: Array, imu_velocity: Array) -> Array:
    """The two errors are standard deviations over the step."""
    one, push = _identity(3), np.zeros((_SIZE, 18))
    _add(push, _VELOCITY, 0, speed_error, one)
    _add(push, _POSITION, 0, speed_error * dt / 2, one)
    _add(push, _POSITION, 3, speed_error * dt / math.sqrt(12.0), one)
    _add(push, _ATTITUDE, 6, turn_error, one)
    _add(push, _POSITION, 6, turn_error, lever)
    _add(push, _VELOCITY, 6, turn_error, skew(imu_velocity))
    _add(push, _RATE, 9, turn_error / dt, one)
    _add(push, _VELOCITY, 9, turn_error / dt, lever)
    _add(push, _GYRO_BIAS, 12, _GYRO_BIAS_WALK * math.sqrt(dt), one)
    _add(push, _ACCEL_BIAS, 15, _ACCEL_BIAS_WALK * math.sqrt(dt), one)
    return product(push, transposed(push))


@kernel
def _identity(size: int) -> Array:
    identity = np.zeros((size, size))
    for i in range(size):
        identity[i, i] = 1.0
    return identity


@kernel
def _add(matrix: Array, row: int, column: int, factor: float, block: Array) -> None:
    """Add a multiple of the block's upper left 3x3, at this row and column."""
    for i in range(3):
        for j in range(3):
            matrix[row + i, column + j] += factor * block[i, j]
