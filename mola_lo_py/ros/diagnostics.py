"""The node's health on /diagnostics, as REP-107 lays out."""

import logging
import statistics
import time
from collections import Counter
from collections.abc import Mapping

from diagnostic_msgs.msg import DiagnosticArray, DiagnosticStatus, KeyValue
from rclpy.node import Node

from mola_lo_py.mapping import Fix
from mola_lo_py.notices import Notices
from mola_lo_py.ros.clock_shift import ClockShift
from mola_lo_py.ros.frames import Frames
from mola_lo_py.ros.inbox import Inbox, Kind
from mola_lo_py.ros.messages import header
from mola_lo_py.ros.subscription import Input
from mola_lo_py.ros.worker import Worker

OK, WARN, ERROR = DiagnosticStatus.OK, DiagnosticStatus.WARN, DiagnosticStatus.ERROR
_BY_STATUS = {
    "initializing": (WARN, "Initializing: nothing is published until odom is level"),
    "ok": (OK, "Tracking"),
    "degenerate": (WARN, "Degenerate: the scene leaves a direction unobserved"),
    "coasting": (WARN, "Coasting: no usable scan"),
    "lost": (ERROR, "Lost: the pose is a prediction"),
}
_LOSSES = {
    "dropped_scans": "The node is late, and drops scans",
    "scan_gaps": "Scans are missing",
    "misstamped_scans": "Scans with repeated or wild stamps are skipped",
    "malformed_messages": "Malformed messages are skipped",
    "foreign_frame_messages": "Messages in another frame are skipped",
}

Finding = tuple[bytes, str]


class Diagnostics:
    """It runs in the receiving thread, so that it speaks even while the worker is stuck."""

    def __init__(self, node: Node, inbox: Inbox, worker: Worker, frames: Frames, shift: ClockShift) -> None:
        self._node, self._inbox, self._worker, self._frames, self._shift = node, inbox, worker, frames, shift
        self._publisher = node.create_publisher(DiagnosticArray, "/diagnostics", 10)
        self._notices = Notices(logging.getLogger(__name__))
        self._totals: Counter[str] = Counter()
        self._when = time.monotonic()
        self._hardware_id = ""

    def publish(self, inputs: Mapping[Kind, Input]) -> None:
        now, self._hardware_id = time.monotonic(), inputs["cloud"].topic
        totals: Counter[str] = Counter({kind: each.received for kind, each in inputs.items()})
        totals.update(self._worker.losses)
        totals.update(odometry=self._worker.published, dropped_scans=self._inbox.dropped["cloud"])
        recent = totals - self._totals
        rates = {f"{name}_rate_hz": recent[name] / (now - self._when) for name in (*inputs, "odometry")}
        self._totals, self._when = totals, now
        if self._inbox.dropped["cloud"]:
            self._notices.warning("The node cannot keep up, and drops its oldest scans. /diagnostics counts them.")

        counts = {name: totals[name] for name in _LOSSES} | {"dropped_imu_samples": self._inbox.dropped["imu"]}
        losses = [(WARN, text) for name, text in _LOSSES.items() if recent[name]]
        problems = [(ERROR if key == "lidar" else WARN, text) for key, text in self._frames.problems.copy().items()]
        statuses = [
            self._status("input", [*_silences(inputs), *losses, (OK, "Receiving")], rates | counts),
            self._status("estimate", self._estimate_findings(inputs["cloud"]), self._estimate_values()),
            self._status("frames", [*problems, (OK, "OK")], {"stamp_shift_s": self._shift.offset_ns * 1e-9}),
        ]
        if self._worker.localization:
            statuses.append(self._localization_status(self._worker.localization.latest))
        stamp_ns = self._node.get_clock().now().nanoseconds
        self._publisher.publish(DiagnosticArray(header=header(stamp_ns, ""), status=statuses))

    def _estimate_findings(self, clouds: Input) -> list[Finding]:
        latest = self._worker.latest
        if latest is None or clouds.is_silent:
            return [(WARN, "No recent estimate")]
        findings = [_BY_STATUS[latest.status]]
        if self._worker.imu_disagrees:
            findings.append((WARN, "The IMU disagrees with the lidar, and is not used"))
        return findings

    def _estimate_values(self) -> dict[str, object]:
        latest, latencies_s = self._worker.latest, list(self._worker.latencies_s)
        return {
            "status": latest and latest.status,
            "failure_probability": latest and latest.failure_probability,
            "gravity_sigma_deg": self._worker.gravity_sigma_deg,
            "published": self._worker.published,
            "latency_median_ms": 1e3 * statistics.median(latencies_s) if latencies_s else None,
            "latency_max_ms": 1e3 * max(latencies_s) if latencies_s else None,
        }

    def _localization_status(self, fix: Fix | None) -> DiagnosticStatus:
        finding = (WARN, f"Not localised: {fix.reason if fix else 'no scan so far'}")
        values = {"state": fix.state if fix else "searching", "agreement": fix and fix.agreement}
        return self._status("localization", [(OK, "Localised") if fix and fix.is_localized else finding], values)

    def _status(self, subject: str, findings: list[Finding], values: Mapping[str, object]) -> DiagnosticStatus:
        level = max(level for level, _ in findings)
        return DiagnosticStatus(
            level=level,
            name=f"{self._node.get_fully_qualified_name().lstrip('/')}: {subject}",
            message="; ".join(text for each, text in findings if each != OK or level == OK),
            hardware_id=self._hardware_id,
            values=[KeyValue(key=key, value=_text(value)) for key, value in values.items()],
        )


def _silences(inputs: Mapping[Kind, Input]) -> list[Finding]:
    """A robot that never had an IMU is not at fault."""
    if not (inputs["cloud"].received or inputs["cloud"].is_silent):
        return [(WARN, "Starting")]
    return [
        (ERROR if kind == "cloud" else WARN, f"Waiting: {each.explain_silence()}")
        for kind, each in inputs.items()
        if each.is_silent and (kind != "imu" or each.received)
    ]


def _text(value: object) -> str:
    if value is None:
        return "unknown"
    return f"{value:.3f}" if isinstance(value, float) else str(value)
