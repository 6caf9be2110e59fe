"""A run in plain words: what was detected, and what went wrong and when. All of it is text, not markup."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from mola_lo_py.report.series import Bins

_TROUBLES = {
    "degenerate": "Degenerate: the scene left a direction unobserved, so the pose may slide along it",
    "coasting": "Coasting: no usable scan, so the pose was only predicted",
    "lost": "Lost: the pose cannot be trusted",
}
# In a map, two statuses also stand for the localiser's states.
_UNLOCALIZED = {
    "lost": ("searching", "Not localised: {reason}. The pose is only the initial one, moved by odometry"),
    "coasting": ("odometry", "No longer localised: {reason}. The pose went on by odometry"),
}
_OUTCOMES = {
    "truncated": "The recording is cut off or damaged; the poses end there.",
    "interrupted": "The run was interrupted; the poses end here.",
    "failed": "The run failed.",
}
_GRAVITY_SOURCES = {"map_gravity": "the IMU and the motion", "accelerometer": "the accelerometer"}
_JOINED_S, _JOINED_SHARE = 1.0, 0.003  # Stretches this close, in seconds or as a share of the run, are one.
_GAP_PERIODS = 2.5
_MOST_NOTES = 6


class Remark(NamedTuple):
    elapsed_s: float
    """Since the first scan."""
    text: str
    stamp_ns: int | None = None
    until_s: float | None = None
    status: str = ""
    scans: int = 0


def duration(seconds: float) -> str:
    return f"{seconds / 60:.1f} min" if seconds >= 120 else f"{seconds:.1f} s"


def length(metres: float) -> str:
    return f"{metres / 1000:.2f} km" if metres >= 1000 else f"{metres:.1f} m"


def headline(bins: Bins) -> list[tuple[str, str]]:
    """Figures, each with its caption."""
    scans = bins["scans"].sum()
    return [
        (length(bins["route_m"][-1]), "travelled"),
        (duration(bins["end_s"][-1]), "recorded"),
        (f"{scans:,}", "scans"),
        (f"{bins['total_ms'].sum() / scans:.1f} ms", "a scan"),
    ]


def detected(summary: Mapping[str, Any], bins: Bins) -> list[tuple[str, str]]:
    """Subjects, each with a sentence."""
    found, diagnostics = summary.get("detected", {}), summary.get("diagnostics", {})
    rate = f" at {1 / period_s:.3g} Hz" if (period_s := _period_s(bins)) else ""
    lidar = f"{found['lidar_topic']}, in the frame {found['lidar_frame']}," if found.get("lidar_topic") else "Scans"
    method = summary.get("config", {}).get("registration", {}).get("method")
    poses = f"Those of {found.get('pose_frame') or 'the lidar'}" + (f", registered by {method}." if method else ".")
    facts = [
        ("Input", f"{found.get('format', 'A recording')}."),
        ("Lidar", f"{lidar}{rate}".rstrip(",") + "."),
        ("IMU", _imu(summary)),
        ("Vertical", _vertical(diagnostics.get("gravity", {}).get("capture"))),
        ("Poses", poses),
    ]
    if localization := summary.get("localization"):
        facts.append(("Map", _localization(localization)))
    facts += [("Saved", f"{saved['points']:,} points in {saved['file']}") for saved in summary.get("saved_maps", [])]
    if notes := summary.get("notes"):
        facts.append(
            ("Notes", " ".join(notes[:_MOST_NOTES]) + " More are in summary.json." * (len(notes) > _MOST_NOTES))
        )
    return facts


def _localization(found: Mapping[str, Any]) -> str:
    if found["first_localized_s"] is None:
        return "Never localised in it."
    share = f"{found['scans'].get('localized', 0):,} of {sum(found['scans'].values()):,} scans"
    return f"Localised after {duration(found['first_localized_s'])}, and for {share}. The pictures are in its frame."


def _imu(summary: Mapping[str, Any]) -> str:
    imu, topic = summary.get("diagnostics", {}).get("imu", {}), summary.get("detected", {}).get("imu_topic")
    if not imu.get("acceleration_unit"):
        return "None was used."
    units = f"{imu['acceleration_unit']} and {imu['angular_velocity_unit']}".replace("^2", "²")
    return f"{topic or 'Readings'} in {units}, which predicted {imu['scans_predicted']:,} scans."


def _vertical(capture: Mapping[str, Any] | None) -> str:
    if not capture:
        return "Not measured, so z is up only if the start was level."
    source = _GRAVITY_SOURCES.get(capture["source"], "the external attitude")
    timed_out = " No quiet moment came in time, so it may be tilted." if capture["timed_out"] else ""
    return f"Taken from {source} after {duration(capture['waited_s'])}.{timed_out}"


def troubles(summary: Mapping[str, Any], bins: Bins, warnings: list[Remark]) -> list[Remark]:
    """The gravest first: a bad end, being lost, warnings and gaps, then the longest of the other stretches."""
    remarks = list(warnings)
    if bins:
        remarks += _gaps(bins)
        for status in _TROUBLES:
            remarks += _episodes(bins, status, (summary.get("localization") or {}).get("periods", ()))
    remarks.sort(key=lambda remark: (remark.status != "lost", bool(remark.status), -remark.scans))
    if text := _OUTCOMES.get(summary.get("outcome", "")):
        remarks.insert(0, Remark(bins["end_s"][-1] if bins else 0.0, text))
    return remarks


def _period_s(bins: Bins) -> float:
    return float(np.median(np.diff(bins["start_s"]) / bins["scans"][:-1])) if len(bins.get("scans", ())) > 1 else 0.0


def _gaps(bins: Bins) -> list[Remark]:
    period_s = _period_s(bins)
    rows = np.flatnonzero(bins["gap_s"] > _GAP_PERIODS * period_s) if period_s else ()
    return [
        Remark(bins["end_s"][row] - bins["gap_s"][row], f"No scan came for {duration(bins['gap_s'][row])}.")
        for row in rows
    ]


def _episodes(bins: Bins, status: str, periods: Sequence[Mapping[str, Any]]) -> list[Remark]:
    counts, joined_s = bins[status], max(_JOINED_S, _JOINED_SHARE * bins["end_s"][-1])
    rows = np.flatnonzero(counts)
    breaks = np.flatnonzero(bins["start_s"][rows[1:]] - bins["end_s"][rows[:-1]] > joined_s) + 1
    remarks = []
    for episode in np.split(rows, breaks) if len(rows) else ():
        first, last, scans = episode[0], episode[-1], int(counts[episode].sum())
        start_s, end_s, stamp_ns = bins["start_s"][first], bins["end_s"][last], int(bins["stamp_ns"][first])
        sentence = f"{_cause(status, start_s, end_s, periods)} ({scans:,} scan{'s' * (scans > 1)})."
        remarks.append(Remark(start_s, sentence, stamp_ns, end_s, status, scans))
    return remarks


def _cause(status: str, start_s: float, end_s: float, periods: Sequence[Mapping[str, Any]]) -> str:
    state, wording = _UNLOCALIZED.get(status, (None, ""))
    for period in periods:
        if period["state"] == state and period["from_s"] <= end_s and start_s <= period["until_s"]:
            return wording.format(**period)
    return _TROUBLES[status]
