"""Things to furnish a world with. Each stands at the origin, facing x, and no two are alike."""

import numpy as np
from numpy.random import Generator

from mola_lo_py.simulation.shapes import BOX, CYLINDER, ELLIPSOID, Shape, shape


def block(rng: Generator, length: float, width: float, height: float) -> list[Shape]:
    """It goes on below the ground, so that no slope shows a gap under it."""
    return [shape(BOX, (0, 0, height / 2 - 1), (length, width, height + 2), rng.uniform(0.15, 0.7))]


def building(rng: Generator, length: float, width: float) -> list[Shape]:
    height = rng.uniform(4, 18)
    parts = block(rng, length, width, height)
    for _ in range(rng.integers(0, 5)):
        x, y = rng.uniform(-0.4, 0.4) * length, rng.choice([-0.5, 0.5]) * width
        size = (rng.uniform(1, 4), rng.uniform(0.3, 2), rng.uniform(1, 3))
        parts.append(shape(BOX, (x, y, rng.uniform(1, height - 1.5)), size, rng.uniform(0.1, 0.7)))
    if height < 9:
        # A box turned on its edge shows its upper half as a gable roof.
        side = min(width, length) / np.sqrt(2)
        parts.append(shape(BOX, (0, 0, height), (side, length - 0.2, side), 0.25, np.pi / 2, np.pi / 4))
    return parts


def tree(rng: Generator) -> list[Shape]:
    height, girth = rng.uniform(4.5, 8), rng.uniform(0.2, 0.6)
    parts = [shape(CYLINDER, (0, 0, height / 2 - 0.3), (girth, girth, height), 0.3, pitch=rng.normal(0, 0.04))]
    for _ in range(4):
        centre = (rng.uniform(-1, 1), rng.uniform(-1, 1), height + rng.uniform(-0.8, 1.5))
        size = (rng.uniform(2, 4), rng.uniform(2, 4), rng.uniform(1.5, 3))
        parts.append(shape(ELLIPSOID, centre, size, 0.35, rng.uniform(0, 3), free_path=rng.uniform(0.4, 1.5)))
    return parts


def bush(rng: Generator) -> list[Shape]:
    size = (rng.uniform(1, 4), rng.uniform(1, 2), rng.uniform(1, 3))
    return [shape(ELLIPSOID, (0, 0, 0.3), size, 0.35, free_path=rng.uniform(0.1, 0.4))]


def grass(rng: Generator) -> list[Shape]:
    size = (rng.uniform(3, 8), rng.uniform(2, 5), rng.uniform(0.4, 1))
    return [shape(ELLIPSOID, (0, 0, 0), size, 0.3, free_path=0.8)]


def rock(rng: Generator) -> list[Shape]:
    size = (rng.uniform(1, 4), rng.uniform(1, 3), rng.uniform(1, 3))
    return [shape(ELLIPSOID, (0, 0, 0.1), size, 0.4, pitch=rng.normal(0, 0.3))]


def pole(rng: Generator) -> list[Shape]:
    height, girth = rng.uniform(2.5, 8), rng.uniform(0.08, 0.25)
    post = shape(CYLINDER, (0, 0, height / 2 - 0.3), (girth, girth, height + 0.6), 0.5)
    return [post, shape(BOX, (0, 0, height), (0.05, rng.uniform(0.4, 1), rng.uniform(0.3, 0.9)), 1.0)]


def vehicle(rng: Generator, lorries: float = 0.1) -> list[Shape]:
    paint = rng.uniform(0.03, 0.6)
    if rng.random() < lorries:
        length, width = rng.uniform(6, 12), 2.4
        parts = [shape(BOX, (0, 0, 2.0), (length, width, 2.8), paint)]
    else:
        length, width = rng.uniform(3.8, 4.9), rng.uniform(1.65, 1.9)
        cabin = shape(ELLIPSOID, (-0.3, 0, 0.9), (0.75 * length, width, rng.uniform(1, 1.6)), 0.05)
        parts = [shape(BOX, (0, 0, 0.6), (length, width, 0.65), paint), cabin]
    return parts + [shape(BOX, (x * length, 0, 0.2), (0.55, width - 0.05, 0.6), 0.05) for x in (-0.3, 0.3)]


def person(rng: Generator) -> list[Shape]:
    height, clothes = rng.uniform(1.5, 1.9), rng.uniform(0.1, 0.6)
    return [
        shape(CYLINDER, (0, 0, 0.25 * height), (0.22, 0.34, 0.5 * height), clothes),
        shape(ELLIPSOID, (0, 0, 0.65 * height), (0.3, 0.5, 0.5 * height), clothes),
        shape(ELLIPSOID, (0, 0, height - 0.11), (0.2, 0.17, 0.23), 0.4),
    ]


def furniture(rng: Generator) -> list[Shape]:
    """A cupboard, a table, a bin or a pot plant, within 0.5 m of its centre."""
    length, width, finish = rng.uniform(0.5, 0.85), rng.uniform(0.3, 0.5), rng.uniform(0.1, 0.7)
    choice = rng.random()
    if choice < 0.45:
        return block(rng, length, width, rng.uniform(0.5, 2.1))
    if choice < 0.7:
        corners = [(x * length, y * width, 0.36) for x in (-0.45, 0.45) for y in (-0.45, 0.45)]
        legs = [shape(CYLINDER, corner, (0.05, 0.05, 0.72), finish) for corner in corners]
        return [shape(BOX, (0, 0, 0.74), (length, width, 0.04), finish), *legs]
    pot = shape(CYLINDER, (0, 0, 0.25), (width, width, 0.5), finish)
    return [pot] if choice < 0.85 else [pot, shape(ELLIPSOID, (0, 0, 1.1), (0.8, 0.8, 1.3), 0.35, free_path=0.3)]


def rack_bay(rng: Generator, length: float, depth: float, levels: int) -> list[Shape]:
    """One bay of pallet racking, partly filled."""
    spacing = 1.7
    height = levels * spacing
    parts = [shape(BOX, (-length / 2, y * depth, height / 2), (0.1, 0.1, height), 0.5) for y in (-0.5, 0.5)]
    for level in range(levels):
        floor = level * spacing
        if level:
            parts.append(shape(BOX, (0, 0, floor - 0.06), (length, depth, 0.12), 0.5))
        for x in (-0.25 * length, 0.25 * length):
            if rng.random() < 0.7:
                size = (rng.uniform(0.7, 1.15), rng.uniform(0.6, 0.95) * depth, rng.uniform(0.4, 1.4))
                centre = (x, rng.normal(0, 0.04), floor + size[2] / 2)
                parts.append(shape(BOX, centre, size, rng.uniform(0.2, 0.7), rng.normal(0, 0.06)))
    return parts
