"""What `run` tells about each scan, on its way to the page and the live view."""

import logging
import math
from collections import deque
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from mola_lo_py.estimate import Estimate
from mola_lo_py.geometry import Array
from mola_lo_py.odometry import LidarOdometry
from mola_lo_py.report import page
from mola_lo_py.report.live import LiveView
from mola_lo_py.report.run_sections import run_sections
from mola_lo_py.report.scenery import Scenery
from mola_lo_py.report.series import Series
from mola_lo_py.report.words import Remark

_MOST_WARNINGS = 200
_MOST_WAITING = 300
"""Scans that keep their points while their pose is held back."""
_BATCH = 32
"""Straight after a scan the CPU's caches are cold, so that little work costs nearly as much as a batch."""
_GRAVITY_READINGS = 1000
"""It is read at every scan at first, and ever less often after this many, as the plot gets coarser."""

_Scan = tuple[int, tuple[float, float, float], Array | None, bool]
"""The stamp, the readings for `Series.add`, the points in the base's frame, and whether they are for the scenery."""


class Report(logging.Handler):
    """Writes `folder`/report.html, from a bounded amount of memory. While entered, it notes the library's warnings.

    with Report(folder) as report:
        ...
        report.add_scan(odometry, estimate, seconds)  # Straight after each `LidarOdometry.add_scan`.
        report.add_written(estimates)  # Then or later: the estimates in their final frame, as the files have them.
        ...
        report.write(summary)  # What summary.json holds.
    """

    def __init__(self, folder: Path, live: LiveView | None = None) -> None:
        super().__init__(logging.WARNING)
        self.path = folder / page.REPORT
        page.refuse_foreign(self.path)
        self._live = live
        self._series, self._scenery = Series(), Scenery()
        self._waiting: deque[_Scan] = deque()
        self._written: list[Estimate] = []
        self._remarks: list[Remark] = []
        self._undated: list[str] = []
        self._scans = self._last_ns = 0
        self._elapsed_s, self._gravity_sigma_deg = 0.0, math.nan

    def __enter__(self) -> "Report":
        logging.getLogger("mola_lo_py").addHandler(self)
        return self

    def __exit__(self, *_: object) -> None:
        logging.getLogger("mola_lo_py").removeHandler(self)

    def emit(self, record: logging.LogRecord) -> None:
        about_the_run = record.name != "mola_lo_py.jit"
        if about_the_run and len(self._remarks) + len(self._undated) < _MOST_WARNINGS:
            self._undated.append(record.getMessage())

    def add_scan(self, odometry: LidarOdometry, estimate: Estimate, seconds: float) -> None:
        """`estimate` is what `odometry` has just returned, in whatever frame, and `seconds` how long that took."""
        stamp_ns = estimate.stamp_ns
        if not self._scans:
            self.path.unlink(missing_ok=True)  # An earlier run's page must not outlive its poses.
        elif stamp_ns > self._last_ns:
            self._elapsed_s += (stamp_ns - self._last_ns) * 1e-9
        if self._undated:
            self._date_warnings(stamp_ns)
        if self._scans % (1 + self._scans // _GRAVITY_READINGS) == 0:
            self._gravity_sigma_deg = odometry.diagnostics()["gravity"]["sigma_deg"] or math.nan
        self._scans, self._last_ns = self._scans + 1, stamp_ns
        is_scenery, points = self._scenery.wants(estimate.pose), None
        if (is_scenery or self._live) and len(self._waiting) < _MOST_WAITING:
            points, _ = odometry.registered_scan() or (None, None)
        self._waiting.append((stamp_ns, (self._elapsed_s, seconds, self._gravity_sigma_deg), points, is_scenery))

    def add_written(self, estimates: Iterable[Estimate]) -> None:
        """In order. The scans are placed by these poses, so the pictures are in the frame of the files."""
        self._written += estimates
        if self._live or len(self._written) >= _BATCH:
            self._place()

    def write(self, summary: Mapping[str, Any]) -> None:
        """However the run ended."""
        self._place()
        self._date_warnings(None)
        page.write(self.path, run_sections(summary, self._series.bins(), self._scenery, self._remarks))

    def _place(self) -> None:
        written, self._written = self._written, []
        for estimate in written:
            while self._waiting[0][0] != estimate.stamp_ns:  # A scan whose pose was never written.
                self._waiting.popleft()
            _, readings, points, is_scenery = self._waiting.popleft()
            self._series.add(estimate, *readings)
            if is_scenery and points is not None:
                self._scenery.add(estimate.pose, points)
            if self._live:
                self._live.show(estimate, readings[0], points)

    def _date_warnings(self, stamp_ns: int | None) -> None:
        """A warning belongs to the scan that follows it, or during which it came."""
        while self._undated:  # The thread that reads ahead may add one meanwhile.
            self._remarks.append(Remark(self._elapsed_s, self._undated.pop(0), stamp_ns))
