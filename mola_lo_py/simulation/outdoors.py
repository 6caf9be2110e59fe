"""Streets, motorways, open ground and a road tunnel."""

from collections.abc import Callable
from functools import partial

import numpy as np
from numpy.random import Generator

from mola_lo_py.geometry import Array
from mola_lo_py.simulation import props
from mola_lo_py.simulation.route import Route, loop, straight, winding
from mola_lo_py.simulation.scenario import Scenario
from mola_lo_py.simulation.shapes import BOX, HALF_X, HALF_Y, TUBE, YAW, Shape, X, Y, shape
from mola_lo_py.simulation.world import STRETCH_M, Lane, World

_CORNERING = 3.5
"""m/s^2. Bends are laid out wide enough for the run's top speed."""


def _road(scenario: Scenario, length: float, speed: float, radius: float, straights: tuple[float, float]) -> Route:
    rng = scenario.random("route")
    if circle := scenario.circle_radius_m:
        return loop(rng, rng.uniform(-np.pi, np.pi), (circle, circle), circle)
    return winding(rng, length, max(radius, speed**2 / _CORNERING), straights)


class _Outdoors(World):
    def beside(self, parts: list[Shape], s: float, left: float, turn: float, clearance: float) -> list[Array]:
        """The placed prop, or nothing if some part of the route comes within `clearance` of it, seen from above."""
        placed = self.place(parts, s, left, turn)
        route = self.route.position(s + np.arange(-150.0, 150.0))
        dx, dy = route[:, :1] - placed[:, X], route[:, 1:] - placed[:, Y]
        cos, sin = np.cos(placed[:, YAW]), np.sin(placed[:, YAW])
        along = np.abs(dx * cos + dy * sin) - placed[:, HALF_X]
        across = np.abs(dy * cos - dx * sin) - placed[:, HALF_Y]
        return [placed] if np.hypot(along.clip(0), across.clip(0)).min() >= clearance else []

    def scatter(
        self, rng: Generator, prop: Callable[[Generator], list[Shape]], mean: float, start: float, *lefts: float
    ) -> list[Array]:
        """About `mean` props in a stretch, at any heading, between two distances to the left."""
        placed = []
        for _ in range(rng.poisson(mean)):
            s, left = start + rng.uniform(0, STRETCH_M), rng.uniform(min(lefts), max(lefts))
            placed += self.beside(prop(rng), s, left, rng.uniform(-np.pi, np.pi), clearance=2.0)
        return placed

    def town(self, rng: Generator, start: float) -> list[Array]:
        """A two-lane street. The route is the middle of its right lane."""
        placed = []
        for kerb, side in ((-4.2, -1), (7.7, 1)):
            placed.append(self.strip(BOX, start, kerb + side * 1.25, -0.1, 2.5, 0.46, pieces=10))
            for s in start + np.arange(3, STRETCH_M - 2, 6.5):
                if rng.random() < 0.35:
                    car = props.vehicle(rng, lorries=0)
                    placed += self.beside(car, s, kerb - side * 1.1, rng.normal(0, 0.04), clearance=1.6)
            is_park = rng.random() < 0.25
            for s in [] if is_park else start + np.array([10, 30]) + rng.uniform(-3, 3, 2):
                length, width = rng.uniform(8, 19), rng.uniform(7, 14)
                left = kerb + side * (width / 2 + rng.uniform(4, 10))
                turn = rng.normal(0, 0.1) if rng.random() < 0.5 else rng.uniform(-np.pi, np.pi)
                placed += self.beside(props.building(rng, length, width), s, left, turn, abs(kerb) + 2.5)
            far = props.building(rng, rng.uniform(10, 25), rng.uniform(10, 20))
            placed += self.beside(far, start + 20, side * rng.uniform(35, 55), rng.uniform(-np.pi, np.pi), 12)
            depth = 25 if is_park else 6
            placed += self.scatter(rng, props.pole, 1.5, start, kerb + side * 0.3, kerb + side * 0.5)
            placed += self.scatter(rng, props.tree, depth / 3, start, kerb + side * 2.6, kerb + side * depth)
            placed += self.scatter(rng, props.bush, depth / 3, start, kerb + side * 3.5, kerb + side * depth)
        return placed


class Street(_Outdoors):
    def __init__(self, scenario: Scenario, length: float, speed: float) -> None:
        lanes = [
            Lane(props.vehicle, 3.5, -9.0, 55),
            Lane(props.person, -5.3, 1.3, 35),
            Lane(props.person, -6.0, -1.1, 50),
            Lane(props.person, 9.0, -1.4, 35),
        ]
        super().__init__(scenario, _road(scenario, length, speed, 14, (30, 110)), lanes, hills_m=3.5, bumps_m=0.03)

    def furnish(self, rng: Generator, start: float) -> list[Array]:
        return self.town(rng, start)


class Motorway(_Outdoors):
    """Rails that say nothing about progress, few landmarks, and traffic that keeps pace."""

    def __init__(self, scenario: Scenario, length: float, speed: float) -> None:
        traffic = partial(props.vehicle, lorries=0.25)
        lanes = [
            Lane(partial(props.vehicle, lorries=0.6), -3.7, 23.0, 110),
            Lane(traffic, 3.7, 33.0, 80),
            Lane(traffic, 11.0, -33.0, 80),
            Lane(traffic, 14.7, -26.0, 70),
        ]
        super().__init__(scenario, _road(scenario, length, speed, 400, (100, 400)), lanes, hills_m=2.5, bumps_m=0.012)

    def furnish(self, rng: Generator, start: float) -> list[Array]:
        placed = [self.strip(BOX, start, 7.3, 0.3, 0.5, 1.2, pieces=5)]
        for rail, side in ((-8.0, -1), (19.0, 1)):
            placed.append(self.strip(BOX, start, rail, 0.6, 0.08, 0.3, pieces=5))
            for s in start + np.arange(0, STRETCH_M, 4):
                placed += self.beside(props.block(rng, 0.1, 0.12, 0.7), s, rail + side * 0.1, 0, clearance=2.5)
            placed += self.scatter(rng, props.pole, 0.7, start, rail + side, rail + side * 2)
            placed += self.scatter(rng, props.tree, int(rng.choice([1, 8])), start, rail + side * 4, rail + side * 30)
            placed += self.scatter(rng, props.bush, 5, start, rail + side * 2, rail + side * 15)
            if rng.random() < 0.15:
                shed = props.building(rng, rng.uniform(10, 30), rng.uniform(10, 20))
                placed += self.beside(shed, start + 20, rail + side * 30, rng.uniform(-np.pi, np.pi), 20)
        if rng.random() < 0.12:
            piers = [shape(BOX, (0, y, 2.5), (3, 0.8, 7), 0.4) for y in (-10, 7.3, 21)]
            bridge = [shape(BOX, (0, 5.5, 6.3), (8, 50, 1.2), 0.4), *piers]
            placed += [] if self.route.closed else [self.place(bridge, start + 20, 0, rng.normal(0, 0.15))]
        return placed


class OpenGround(_Outdoors):
    def __init__(self, scenario: Scenario, length: float, speed: float) -> None:
        super().__init__(scenario, _road(scenario, length, speed, 12, (5, 50)), [], hills_m=5.0, bumps_m=0.3)

    def furnish(self, rng: Generator, start: float) -> list[Array]:
        kinds = ((props.tree, 3), (props.rock, 4), (props.bush, 5), (props.grass, 8))
        return [placed for prop, mean in kinds for placed in self.scatter(rng, prop, mean, start, -50, 50)]


class Tunnel(_Outdoors):
    """A straight, level street that enters a smooth 120 m tunnel after 40 m, and again every 240 m."""

    def __init__(self, scenario: Scenario, length: float, speed: float) -> None:
        super().__init__(scenario, straight(scenario.random("route"), length), [])

    def furnish(self, rng: Generator, start: float) -> list[Array]:
        stretch = round(start / STRETCH_M) % 6
        if stretch not in (1, 2, 3):
            return self.town(rng, start)
        placed = [self.strip(TUBE, start, 1.75, 1.0, 11.0, 10.0)]
        if stretch != 2:
            wings = [shape(BOX, (0, y, 5), (1, 20, 12), 0.4) for y in (-15.5, 15.5)]
            portal = [shape(BOX, (0, 0, 8.5), (1, 11, 5), 0.4), *wings]
            placed.append(self.place(portal, start + (0.5 if stretch == 1 else STRETCH_M - 0.5), 1.75))
        return placed
