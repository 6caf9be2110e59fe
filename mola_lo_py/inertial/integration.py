"""Integrating IMU samples into motion, without gravity and without the starting velocity."""

import numpy as np

from mola_lo_py.geometry import Array
from mola_lo_py.geometry.lie import turn_in_place
from mola_lo_py.geometry.vectors import Vector, add_scaled, put_vector, rotated, scaled, subtract, vector_at
from mola_lo_py.jit import kernel

FORCE, RATE = 0, 3


@kernel
def integrate(sample_times: Array, samples: Array, times: Array) -> tuple[Array, Array]:
    """(K, 4, 4) poses and (K, 3) changes of velocity at `times`, in the IMU's frame at times[0].

    `times` may run backwards. `samples` are (N, 6) specific force and rate, taken as linear between their times.
    """
    poses, velocities = np.zeros((len(times), 4, 4)), np.zeros((len(times), 3))
    T = np.zeros((4, 4))
    T[0, 0] = T[1, 1] = T[2, 2] = T[3, 3] = 1.0
    position, velocity, now, index = (0.0, 0.0, 0.0), (0.0, 0.0, 0.0), times[0], 0
    force, rate, index = reading_at(sample_times, samples, now, index)
    for k in range(len(times)):
        while now != times[k]:
            then = _next_stop(sample_times, index, now, times[k])
            dt, before = then - now, rotated(T, force)
            force, next_rate, index = reading_at(sample_times, samples, then, index)
            turn_in_place(T, scaled(0.5 * dt, add_scaled(rate, 1.0, next_rate)))
            after = rotated(T, force)
            position = add_scaled(add_scaled(position, dt, velocity), dt * dt / 6.0, add_scaled(after, 2.0, before))
            velocity = add_scaled(velocity, 0.5 * dt, add_scaled(before, 1.0, after))
            now, rate = then, next_rate
        T[0, 3], T[1, 3], T[2, 3] = position
        put_vector(velocities, k, 0, velocity)
        for row in range(4):
            for column in range(4):
                poses[k, row, column] = T[row, column]
    return poses, velocities


@kernel
def reading_at(sample_times: Array, samples: Array, time: float, index: int) -> tuple[Vector, Vector, int]:
    """Force, rate, and the index of the last sample not after `time` (or 0). Beyond the ends a reading is held."""
    while index + 1 < len(sample_times) and sample_times[index + 1] <= time:
        index += 1
    while index > 0 and sample_times[index] > time:
        index -= 1
    following, share = index, 0.0
    if index + 1 < len(sample_times) and time > sample_times[index]:
        following, share = index + 1, (time - sample_times[index]) / (sample_times[index + 1] - sample_times[index])
    force, rate = vector_at(samples, index, FORCE), vector_at(samples, index, RATE)
    force = add_scaled(force, share, subtract(vector_at(samples, following, FORCE), force))
    return force, add_scaled(rate, share, subtract(vector_at(samples, following, RATE), rate)), index


@kernel
def _next_stop(sample_times: Array, index: int, now: float, goal: float) -> float:
    """The nearest sample's time strictly between now and the goal, or else the goal. No sample is stepped over."""
    for near in range(max(index - 1, 0), min(index + 2, len(sample_times))):
        if (sample_times[near] - now) * (goal - sample_times[near]) > 0.0:
            goal = sample_times[near]
    return goal
