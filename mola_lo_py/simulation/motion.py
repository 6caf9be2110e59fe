"""The platform's pose as a smooth function of time."""

import numpy as np
from scipy.spatial.transform import Rotation

from mola_lo_py.geometry import Array
from mola_lo_py.simulation.platforms import Platform
from mola_lo_py.simulation.route import smooth
from mola_lo_py.simulation.scenario import Scenario, Triple
from mola_lo_py.simulation.world import World

_STEP_S = 0.125
_BLUR_S = 3 * _STEP_S
"""How far smoothing spreads a change of acceleration."""
_MARGIN_S = 5.0


def transform(xyz: Triple | Array, rpy_deg: Triple) -> Array:
    """(4, 4) from a position and ROS's roll, pitch and yaw about fixed axes."""
    T = np.eye(4)
    T[:3, :3] = Rotation.from_euler("xyz", rpy_deg, degrees=True).as_matrix()
    T[:3, 3] = xyz
    return T


class Progress:
    """Distance along the route over time, with `speed` and `acceleration` as its derivatives."""

    def __init__(self, scenario: Scenario, platform: Platform) -> None:
        self.cruise = min(platform.speed, scenario.habitat.speed_limit) if scenario.speed is None else scenario.speed
        variation = scenario.habitat.speed_variation if scenario.speed_variation is None else scenario.speed_variation
        self.top_speed = max(self.cruise * (1 + variation), scenario.start_speed or 0.0)
        times, speeds = _plan(scenario, self.cruise, variation, scenario.acceleration or platform.acceleration)
        grid = np.arange(-_MARGIN_S, scenario.duration_s + _MARGIN_S, _STEP_S)
        self.speed = smooth(np.interp(grid, times, speeds), grid[0], _STEP_S)
        self.acceleration = self.speed.derivative()
        self._travelled = self.speed.antiderivative()
        self._start_m, self.sense = scenario.return_from_m or 0.0, 1 if scenario.return_from_m is None else -1

    def distance(self, time_s: Array | float) -> Array:
        return np.asarray(self._travelled(time_s) - self._travelled(0.0))

    def place(self, time_s: Array | float) -> Array:
        return np.asarray(self._start_m + self.sense * self.distance(time_s))


def _plan(scenario: Scenario, cruise: float, variation: float, acceleration: float) -> tuple[list[float], list[float]]:
    """The corners of a piecewise linear speed."""
    rng = scenario.random("speed")
    if scenario.rest_s:
        times, speeds = [scenario.rest_s + _BLUR_S], [0.0]
    else:
        # The first ramp begins before time 0, so that the run opens in the midst of it, at the very speed asked for.
        start = cruise if scenario.start_speed is None else scenario.start_speed
        times, speeds = [-_BLUR_S], [start - np.sign(cruise - start) * acceleration * _BLUR_S]

    def reach(speed: float, rate: float, hold_s: float) -> None:
        arrival = times[-1] + abs(speed - speeds[-1]) / rate
        times.extend([arrival, arrival + hold_s])
        speeds.extend([speed, speed])

    reach(cruise, acceleration, scenario.stop_every_s or 1.0)
    faster = rng.choice([-1, 1])
    while times[-1] < scenario.duration_s + _MARGIN_S:
        faster = -faster
        target = cruise * (1 + faster * variation * rng.uniform(0.5, 1))
        if scenario.stop_every_s:
            reach(0.0, acceleration, rng.uniform(1, 2) + 2 * _BLUR_S)
            reach(target, acceleration, scenario.stop_every_s * rng.uniform(0.7, 1.3))
        else:
            reach(target, acceleration * rng.uniform(0.3, 0.7), rng.uniform(0.5, 2))
    return times, speeds


class Motion:
    def __init__(self, world: World, platform: Platform, progress: Progress, T_body_base: Array) -> None:
        self._world, self._platform, self._progress, self._T_body_base = world, platform, progress, T_body_base

    def T_world_base(self, time_s: Array) -> Array:
        """(N, 4, 4) at (N,) times."""
        route, platform, progress = self._world.route, self._platform, self._progress
        s, speed = progress.place(time_s), progress.speed(time_s)
        liveliness = np.tanh(2.5 * speed / (progress.cruise or progress.top_speed or 1.0)) ** 2
        ahead, aside, up, roll, pitch, yaw = (liveliness * waves(time_s) for waves in platform.sway)

        xy = route.position(s + ahead, platform.weave(s) + aside)
        course = route.heading(s) + np.arctan(platform.weave.derivative()(s)) + np.pi * (progress.sense < 0)
        ground = self._world.hills(xy) if platform.flies else self._world.ground(xy)
        slope_ahead, slope_left = self._slope(xy, course), self._slope(xy, course + np.pi / 2)
        lean_ahead = np.arctan(platform.lean * progress.acceleration(time_s))
        lean_left = np.arctan(platform.lean * speed**2 * route.curvature(s) * progress.sense)

        stance = np.column_stack([slope_left - lean_left, lean_ahead - slope_ahead, course])
        gesture = np.column_stack([roll, pitch, yaw + platform.crab])
        T_world_body = np.tile(np.eye(4), (len(time_s), 1, 1))
        T_world_body[:, :3, :3] = _matrices(stance) @ _matrices(gesture)
        T_world_body[:, :3, 3] = np.column_stack([xy, ground + platform.height_m + up])
        poses: Array = T_world_body @ self._T_body_base
        return poses

    def _slope(self, xy: Array, bearing: Array) -> Array:
        span = self._platform.wheelbase_m
        if not span:
            return np.zeros(len(xy))
        reach = span / 2 * np.column_stack([np.cos(bearing), np.sin(bearing)])
        return np.asarray(np.arctan((self._world.ground(xy + reach) - self._world.ground(xy - reach)) / span))


def _matrices(rpy: Array) -> Array:
    """(N, 3, 3) as `Rotation.from_euler("xyz", rpy)`, which is too slow for the thousands of poses in a sweep."""
    (cr, cp, cy), (sr, sp, sy) = np.cos(rpy.T), np.sin(rpy.T)
    rows = [
        [cy * cp, cy * sp * sr - sy * cr, cy * sp * cr + sy * sr],
        [sy * cp, sy * sp * sr + cy * cr, sy * sp * cr - cy * sr],
        [-sp, cp * sr, cp * cr],
    ]
    return np.array(rows).transpose(2, 0, 1)
