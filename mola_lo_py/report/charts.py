"""The parts that the page's Plotly figures share. Figures are plain dicts: Plotly's classes take a second to load."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from mola_lo_py.geometry import Array

Figure = dict[str, Any]

INK, MUTED, GRID, CARD = "#e6edf3", "#8b98a9", "#232b37", "#11161e"
BLUE, ORANGE, GREEN, RED, YELLOW, VIOLET = "#58a6ff", "#ff7b4d", "#4cd08a", "#ff5470", "#e9c046", "#b392f0"


def line(name: str, x: Array, y: Array, colour: str, width: float = 1.5, **style: Any) -> Figure:
    mode = "lines" if len(x) > 1 else "markers"
    return {"name": name, "x": x, "y": y, "mode": mode, "line": {"color": colour, "width": width, **style}}


def series(name: str, seconds: Array, values: Array, colour: str, **style: Any) -> Figure:
    trace = line(name, seconds.astype(np.float32), values.astype(np.float32), colour, **style)
    return {**trace, "hovertemplate": "%{y:.4~g}"}


def axis(title: str = "", **settings: Any) -> Figure:
    look = {"gridcolor": GRID, "zeroline": False, "automargin": True, "exponentformat": "none"}
    caption = {"title": {"text": title, "standoff": 8, "font": {"size": 12}}} if title else {}
    return {**look, **caption, **settings}


def figure(traces: Sequence[Figure], **layout: Any) -> Figure:
    look = {
        "paper_bgcolor": CARD,
        "plot_bgcolor": CARD,
        "font": {"color": MUTED, "family": "system-ui, sans-serif", "size": 11},
        "margin": {"l": 36, "r": 8, "t": 26, "b": 22},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom", "traceorder": "normal"},
        "hoverlabel": {"bgcolor": GRID, "bordercolor": GRID, "font": {"color": INK}},
        "modebar": {"bgcolor": CARD, "color": MUTED, "activecolor": INK},
    }
    return {"data": traces, "layout": {**look, **layout}}


def over_time(traces: Sequence[Figure], y_axis: Figure, **layout: Any) -> Figure:
    x_axis = axis(ticksuffix=" s", hoverformat=".1f")
    return figure(traces, xaxis=x_axis, yaxis=y_axis, hovermode="x unified", **layout)


def from_above(traces: Sequence[Figure], **layout: Any) -> Figure:
    look = {"showgrid": False, "hoverformat": ".2f"}
    return figure(traces, xaxis=axis("x, m", **look), yaxis=axis("y, m", scaleanchor="x", **look), **layout)


def fitting(values: Array) -> Figure:
    """Axis settings for positive values: from zero, or logarithmic if a few of them dwarf the rest."""
    if values.max() > 20 * np.median(values) > 0:
        return {"type": "log", "dtick": 1}
    return {"rangemode": "tozero"}
