"""All that is inferred about time: which field holds it, in what unit, counted from when."""

import math
from typing import Any

import numpy as np

from mola_lo_py.geometry import Array
from mola_lo_py.notices import Notices
from mola_lo_py.sensors.measurements import Scan

TIME_FIELDS = ("t", "time", "timestamp", "timestamps", "time_stamp", "offset_time")

_LONGEST_SWEEP_S = 2.0
# Each unit's name, its nanoseconds, and the widest span of values read as it. A field's name does not tell its unit.
# Seconds and nanoseconds, which drivers really use, get the doubtful spans.
_UNITS = (
    ("seconds", 10**9, _LONGEST_SWEEP_S),
    ("milliseconds", 10**6, 500),
    ("microseconds", 10**3, 500_000),
    ("nanoseconds", 1, _LONGEST_SWEEP_S * 1e9),
)
_SAME_CLOCK_NS = 10**9  # A header this near to its sweep is on the sweep's clock.


def header_stamp_ns(message: Any) -> int:
    return int(message.header.stamp.sec) * 10**9 + int(message.header.stamp.nanosec)


def timed_scan(stamp_ns: int, points: Array, times: Array, notices: Notices) -> Scan:
    """The scan, with the raw values of its time field turned into seconds from its stamp."""
    offsets, first, last = _from_first(points, times)
    span = last - first
    if span == 0:
        notices.info("All points of a scan carry the same time, so it is not deskewed.")
        return Scan(stamp_ns, points)
    unit = next((unit for unit in _UNITS if span <= unit[2]), None)
    if unit is None or not abs(first) * unit[1] < 2**62:
        notices.warning("Point times from %g to %g fit no unit, so such scans are not deskewed.", first, last)
        return Scan(stamp_ns, points)
    unit_name, unit_ns, _ = unit
    # In two parts, since the product of a float and 1e9 would round a calendar time to 256 ns.
    first_ns = math.floor(first) * unit_ns + round(first % 1 * unit_ns)
    stamp_ns, start_ns = _anchored(stamp_ns, first_ns, round(span * unit_ns), unit_name, notices)
    offsets *= unit_ns * 1e-9
    offsets += start_ns * 1e-9
    return Scan(stamp_ns, points, offsets, round((span * (unit_ns * 1e-9) + start_ns * 1e-9) * 1e9))


def _from_first(points: Array, times: Array) -> tuple[Array, float, float]:
    """Times less the earliest, as a new float64 array; the earliest; the latest."""
    values = times.astype(np.float64)
    first, last = float(values.min()), float(values.max())
    # Some drivers leave zero or rubbish as the time of a miss. Finding the misses costs passes, so only on suspicion.
    may_be_absolute = times.dtype.kind == "f" or times.itemsize == 8
    zero_among_large = may_be_absolute and first == 0 and last > _LONGEST_SWEEP_S
    if zero_among_large or not last - first <= _UNITS[-1][2]:
        real = np.isfinite(values) & np.isfinite(points).all(axis=1) & (points != 0).any(axis=1)
        first, last = (float(values[real].min()), float(values[real].max())) if real.any() else (0.0, 0.0)
        values[~real] = last
    with np.errstate(over="ignore"):
        values -= first
    return values, first, last


def _anchored(stamp_ns: int, first_ns: int, span_ns: int, unit: str, notices: Notices) -> tuple[int, int]:
    """The scan's stamp, and its first point's offset from that: whichever reading puts the sweep nearer its header."""
    gap_if_relative = max(first_ns, -first_ns - span_ns, 0)
    gap_if_absolute = max(first_ns - stamp_ns, stamp_ns - first_ns - span_ns, 0)
    if gap_if_relative <= min(gap_if_absolute, _SAME_CLOCK_NS):
        notices.info(f"Point times are {unit} from the header's stamp.")
        return stamp_ns, first_ns
    if gap_if_absolute <= _SAME_CLOCK_NS:
        notices.info(f"Point times are absolute {unit}.")
        return stamp_ns, first_ns - stamp_ns
    if stamp_ns == 0:
        notices.warning("Clouds have a header stamp of zero, so poses are stamped on the clock of the point times.")
        return first_ns, 0
    notices.warning(
        "Point times are %.3f s from the header's stamp, so on another clock. "
        "Poses stay on the header's clock, whose stamp is taken for the sweep's start.",
        (first_ns - stamp_ns) * 1e-9,
    )
    return stamp_ns, 0
