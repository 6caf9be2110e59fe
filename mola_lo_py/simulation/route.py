"""The line on the ground that the platform follows, and that the world is built around."""

import numpy as np
from scipy.interpolate import BSpline

from mola_lo_py.geometry import Array

MARGIN_M = 800.0
"""An open route goes on for this far before the start and after the end, so that no sensor sees it stop."""
_DEGREE = 5


def smooth(samples: Array, first: float, step: float) -> BSpline:
    """A curve with four continuous derivatives along evenly spaced samples. Each is felt for three steps."""
    knots = first + step * (np.arange(len(samples) + _DEGREE + 1) - (_DEGREE + 1) / 2)
    return BSpline(knots, samples, _DEGREE)


class Route:
    """A plane curve over the distance `s` along it, given by its heading at every `step` from `first` on."""

    def __init__(self, headings: Array, first: float, step: float, closed: bool = False) -> None:
        points = step * np.cumsum(np.column_stack([np.cos(headings), np.sin(headings)]), axis=0)
        self.closed = closed
        self.first, self.last = first, first + step * len(points)
        if closed:
            points = np.pad(points - points.mean(axis=0), ((_DEGREE, _DEGREE), (0, 0)), mode="wrap")
            first -= _DEGREE * step
        self._curve = smooth(points, first, step)

    def position(self, s: Array, left: Array | float = 0.0) -> Array:
        """(..., 2) the point that lies `left` metres to the side of the route."""
        heading = self.heading(s)
        point: Array = self._at(s, 0) + np.stack([-np.sin(heading) * left, np.cos(heading) * left], axis=-1)
        return point

    def heading(self, s: Array) -> Array:
        tangent = self._at(s, 1)
        return np.asarray(np.arctan2(tangent[..., 1], tangent[..., 0]))

    def curvature(self, s: Array) -> Array:
        tangent, bend = self._at(s, 1), self._at(s, 2)
        return np.asarray(tangent[..., 0] * bend[..., 1] - tangent[..., 1] * bend[..., 0])

    def _at(self, s: Array, derivative: int) -> Array:
        return np.asarray(self._curve(np.mod(s, self.last) if self.closed else s, derivative))


def straight(rng: np.random.Generator, length: float) -> Route:
    step = 50.0
    return Route(np.full(int((length + 2 * MARGIN_M) / step) + 2, rng.uniform(-np.pi, np.pi)), -MARGIN_M, step)


def winding(rng: np.random.Generator, length: float, radius: float, straights: tuple[float, float]) -> Route:
    """Straights and bends no tighter than `radius`. It keeps within 70 degrees of one bearing, so never crosses."""
    bearing = rng.uniform(-np.pi, np.pi)
    distances, headings = [-MARGIN_M], [0.0]
    while distances[-1] < length + MARGIN_M:
        heading = rng.uniform(0.2, 1.2) * (-1 if headings[-1] > 0 else 1)
        bend_start = distances[-1] + rng.uniform(*straights)
        distances += [bend_start, bend_start + abs(heading - headings[-1]) * radius * rng.uniform(1, 1.6)]
        headings += [headings[-1], heading]
    step = min(radius / 6, 8.0)
    s = np.arange(-MARGIN_M, length + MARGIN_M, step)
    return Route(bearing + np.interp(s, distances, headings), -MARGIN_M, step)


def loop(rng: np.random.Generator, yaw: float, half_sides: tuple[float, float], radius: float) -> Route:
    """A rectangle about the origin, turned by `yaw`, with round corners. It starts somewhere in a corner."""
    corner = np.pi / 2 * radius
    lengths = np.tile([corner, 2 * (half_sides[0] - radius), corner, 2 * (half_sides[1] - radius)], 2)
    distances = np.append(0, np.cumsum(lengths))
    headings = np.append(0, np.cumsum(np.tile([np.pi / 2, 0], 4))) - np.pi / 2
    # With an even count every step has its opposite, so the loop closes exactly.
    count = 2 * int(np.ceil(distances[-1] / radius * 4))
    step = distances[-1] / count
    s = (step * np.arange(count) + rng.uniform(0.15, 0.85) * corner) % distances[-1]
    return Route(yaw + np.interp(s, distances, headings), 0.0, step, closed=True)
