"""Rooms, warehouses, corridors and a pipe."""

import numpy as np
from numpy.random import Generator

from mola_lo_py.geometry import Array
from mola_lo_py.simulation import props
from mola_lo_py.simulation.route import loop, straight
from mola_lo_py.simulation.scenario import Scenario
from mola_lo_py.simulation.shapes import BOX, CYLINDER, TUBE, Shape, moved, shape, table
from mola_lo_py.simulation.world import STRETCH_M, Lane, World


def _stand(parts: list[Shape], x: float, y: float, yaw: float) -> Array:
    return moved(table(parts), np.array([x, y, 0.0]), yaw)


def _hall(length: float, width: float, height: float) -> Array:
    """Four walls and a ceiling: one box, seen from inside."""
    return table([shape(BOX, (0, 0, height / 2 - 0.5), (length, width, height + 1), 0.6)])


class Room(World):
    """A loop round the middle of a room, with furniture along the walls."""

    headroom_m = 2.1
    largest_object_m = 3.0

    def __init__(self, scenario: Scenario, length: float, speed: float) -> None:
        rng = scenario.random("route")
        drawn = rng.uniform(5, 12)
        self._length = scenario.room_size_m or drawn
        self._width = max(4.0, self._length * rng.uniform(0.7, 0.95))
        self._yaw = rng.uniform(-np.pi, np.pi)
        self._half_sides = (self._length / 2 - 1.55, self._width / 2 - 1.55)
        radius = min(self._half_sides[1], 1.5)
        lanes = [Lane(props.person, 0.9, -0.7, 20)] if radius > 1.1 else []
        super().__init__(scenario, loop(rng, self._yaw, self._half_sides, radius), lanes)

    def furnish(self, rng: Generator, start: float) -> list[Array]:
        if start > 0:
            return []
        height = rng.uniform(2.5, 3.4)
        placed = [_hall(self._length, self._width, height)]
        for wall in range(4):
            span, depth = (self._width, self._length) if wall % 2 else (self._length, self._width)
            for x in np.arange(0.6 - span / 2, span / 2 - 0.5, 1.1):
                if rng.random() < 0.65:
                    piece = _stand(props.furniture(rng), x, depth / 2 - rng.uniform(0.25, 0.45), rng.normal(0, 0.4))
                    placed.append(moved(piece, np.zeros(3), wall * np.pi / 2))
        for x in rng.uniform(-0.4, 0.4, 2) * self._length:
            placed.append(table([shape(BOX, (x, 0, height), (0.25, self._width, 0.5), 0.5)]))
        if self._half_sides[1] > 2:
            for x, y in rng.uniform(-1, 1, (int(self._length / 2), 2)) * (np.array(self._half_sides) - 1.7):
                placed.append(_stand(props.furniture(rng), x, y, rng.uniform(0, np.pi)))
        return [moved(each, np.zeros(3), self._yaw) for each in placed]


class Warehouse(World):
    """Rows of racks. The route goes up one aisle and back down another."""

    _BAY_M = 2.8

    def __init__(self, scenario: Scenario, length: float, speed: float) -> None:
        rng = scenario.random("route")
        self._bays = int(rng.integers(5, 10))
        self._row_spacing = rng.uniform(5.2, 6.2)
        self._yaw = rng.uniform(-np.pi, np.pi)
        self._half_length = self._bays * self._BAY_M / 2 + 3
        route = loop(rng, self._yaw, (self._half_length, self._row_spacing), 2.5)
        super().__init__(scenario, route, [Lane(props.person, 1.2, -1.2, 30), Lane(props.person, -1.2, 0.9, 45)])

    def furnish(self, rng: Generator, start: float) -> list[Array]:
        if start > 0:
            return []
        levels = int(rng.integers(3, 5))
        length, width, height = 2 * self._half_length + 11, 7.4 * self._row_spacing, 1.7 * levels + 2
        placed = [_hall(length, width, height)]
        for y in (np.arange(6) - 2.5) * self._row_spacing:
            for x in (np.arange(self._bays) - (self._bays - 1) / 2) * self._BAY_M:
                placed.append(_stand(props.rack_bay(rng, self._BAY_M, 1.8, levels), x, y, 0))
        for x in np.arange(3 - length / 2, length / 2, 6):
            placed.append(table([shape(BOX, (x, 0, height), (0.3, width, 1.2), 0.5)]))
        for side in (-1, 1):
            for y in np.arange(2 - width / 2, width / 2 - 1, 2.5):
                x = side * (self._half_length + rng.uniform(3, 4.5))
                crate = props.block(rng, 1.2, rng.uniform(0.8, 1.2), rng.uniform(0.3, 2.2))
                drum = [shape(CYLINDER, (0, 0, 0.45), (0.6, 0.6, 0.9), 0.3)]
                placed.append(_stand([crate, drum, []][rng.integers(3)], x, y, rng.uniform(0, np.pi)))
        return [moved(each, np.zeros(3), self._yaw) for each in placed]


class Corridor(World):
    """Straight, endless and bare: nothing shows progress along it."""

    headroom_m = 2.1
    width_m = 2.2

    def __init__(self, scenario: Scenario, length: float, speed: float) -> None:
        super().__init__(scenario, straight(scenario.random("route"), length), self.lanes())

    def lanes(self) -> list[Lane]:
        return []

    def furnish(self, rng: Generator, start: float) -> list[Array]:
        walls = [self.strip(BOX, start, side * (self.width_m / 2 + 0.1), 1.3, 0.2, 3.0) for side in (-1, 1)]
        return [*walls, self.strip(BOX, start, 0, 2.7, self.width_m + 0.4, 0.2)]


class Hallway(Corridor):
    """A wider corridor with door frames, lintels, some furniture and passers-by."""

    width_m = 3.2

    def lanes(self) -> list[Lane]:
        return [Lane(props.person, 0.95, -1.2, 30)]

    def furnish(self, rng: Generator, start: float) -> list[Array]:
        placed = super().furnish(rng, start)
        frame = [shape(BOX, (x, 0, 1.05), (0.12, 0.24, 2.1), 0.3) for x in (-0.5, 0.5)]
        for s in start + np.arange(0, STRETCH_M, 4):
            placed.append(self.place(frame, s + rng.uniform(0, 3), rng.choice([-0.5, 0.5]) * self.width_m))
            if rng.random() < 0.6:
                placed.append(self.place(props.furniture(rng), s + rng.uniform(0, 3), -1.3, rng.normal(0, 0.2)))
            if rng.random() < 0.4:
                placed.append(self.place([shape(BOX, (0, 0, 2.6), (0.3, self.width_m, 0.6), 0.5)], s, 0))
        return placed


class Pipe(Corridor):
    """Smooth and round, 3 m across: neither progress nor roll can be seen."""

    def furnish(self, rng: Generator, start: float) -> list[Array]:
        return [self.strip(TUBE, start, 0, 1.501, 3.0, 3.0)]
