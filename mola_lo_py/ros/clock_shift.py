"""From a sensor's time since power-on to the wall clock."""

import logging

from mola_lo_py.notices import Notices

_YEAR_2000_NS = 946_684_800 * 10**9
_DRIFT = 2e-4  # Beyond that of two quartz clocks.
_LATE_NS, _LATE_SCANS = 200_000_000, 10


def is_uptime(stamp_ns: int, wall_ns: int) -> bool:
    return stamp_ns < _YEAR_2000_NS <= wall_ns


class ClockShift:
    """The offset is the least delay seen, so shifted stamps increase, have no jitter, and are never in the future."""

    def __init__(self) -> None:
        self.offset_ns = 0
        """To add to the sensor's stamps. Zero for calendar stamps."""
        self._stamp_ns = 0
        self._late_scans = 0
        self._notices = Notices(logging.getLogger(__name__))

    def observe(self, stamp_ns: int, wall_ns: int) -> None:
        """A sweep that ended at `stamp_ns` was received at `wall_ns`."""
        elapsed_ns, self._stamp_ns = stamp_ns - self._stamp_ns, stamp_ns
        if not is_uptime(stamp_ns, wall_ns):
            self.offset_ns = 0
            return
        measured_ns = wall_ns - stamp_ns
        # One late scan is a hiccup. Many in a row mean that a bag was paused, or the wall clock was set.
        self._late_scans = self._late_scans + 1 if measured_ns > self.offset_ns + _LATE_NS else 0
        if not self.offset_ns or elapsed_ns < 0 or self._late_scans == _LATE_SCANS:
            self.offset_ns, self._late_scans = measured_ns, 0
        self.offset_ns = min(measured_ns, self.offset_ns + round(_DRIFT * max(elapsed_ns, 0)))
        self._notices.warning(
            "The lidar counts time from its power-on, so outputs are shifted by %.3f s to the wall clock. "
            "Set node.shift_uptime_stamps to false to keep its stamps.",
            self.offset_ns * 1e-9,
        )
