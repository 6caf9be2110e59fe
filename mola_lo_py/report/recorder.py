"""What `run` tells about each scan, on its way to the page and the live view."""

import logging
import math
from collections import deque
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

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


class _Scan(NamedTuple):
    stamp_ns: int
    elapsed_s: float
    seconds: float
    gravity_sigma_deg: float
    points_base: Array | None
    is_scenery: bool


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
        self._remarks: list[Remark] = []
        self._undated: list[str] = []
        self._last_ns: int | None = None
        self._elapsed_s = 0.0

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
        if self._last_ns is None:
            self.path.unlink(missing_ok=True)  # An earlier run's page must not outlive its poses.
        else:
            self._elapsed_s += max(estimate.stamp_ns - self._last_ns, 0) * 1e-9
        self._last_ns = estimate.stamp_ns
        if self._undated:
            self._date_warnings(estimate.stamp_ns)
        wanted = self._scenery.wants(estimate.pose)
        registered = (
            odometry.registered_scan() if (wanted or self._live) and len(self._waiting) < _MOST_WAITING else None
        )
        sigma_deg = odometry.diagnostics()["gravity"]["sigma_deg"] or math.nan
        points = registered[0] if registered else None
        self._waiting.append(_Scan(estimate.stamp_ns, self._elapsed_s, seconds, sigma_deg, points, wanted))

    def add_written(self, estimates: Iterable[Estimate]) -> None:
        """In order. The scans are placed by these poses, so the pictures are in the frame of the files."""
        for estimate in estimates:
            scan = self._scan_at(estimate.stamp_ns)
            self._series.add(estimate, scan.elapsed_s, scan.seconds, scan.gravity_sigma_deg)
            if scan.is_scenery and scan.points_base is not None:
                self._scenery.add(estimate.pose, scan.points_base)
            if self._live:
                self._live.show(estimate, scan.elapsed_s, scan.points_base)

    def write(self, summary: Mapping[str, Any]) -> None:
        """However the run ended."""
        self._date_warnings(None)
        page.write(self.path, run_sections(summary, self._series.bins(), self._scenery, self._remarks))

    def _date_warnings(self, stamp_ns: int | None) -> None:
        """A warning belongs to the scan that follows it, or during which it came."""
        self._remarks += [Remark(self._elapsed_s, text, stamp_ns) for text in self._undated]
        self._undated.clear()

    def _scan_at(self, stamp_ns: int) -> _Scan:
        """Earlier scans, whose poses were never written, are dropped."""
        while (scan := self._waiting.popleft()).stamp_ns != stamp_ns:
            pass
        return scan
