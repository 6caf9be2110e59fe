"""All that is inferred about time: which field holds it, in what unit, counted from when."""

import math
from collections import Counter
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from mola_lo_py.geometry import Array
from mola_lo_py.notices import Notices
from mola_lo_py.sensors.measurements import Scan

TIME_FIELDS = ("t", "time", "timestamp", "timestamps", "time_stamp", "offset_time")

_LONGEST_SWEEP_NS = 1_900_000_000  # Clear of the 2 s that the odometry refuses.
_SAME_CLOCK_NS = 10**9  # A header this near to its sweep is on the sweep's clock.


class _Unit(NamedTuple):
    name: str
    ns: int
    widest_span: float


# A field's name does not tell its unit. Seconds and nanoseconds, which drivers really use, get the doubtful spans.
_UNITS = (
    _Unit("seconds", 10**9, _LONGEST_SWEEP_NS * 1e-9),
    _Unit("milliseconds", 10**6, 500),
    _Unit("microseconds", 10**3, 500_000),
    _Unit("nanoseconds", 1, _LONGEST_SWEEP_NS),
)


def header_stamp_ns(message: Any) -> int:
    return int(message.header.stamp.sec) * 10**9 + int(message.header.stamp.nanosec)


class PointClock:
    """Reads the point times of one lidar.

    It remembers what the lidar's clouds were like, since one with few returns or none says little by itself.
    """

    def __init__(self, notices: Notices) -> None:
        self._notices = notices
        self._votes: Counter[_Unit] = Counter()
        self._end_offset_ns = 0

    def timed(self, scan: Scan, times: Array | None) -> Scan:
        """The scan, with the raw values of its time field turned into seconds from its stamp."""
        timed = None
        if times is not None and len(times):
            with np.errstate(invalid="ignore", over="ignore"):  # The values may be any bytes.
                timed = self._with_offsets(scan, times)
        elif len(scan.points):
            self._notices.info(
                "Points carry no times, so scans are not deskewed. That is right for a simulator or a depth camera; "
                "for a moving lidar, choose a point type with times in its driver "
                "(RoboSense: build with POINT_TYPE XYZIRT; Ouster: point_type original)."
            )
        if timed is None:  # Stamped where its sweep would have ended, to keep its place among the others.
            return Scan(scan.stamp_ns + self._end_offset_ns, scan.points, intensities=scan.intensities)
        self._end_offset_ns = timed.end_offset_ns
        return timed

    def _with_offsets(self, scan: Scan, times: Array) -> Scan | None:
        values = times.astype(np.float64)
        first, last = float(values.min()), float(values.max())
        # Finding the odd values costs passes, so only on suspicion.
        may_be_absolute = times.dtype.kind == "f" or times.itemsize == 8
        zero_among_large = may_be_absolute and first == 0 and last > _UNITS[0].widest_span
        usual = max(self._votes, key=self._votes.__getitem__, default=_UNITS[-1])
        if zero_among_large or not (last - first) * usual.ns <= _LONGEST_SWEEP_NS:
            first, last = _blank_strays(values, scan.points)
        span = last - first
        if span == 0:
            self._notices.info("All points of a scan carry the same time, so it is not deskewed.")
            return None
        unit = self._unit_of(span)
        if unit is None or not abs(first) * unit.ns < 2**62:
            self._notices.warning("Point times from %g to %g fit no unit, so such scans are not deskewed.", first, last)
            return None
        # In two parts, since the product of a float and 1e9 would round a calendar time to 256 ns.
        first_ns = math.floor(first) * unit.ns + round(first % 1 * unit.ns)
        stamp_ns, start_ns = self._anchored(scan.stamp_ns, first_ns, round(span * unit.ns), unit.name)
        values -= first
        values *= unit.ns * 1e-9
        values += start_ns * 1e-9
        end_offset_ns = round((span * (unit.ns * 1e-9) + start_ns * 1e-9) * 1e9)
        return replace(scan, stamp_ns=stamp_ns, time_offsets=values, end_offset_ns=end_offset_ns)

    def _unit_of(self, span: float) -> _Unit | None:
        """That which most clouds so far have suggested, if this span can be in it."""
        suggested = next((unit for unit in _UNITS if span <= unit.widest_span), None)
        if suggested is None:
            return None
        self._votes[suggested] += 1
        unit = max([suggested, *self._votes], key=self._votes.__getitem__)
        return unit if span * unit.ns <= _LONGEST_SWEEP_NS else None

    def _anchored(self, stamp_ns: int, first_ns: int, span_ns: int, unit: str) -> tuple[int, int]:
        """The scan's stamp, and its first point's offset from that: whichever reading puts the sweep nearer to it."""
        gap_if_relative = max(first_ns, -first_ns - span_ns, 0)
        gap_if_absolute = max(first_ns - stamp_ns, stamp_ns - first_ns - span_ns, 0)
        if gap_if_relative <= min(gap_if_absolute, _SAME_CLOCK_NS):
            self._notices.info(f"Point times are {unit} from the header's stamp.")
            return stamp_ns, first_ns
        if gap_if_absolute <= _SAME_CLOCK_NS:
            self._notices.info(f"Point times are absolute {unit}.")
            return stamp_ns, first_ns - stamp_ns
        if stamp_ns == 0:
            self._notices.warning("Clouds have no stamp, so poses are stamped on the clock of the point times.")
            return first_ns, 0
        self._notices.warning(
            "Point times are %.3f s from the header's stamp, so on another clock. "
            "Poses stay on the header's clock, whose stamp is taken for the sweep's start.",
            (first_ns - stamp_ns) * 1e-9,
        )
        return stamp_ns, 0


def _blank_strays(times: Array, points: Array) -> tuple[float, float]:
    """The range of the times that belong to the sweep. The others become NaN, which leaves their points out.

    Some drivers leave zero or rubbish as the time of a miss, and an unsigned offset may wrap around.
    """
    kept = np.isfinite(times) & np.isfinite(points).all(axis=1) & (points != 0).any(axis=1)
    if not kept.any():
        return 0.0, 0.0
    ordered = np.sort(times[kept])
    early, late = ordered[len(ordered) // 10], ordered[-1 - len(ordered) // 10]
    margin = 3 * (late - early)
    kept &= (times >= early - margin) & (times <= late + margin)
    times[~kept] = np.nan
    return float(np.nanmin(times)), float(np.nanmax(times))
