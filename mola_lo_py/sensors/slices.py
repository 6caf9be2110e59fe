"""Sweeps that come in pieces, put together again: Isaac Sim's slices of a turn, and a Livox's short frames."""

import cmath
import math

import numpy as np

from mola_lo_py.notices import Notices
from mola_lo_py.registration.thinning import MAX_POINTS
from mola_lo_py.sensors.measurements import Scan

_SAMPLES, _LEAST_SAMPLES = 251, 10  # A prime, so as not to keep hitting one beam.
_ONE_SIDED = 0.45  # The length of the mean direction: 0 all round, and 0.64 over half a turn.
_SLOWEST_SPIN = 15.0  # rad/s: half that of a lidar at 5 Hz.
_LONGEST_SLICE_NS, _LONGEST_TURN_NS = 70_000_000, 300_000_000
_MOST_SLICES = 1000
_CERTAIN = 3
_LONGEST_BURST_NS, _MOST_BURST_POINTS, _SWEEP_NS = 35_000_000, 10_000, 100_000_000


class Slices:
    """Clouds are slices if each lies to one side of the z axis, and that side goes round as fast as a lidar spins.

    A camera's clouds lie to one side too, but always the same, so only its first is held until the second comes.
    """

    def __init__(self, notices: Notices) -> None:
        self._notices = notices
        self._held: list[Scan] = []
        self._held_points = 0
        self._evidence = 0
        self._previous: tuple[int, complex | None] | None = None
        self._turned, self._steps = 0.0, 0

    def add(self, scan: Scan) -> list[Scan]:
        """The sweeps that are now whole."""
        side = _mean_direction(scan)
        if side is not None and abs(side) < _ONE_SIDED:
            done = [*self.flush(), scan]
            self._evidence, self._previous = -_CERTAIN, None
            return done
        previous_ns, previous_side = self._previous or (scan.end_ns, None)
        self._previous, interval_ns = (scan.end_ns, side), abs(scan.end_ns - previous_ns)
        follows = interval_ns <= _LONGEST_SLICE_NS
        if side is not None and previous_side is not None:
            if interval_ns == 0 and side == previous_side and self._evidence > 0:
                return []  # The same slice twice.
            self._weigh(abs(cmath.phase(side / previous_side)), interval_ns)
        if self._evidence < 0 or (self._evidence == 0 and side is None and not (self._held and follows)):
            return [*self.flush(), scan]
        done = self.flush() if self._held and not self._fits(scan) else []
        self._held.append(scan)
        self._held_points += len(scan.points)
        is_round = self._steps and (len(self._held) + 0.5) * self._turned / self._steps >= math.tau
        return done + self.flush() if is_round and self._evidence > 0 else done

    def flush(self) -> list[Scan]:
        held, self._held, self._held_points = self._held, [], 0
        if self._evidence <= 0 or len(held) < 2:
            return held
        self._notices.info("Each cloud is a slice of a turn, so %d make a scan.", len(held))
        return [_joined(held)]

    def _weigh(self, angle: float, interval_ns: int) -> None:
        spins = interval_ns <= _LONGEST_SLICE_NS and angle > _SLOWEST_SPIN * interval_ns * 1e-9
        self._evidence = max(-_CERTAIN, min(self._evidence + (1 if spins else -1), _CERTAIN))
        if spins:
            self._turned, self._steps = self._turned + angle, self._steps + 1

    def _fits(self, scan: Scan) -> bool:
        return (
            abs(scan.end_ns - self._held[-1].end_ns) <= 2 * _LONGEST_SLICE_NS
            and abs(scan.end_ns - self._held[0].end_ns) <= _LONGEST_TURN_NS
            and len(self._held) < _MOST_SLICES
            and self._held_points + len(scan.points) <= MAX_POINTS
        )


class Bursts:
    """A lidar that never repeats its pattern can be cut into frames at any rate. Short ones see too little alone."""

    def __init__(self, notices: Notices) -> None:
        self._notices = notices
        self._held: list[Scan] = []
        self._held_ns = 0
        self._previous_ns: int | None = None

    def add(self, scan: Scan) -> list[Scan]:
        """The sweeps that are now whole."""
        interval_ns = 0 if self._previous_ns is None else abs(scan.end_ns - self._previous_ns)
        self._previous_ns = scan.end_ns
        if scan.time_offsets is None or len(scan.points) > _MOST_BURST_POINTS or interval_ns > _LONGEST_SLICE_NS:
            return [*self.flush(), scan]
        duration_ns = scan.end_offset_ns - round(float(np.nanmin(scan.time_offsets)) * 1e9)
        has_pauses = duration_ns < interval_ns / 2 and len(self._held) < 2  # A spinning lidar with a narrow view.
        if duration_ns > _LONGEST_BURST_NS or has_pauses:
            return [*self.flush(), scan]
        self._held_ns += interval_ns if self._held else duration_ns
        self._held.append(scan)
        return self.flush() if self._held_ns + duration_ns / 2 >= _SWEEP_NS or len(self._held) == _MOST_SLICES else []

    def flush(self) -> list[Scan]:
        held, self._held, self._held_ns = self._held, [], 0
        if len(held) < 2:
            return held
        self._notices.info("The clouds are brief and sparse, so %d make a scan.", len(held))
        return [_joined(held)]


def _mean_direction(scan: Scan) -> complex | None:
    """Of some of the points, seen from above, as x + iy. None if there are too few returns to tell."""
    count = len(scan.points)
    if count < _LEAST_SAMPLES:
        return None
    with np.errstate(all="ignore"):
        x, y = scan.points[np.arange(_SAMPLES) * count // _SAMPLES, :2].astype(float).T
        directions = (x + 1j * y) / np.hypot(x, y)
    directions = directions[np.isfinite(directions)]
    return complex(directions.mean()) if len(directions) >= _LEAST_SAMPLES else None


def _joined(slices: list[Scan]) -> Scan:
    """A slice without point times is of one instant, its stamp."""
    parts = [part for part in slices if len(part.points)] or slices[-1:]
    last = max(parts, key=lambda part: part.end_ns)
    times = np.concatenate(
        [
            (part.stamp_ns - last.stamp_ns) * 1e-9
            + (np.zeros(len(part.points)) if part.time_offsets is None else part.time_offsets)
            for part in parts
        ]
    )
    intensities = [part.intensities for part in parts if part.intensities is not None]
    return Scan(
        last.stamp_ns,
        np.concatenate([part.points for part in parts]),
        times,
        last.end_offset_ns,
        np.concatenate(intensities) if len(intensities) == len(parts) else None,
        slices[-1].received_ns,
    )
