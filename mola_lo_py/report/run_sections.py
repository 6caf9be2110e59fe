"""The page's sections about the run itself."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from mola_lo_py.geometry import Array
from mola_lo_py.report import charts, map_charts, page, words
from mola_lo_py.report.charts import Figure
from mola_lo_py.report.scenery import Scenery
from mola_lo_py.report.series import Bins
from mola_lo_py.report.words import Remark

_REMARKS_SHOWN, _MOST_REMARKS = 6, 1000
_STATUS_COLOURS = {
    "initializing": charts.MUTED,
    "degenerate": charts.YELLOW,
    "coasting": charts.VIOLET,
    "lost": charts.RED,
}
_AXIS_COLOURS = (charts.ORANGE, charts.GREEN, charts.BLUE)


def run_sections(summary: Mapping[str, Any], bins: Bins, scenery: Scenery, warnings: list[Remark]) -> dict[str, str]:
    found = page.card("What was detected", page.table(words.detected(summary, bins)))
    details = page.paragraph(json.dumps(summary, indent=2, ensure_ascii=False), "listing")
    return {
        "name": page.text(Path(summary["input"]).resolve().name),
        "headline": page.tiles(words.headline(bins)) if bins else "",
        "words": page.row(found, _troubles(words.troubles(summary, bins, warnings))),
        "pictures": _maps(bins, scenery) + _over_time(bins) if bins else "",
        "summary": page.folded("summary.json, with every setting", details),
    }


def _troubles(remarks: list[Remark]) -> str:
    """The gravest are in view, and the rest folded away."""
    if not remarks:
        fine = "Nothing. Every scan was registered, with no gap and no warning."
        return page.card("What went wrong", page.paragraph(fine, "fine"))
    markup = _timeline(remarks[:_REMARKS_SHOWN])
    if others := remarks[_REMARKS_SHOWN:]:
        title = f"{len(others):,} more" + f", of which {_MOST_REMARKS:,} are listed" * (len(others) > _MOST_REMARKS)
        markup += page.folded(title, _timeline(others[:_MOST_REMARKS]))
    hint = "Times count from the first scan. Message stamps are at the right."
    return page.card("What went wrong", markup, page.paragraph(hint))


def _timeline(remarks: list[Remark]) -> str:
    rows = []
    for remark in sorted(remarks, key=lambda remark: remark.elapsed_s):
        until = f" to {remark.until_s:.1f}" if (remark.until_s or 0) > remark.elapsed_s else ""
        stamp = "" if remark.stamp_ns is None else f"{remark.stamp_ns * 1e-9:.2f}"
        rows.append((f"{remark.elapsed_s:.1f}{until} s", remark.text, stamp))
    return page.table(rows, "troubles")


def _maps(bins: Bins, scenery: Scenery) -> str:
    (points, heights), track = scenery.points(), bins["position"]
    hint = "Drag to turn, scroll to zoom, and click the legend to show or hide a part."
    if (origin := map_charts.view_origin(track)).any():
        hint += " Coordinates here count from {:.0f}, {:.0f}, {:.0f}.".format(*origin)
    view = page.plot(map_charts.in_3d(points, heights, track), "tall")
    above = map_charts.from_above(points, track, np.linalg.norm(bins["sigma_m"], axis=1), bins["start_s"])
    return page.row(
        page.card("Map and trajectory", view, page.paragraph(hint), style="wide"),
        page.card(
            "From above", page.plot(above, "tall"), page.paragraph("Colour is the position's standard deviation.")
        ),
    )


def _over_time(bins: Bins) -> str:
    def card(title: str, lines: Mapping[str, Array], colours: tuple[str, ...], **y_axis: Any) -> str:
        traces = [
            charts.series(name, bins["start_s"], values, colour)
            for (name, values), colour in zip(lines.items(), colours, strict=False)
        ]
        traces[0]["showlegend"] = len(traces) > 1
        figure = charts.over_time(traces, charts.axis(**y_axis), shapes=bands)
        return page.card(title, page.plot(figure, "timed"), style="small")

    def spread(title: str, values: Array) -> str:
        return card(title, dict(zip("xyz", values.T, strict=True)), _AXIS_COLOURS, **charts.fitting(values))

    bands, one = _status_bands(bins), (charts.BLUE,)
    binned, gravity = bins["scans"].max(), bins["gravity_sigma_deg"]
    times = {"slowest": bins["slowest_ms"], "mean": bins["total_ms"] / bins["scans"]}
    cards = [
        card("Height, m", {"z": bins["position"][:, 2]}, one),
        card("Speed, m/s", {"speed": bins["speed"]}, one, rangemode="tozero"),
        spread("Position sigma, mm", 1e3 * bins["sigma_m"]),
        spread("Attitude sigma, degrees", bins["sigma_deg"]),
        card("Failure probability", {"probability": bins["failure_probability"]}, one, range=[-0.03, 1.03]),
        card("Gravity sigma, degrees", {"sigma": gravity}, one, rangemode="tozero")
        if np.isfinite(gravity).any()
        else page.card("Gravity sigma", page.paragraph("No gravity prior was applied."), style="small"),
        card("Time per scan, ms", times, (charts.MUTED, charts.BLUE), **charts.fitting(bins["slowest_ms"]))
        if binned > 1
        else card("Time per scan, ms", {"time": bins["total_ms"]}, one, **charts.fitting(bins["total_ms"])),
        page.card("Status", _status_table(bins), page.paragraph(_reading_hint(binned)), style="small"),
    ]
    return f'<div class="grid">{"".join(cards)}</div>'


def _reading_hint(scans_per_bin: int) -> str:
    hint = "The plots are shaded in these colours. Drag in one to zoom them all, and double-click to return."
    binned = f" A point stands for {scans_per_bin} scans, and shows the largest of their uncertainties."
    return hint + binned * bool(scans_per_bin > 1)


def _status_table(bins: Bins) -> str:
    counts = {status: int(bins[status].sum()) for status in ("ok", *_STATUS_COLOURS)}
    rows = [(status, f"{count:,}", f"{count / sum(counts.values()):.1%}") for status, count in counts.items()]
    return page.table(rows, "statuses")


def _status_bands(bins: Bins) -> list[Figure]:
    """One shape for each status, however often it comes and goes."""
    edges_s = np.append(bins["start_s"], bins["end_s"][-1])
    bands = []
    for status, colour in _STATUS_COLOURS.items():
        changes = np.flatnonzero(np.diff(bins[status] > 0, prepend=False, append=False))
        if path := "".join(f"M{a:.2f},0V1H{b:.2f}V0Z" for a, b in edges_s[changes].reshape(-1, 2)):
            look = {"fillcolor": colour, "opacity": 0.2, "line": {"width": 1, "color": colour}, "layer": "below"}
            bands.append({"type": "path", "path": path, "yref": "paper", **look})
    return bands
