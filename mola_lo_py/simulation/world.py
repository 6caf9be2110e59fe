"""A world is built around its route, one stretch at a time, so that any length fits in bounded memory."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.random import Generator

from mola_lo_py.geometry import Array
from mola_lo_py.simulation.route import Route
from mola_lo_py.simulation.scenario import Scenario
from mola_lo_py.simulation.shapes import HALF_X, HALF_Y, VX, VZ, Shape, X, Y, Z, bar, moved, table
from mola_lo_py.simulation.waves import Relief, wobble

STRETCH_M = 40.0
_REACH_M = 100.0
"""Nothing that a stretch holds is farther than this from its middle."""
_LANE_PERIOD_M = 700.0
"""Traffic repeats after this distance, which is more than any lidar spans."""


@dataclass(frozen=True)
class Lane:
    """Vehicles or people that move along the route, `left` metres to its side."""

    prop: Callable[[Generator], list[Shape]]
    left: float
    speed: float
    spacing_m: float


class World:
    """Ground, fixed shapes and traffic. Subclasses lay out a route and furnish its stretches."""

    headroom_m = 3.5
    """The height that is kept free above the route."""
    largest_object_m = 28.0
    """Anything wider is a wall, kerb or rail, which `moved_share` leaves alone."""

    def __init__(
        self, scenario: Scenario, route: Route, lanes: list[Lane], hills_m: float = 0.0, bumps_m: float = 0.0
    ) -> None:
        self.route = route
        self._scenario = scenario
        rng = scenario.random("ground")
        self.hills = Relief(rng, wobble(rng, hills_m, 200, 700, count=4))
        self.bumps = Relief(rng, wobble(rng, bumps_m, 7, 30, count=8))
        self._starts = np.arange(route.first, route.last, STRETCH_M)
        self._middles = route.position(self._starts + STRETCH_M / 2)
        self._stretch = lru_cache(maxsize=64)(self._build_stretch)
        self._period = route.last if route.closed else _LANE_PERIOD_M
        self._movers, self._mover_lanes = self._draw_traffic(lanes)

    def furnish(self, rng: Generator, start: float) -> list[Array]:
        """The shapes of the stretch that begins at `start` along the route."""
        raise NotImplementedError

    def ground(self, xy: Array) -> Array:
        heights: Array = self.hills(xy) + self.bumps(xy)
        return heights

    def ground_grid(self, x: Array, y: Array) -> Array:
        heights: Array = self.hills.on_grid(x, y) + self.bumps.on_grid(x, y)
        return heights

    def shapes_near(self, s: float, radius: float, time_s: float) -> Array:
        """At least every shape within `radius` of the route at `s`, where it is at `time_s`."""
        distances = np.linalg.norm(self._middles - self.route.position(np.asarray(s)), axis=1)
        fixed = [self._stretch(int(index)) for index in np.flatnonzero(distances < radius + _REACH_M)]
        return np.concatenate([*fixed, self._traffic(s, time_s)])

    def point(self, s: Array | float, left: Array | float, up: float = 0.0) -> Array:
        """(..., 3) the point `up` above the ground, beside the route."""
        xy = self.route.position(np.asarray(s), left)
        return np.concatenate([xy, self.ground(xy)[..., None] + up], axis=-1)

    def place(self, parts: list[Shape], s: float, left: float, turn: float = 0.0) -> Array:
        """Stand a prop beside the route, turned from the route's heading."""
        return moved(table(parts), self.point(s, left), self.route.heading(np.asarray(s)) + turn)

    def strip(
        self, kind: int, start: float, left: float, up: float, width: float, height: float, pieces: int = 1
    ) -> Array:
        """A kerb, rail, wall or tube that follows one stretch of the route."""
        ends = self.point(np.linspace(start, min(start + STRETCH_M, self.route.last), pieces + 1), left, up)
        return table([bar(kind, ends[i], ends[i + 1], width, height, 0.4) for i in range(pieces)])

    def _build_stretch(self, index: int) -> Array:
        rng = self._scenario.random("stretch", index)
        objects, rng = self.furnish(rng, float(self._starts[index])), self._scenario.random("moved", index)
        is_moved = rng.random(len(objects)) < self._scenario.moved_share
        objects = [self._shoved(each, rng) if chosen else each for each, chosen in zip(objects, is_moved, strict=True)]
        return np.concatenate([table([]), *objects])

    def _shoved(self, shapes: Array, rng: Generator) -> Array:
        if not len(shapes):
            return shapes
        if (
            np.ptp(shapes[:, X : Y + 1], axis=0).max() + 2 * shapes[:, HALF_X : HALF_Y + 1].max()
            > self.largest_object_m
        ):
            return shapes
        centre, bearing = shapes[0, X : Z + 1], rng.uniform(-np.pi, np.pi)
        shift = rng.uniform(0.5, 1) * np.array([np.cos(bearing), np.sin(bearing), 0])
        return moved(moved(shapes, -centre, 0.0), centre + shift, rng.uniform(-0.3, 0.3))

    def _draw_traffic(self, lanes: list[Lane]) -> tuple[Array, Array]:
        """Every moving shape in its prop's own frame, and its (start, left, speed)."""
        rng = self._scenario.random("traffic")
        shapes: list[Shape] = []
        places = []
        for lane in lanes:
            count = round(self._scenario.traffic * self._period / lane.spacing_m)
            for slot in range(count):
                parts = lane.prop(rng)
                shapes += parts
                places += [((slot + rng.uniform(0, 0.7)) * self._period / count, lane.left, lane.speed)] * len(parts)
        return table(shapes), np.reshape(places, (-1, 3))

    def _traffic(self, observer_s: float, time_s: float) -> Array:
        start, left, speed = self._mover_lanes.T
        s = observer_s + (start + speed * time_s - observer_s + self._period / 2) % self._period - self._period / 2
        position, moment = self.point(s, left), 0.1
        shapes = moved(self._movers, position, self.route.heading(s) + np.pi * (speed < 0))
        shapes[:, VX : VZ + 1] = (self.point(s + speed * moment, left) - position) / moment
        return shapes
