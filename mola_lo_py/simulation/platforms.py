"""What carries the sensors: its size, its pace, and how it shakes."""

from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from mola_lo_py.simulation.scenario import Scenario, Triple
from mola_lo_py.simulation.waves import Waves, sines, wobble

GRAVITY = 9.80665


@dataclass(frozen=True)
class Platform:
    speed: float
    acceleration: float
    height_m: float
    """Of the base frame above the ground."""
    lidar_xyz: Triple
    imu_xyz: Triple
    weave: Waves
    """The sideways offset from the route, over distance."""
    sway: tuple[Waves, Waves, Waves, Waves, Waves, Waves]
    """x, y, z, roll, pitch and yaw over time. It fades out as the platform stops."""
    wheelbase_m: float = 0.0
    """The span over which it follows the ground's slope. 0: it stays upright."""
    lean: float = 0.0
    """Radians of tilt into an acceleration of 1 m/s^2. A sprung body leans the other way."""
    crab: float = 0.0
    """The angle between where it faces and where it goes."""
    flies: bool = False


def platform(scenario: Scenario, headroom_m: float) -> Platform:
    rng = scenario.random("platform")
    match scenario.motion or scenario.habitat.motion:
        case "car":
            return _car(rng)
        case "robot":
            return _robot(rng)
        case "handheld":
            return _handheld(rng, np.radians(scenario.turn_rate_deg_s))
        case "legged":
            return _legged(rng)
        case _:
            return _drone(rng, headroom_m)


def _car(rng: Generator) -> Platform:
    still = sines(0, 0, 0)
    bounce = wobble(rng, 0.008, 0.5, 1.2) + wobble(rng, 1e-4, 0.06, 0.12)
    sway = (still, still, bounce, wobble(rng, 0.005, 0.5, 1.5), wobble(rng, 0.005, 0.5, 1.5), still)
    weave = wobble(rng, 0.25, 90, 250)
    return Platform(30, 2.0, 0.35, (1.1, 0, 1.5), (0.4, -0.3, 0.6), weave, sway, wheelbase_m=2.7, lean=-0.007)


def _robot(rng: Generator) -> Platform:
    still = sines(0, 0, 0)
    rattle = wobble(rng, 1e-4, 0.06, 0.2)
    sway = (still, still, rattle, wobble(rng, 0.001, 0.15, 0.6), wobble(rng, 0.001, 0.15, 0.6), still)
    weave = wobble(rng, 0.2, 6, 15)
    return Platform(1.5, 0.7, 0.1, (0.2, 0, 0.6), (-0.1, 0.08, 0.15), weave, sway, wheelbase_m=0.5)


def _handheld(rng: Generator, turn_rate: float) -> Platform:
    # An arm swings through about a radian each way at most, so a faster swing is a more frequent one.
    pace = max(turn_rate, 2.5)

    def swing(share: float, relative_pace: float) -> Waves:
        frequency = pace * relative_pace * rng.uniform(0.95, 1.05)
        return sines(share * turn_rate / frequency, frequency, rng.uniform(0, 2 * np.pi))

    steps = sines(0.02, 2 * np.pi * rng.uniform(1.6, 2.0), rng.uniform(0, 2 * np.pi))
    x, y, z = (wobble(rng, 0.08, 1, 4) for _ in range(3))
    roll = swing(0.2, 1.3) + wobble(rng, 0.06, 2, 8)
    pitch = swing(0.25, 0.8) + wobble(rng, 0.1, 2, 8)
    sway = (x, y, z + steps, roll, pitch, swing(0.85, 0.9) + swing(0.15, 1.45))
    weave = wobble(rng, 0.12, 5, 12)
    return Platform(1.3, 0.8, 1.4, (0.05, 0, 0.12), (-0.03, 0.04, 0.03), weave, sway, crab=rng.uniform(-0.7, 0.7))


def _legged(rng: Generator) -> Platform:
    """A trot: diagonal pairs of feet land in turn, each with a short shock upward, backward and to its side."""
    stride, phase = 2 * np.pi * rng.uniform(1.7, 2.1), rng.uniform(0, 2 * np.pi)

    def shocks(peak: float, harmonics: range) -> Waves:
        """The displacement whose acceleration is a train of pulses of height `peak`."""
        k = np.array(harmonics)
        weights = np.exp(-((k / 10) ** 2))
        return sines(-peak * weights / weights.sum() / (k * stride) ** 2, k * stride, k * phase + np.pi / 2)

    every_footfall, alternating = range(2, 18, 2), range(1, 17, 2)
    sway = (
        shocks(-4, every_footfall),
        shocks(3, alternating),
        shocks(12, every_footfall) + wobble(rng, 0.01, 0.7, 3),
        shocks(14, alternating) + wobble(rng, 0.02, 0.7, 3),
        shocks(25, every_footfall) + wobble(rng, 0.02, 0.7, 3),
        wobble(rng, 0.04, 0.5, 3),
    )
    weave, crab = wobble(rng, 0.15, 5, 12), rng.uniform(-0.3, 0.3)
    return Platform(1.2, 0.8, 0.45, (0.2, 0, 0.2), (-0.05, 0.03, 0.04), weave, sway, wheelbase_m=0.6, crab=crab)


def _drone(rng: Generator, headroom_m: float) -> Platform:
    x, y = (wobble(rng, 0.03, 2, 6) for _ in range(2))
    climb = wobble(rng, 0.22 * headroom_m, 4, 15) + wobble(rng, 3e-5, 0.025, 0.05)
    sway = (x, y, climb, wobble(rng, 0.07, 0.7, 3), wobble(rng, 0.07, 0.7, 3), wobble(rng, 1.2, 6, 20))
    weave, crab = wobble(rng, 0.25, 12, 40), rng.uniform(-np.pi, np.pi)
    mounts = (0.05, 0.0, 0.12), (-0.04, 0.03, 0.0)
    return Platform(5, 2.0, 0.62 * headroom_m, *mounts, weave, sway, lean=1 / GRAVITY, crab=crab, flies=True)
