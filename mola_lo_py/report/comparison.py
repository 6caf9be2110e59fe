"""A run against its truth: in words, for the terminal and the page alike, and in pictures."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from mola_lo_py.files import metrics
from mola_lo_py.files.calibration import PARTS, Calibration, Errors
from mola_lo_py.geometry import Array
from mola_lo_py.report import charts, page
from mola_lo_py.report.charts import Figure

_MOST_POINTS = 3000
_UNITS = {
    ("steps", "translation"): (1e3, "mm"),
    ("steps", "rotation"): (180 / np.pi, "deg"),
    ("twists", "translation"): (1e3, "mm/s"),
    ("twists", "rotation"): (180 / np.pi, "deg/s"),
}
_READING = "An honest covariance has an NNE of 1 and a coverage of 95 %. The truth's own errors count against it."


def accuracy_rows(figures: Mapping[str, Any]) -> list[tuple[str, str]]:
    """`figures` are what `eval --json` prints."""

    def drift(name: str, otherwise: str) -> str:
        wording = "{translation_percent:.3f} %, {rotation_deg_per_100m:.3f} deg/100 m, over {segments} segments"
        return wording.format(**figures[name]) if figures[name] else f"none: {otherwise}"

    height = "{rms_m:.3f} m RMS, {max_m:.3f} m at most, {final_m:+.3f} m at the end (alignment: {alignment})"
    rows = [
        ("Compared", "{compared} of {poses} poses, over {route_m:.1f} m".format(**figures)),
        ("ATE", f"{figures['ate_m']:.3f} m"),
        ("KITTI drift", drift("kitti_drift", "the route is under 100 m")),
        ("Quarter drift", drift("quarter_drift", "the truth stands still")),
        ("Height error", height.format(**figures["height_error"])),
    ]
    if failures := (figures["calibration"] or {}).get("failures"):
        wrong = "{failed} of {steps} wrong by 10 cm or 1 degree".format(**failures)
        rows.append(("Failed steps", wrong + ("" if failures["auroc"] is None else f"; AUROC {failures['auroc']:.3f}")))
    return rows


def calibration_rows(calibration: Mapping[str, Any]) -> list[tuple[str, ...]]:
    """A table with its heading, or nothing if no estimate counts."""
    rows: list[tuple[str, ...]] = []
    for (kind, part), (scale, unit) in _UNITS.items():
        if calibration[kind]:
            each = calibration[kind][part]
            sizes = (f"{_three_digits(scale * each[name])} {unit}" for name in ("rms_error", "rms_sigma"))
            rows.append(
                (f"{kind[:-1].title()} {part}", f"{each['nne']:.2f}", f"{100 * each['coverage_95']:.1f} %", *sizes)
            )
    return [("Calibration", "NNE", "Coverage", "RMS error", "Claimed"), *rows] if rows else []


def calibration_notes(calibration: Mapping[str, Any]) -> list[str]:
    counted = [(kind, calibration[kind]) for kind in ("steps", "twists") if calibration[kind]]
    if not counted:
        return ["No compared pose is ok or degenerate, so there is no calibration to judge."]
    likelihoods = (f"{each['log_likelihood']:.2f} over {each['count']} {kind}" for kind, each in counted)
    notes = [f"Mean log-likelihood: {', '.join(likelihoods)}.", _READING]
    if doubts := calibration["truth_too_coarse_for"]:
        notes.append(f"This truth is too coarse or too noisy to judge the {' or the '.join(doubts)} by.")
    return notes


def comparison_sections(
    figures: Mapping[str, Any], estimate: Array, truth: Array, seconds: Array | None, calibration: Calibration | None
) -> dict[str, str]:
    """`estimate` and `truth` are paired (N, 4, 4) poses, at `seconds` since the run's first if they have stamps."""
    in_truth = (metrics.rigid_fit(estimate, truth) @ estimate)[:, :3, 3]
    heights = metrics.height_errors(estimate, truth, figures["height_error"]["alignment"] == "level")
    distances = np.linalg.norm(in_truth - truth[:, :3, 3], axis=1)
    errors = _errors_along(seconds, {"position, after the fit": distances, "height, from the start": heights})
    tables = [page.card("Errors", page.table(accuracy_rows(figures)))]
    plots = [
        page.card("From above, after a rigid fit", page.plot(_tracks(in_truth, truth[:, :3, 3]), "medium")),
        page.card("Error, m", page.plot(errors, "medium")),
    ]
    steps = []
    if calibration:
        rows, notes = calibration_rows(figures["calibration"]), calibration_notes(figures["calibration"])
        styles = ("hint", "hint", "doubt")
        tables.append(page.card("Uncertainty", page.table(rows, "numbers"), *map(page.paragraph, notes, styles)))
        if rows:
            hint = page.paragraph("Below the diagonal, the covariance is too confident.")
            plots.append(page.card("Reliability", page.plot(_reliability(calibration), "medium"), hint))
        steps = [_step_card(calibration, part) for part in PARTS if len(calibration.steps)]
    tiles = [(f"{figures['ate_m']:.3f} m", "ATE")]
    tiles += [(f"{drift['translation_percent']:.3f} %", "drift")] if (drift := figures["quarter_drift"]) else []
    markup = "<h3>Against the truth</h3>" + page.row(*tables) + page.row(*plots) + page.row(*steps)
    return {"accuracy": page.tiles(tiles), "comparison": markup}


def _three_digits(value: float) -> str:
    return np.format_float_positional(value, precision=3, fractional=False, trim="-")


def _tracks(estimate: Array, truth: Array) -> Figure:
    rows = slice(None, None, len(truth) // _MOST_POINTS + 1)
    return charts.from_above(
        [
            charts.line("truth", truth[rows, 0], truth[rows, 1], charts.INK, width=4),
            charts.line("estimate", estimate[rows, 0], estimate[rows, 1], charts.ORANGE),
        ]
    )


def _peaks(values: Array) -> Array:
    """Few enough rows to draw: the largest of each stretch."""
    stretches = np.array_split(np.arange(len(values)), min(len(values), _MOST_POINTS))
    return np.array([rows[abs(values[rows]).argmax()] for rows in stretches])


def _errors_along(seconds: Array | None, errors: Mapping[str, Array]) -> Figure:
    traces = []
    for (name, values), colour in zip(errors.items(), (charts.ORANGE, charts.BLUE), strict=True):
        rows = _peaks(values)
        traces.append(charts.series(name, rows if seconds is None else seconds[rows], values[rows], colour))
    figure = charts.over_time(traces, charts.axis())
    if seconds is None:
        figure["layout"]["xaxis"] = charts.axis("pose number")
    return figure


def _step_card(calibration: Calibration, part: str) -> str:
    steps, (scale, unit) = calibration.steps.part(part), _UNITS["steps", part]
    rows = _peaks(steps.lengths() / steps.sigmas())
    seconds, lengths, sigmas = (
        calibration.step_seconds[rows],
        scale * steps.lengths()[rows],
        scale * steps.sigmas()[rows],
    )
    dots = {"mode": "markers", "marker": {"size": 3.5, "color": charts.ORANGE}}
    traces = [
        {**charts.series("error", seconds, lengths, charts.ORANGE), **dots},
        charts.series("claimed RMS", seconds, sigmas, charts.BLUE),
    ]
    figure = charts.over_time(traces, charts.axis(**charts.fitting(np.maximum(lengths, sigmas))))
    return page.card(f"Each step's {part} error, {unit}", page.plot(figure, "timed"))


def _reliability(calibration: Calibration) -> Figure:
    levels = np.linspace(0, 1, 101)[:-1]
    traces = [{**charts.line("ideal", np.arange(2.0), np.arange(2.0), charts.MUTED, width=1), "showlegend": False}]
    kinds: dict[str, Errors] = {"step": calibration.steps, "twist": calibration.twists}
    for (kind, errors), colour in zip(kinds.items(), (charts.ORANGE, charts.BLUE), strict=True):
        for part, dash in zip(PARTS, ("solid", "dot"), strict=True):
            if len(errors):
                shares = errors.part(part).reliability(levels)
                traces.append(charts.line(f"{kind} {part}", levels, shares, colour, width=2, dash=dash))
    look = {"range": [-0.01, 1.01], "tickformat": ".0%"}
    x_axis, y_axis = charts.axis("share that the ellipsoid should hold", **look), charts.axis("share it holds", **look)
    return charts.figure(traces, xaxis=x_axis, yaxis=y_axis, hovermode="x")
