"""The map with the trajectory: in 3D, and from above."""

import numpy as np

from mola_lo_py.geometry import Array
from mola_lo_py.report import charts
from mola_lo_py.report.charts import Figure

_MOST_POINTS = 220_000
_MOST_PIXELS = 700
_LARGE_M = 10_000
_SHADES = 16
_HEIGHT_COLOURS = np.array(
    [(0, 34, 52, 120), (0.25, 31, 110, 178), (0.5, 37, 190, 176), (0.75, 160, 225, 95), (1, 255, 243, 163)]
)
_SIGMA_COLOURS = [[0, charts.GREEN], [0.5, charts.YELLOW], [1, charts.RED]]


def view_origin(track: Array) -> Array:
    """WebGL has only float32, which would put UTM coordinates on a grid of half a metre."""
    return np.asarray(track[0].round(-2) if abs(track[0]).max() > _LARGE_M else np.zeros(3))


def in_3d(points: Array, heights: Array, track: Array) -> Figure:
    origin = view_origin(track)
    low, high = _surroundings(points, track)
    rows = np.flatnonzero(((points >= low) & (points <= high)).all(axis=1))
    rows = rows[np.random.default_rng(0).random(len(rows)) * len(rows) < _MOST_POINTS]
    points, heights, track = points[rows] - origin, heights[rows], track - origin

    roof = heights > _roof_height(points, heights, track)
    bottom, top = np.percentile(heights[~roof], [2, 99]) if len(heights) else (0, 1)
    shades = np.sqrt(np.clip((heights - bottom) / max(top - bottom, 0.1), 0, 1))
    traces = _cloud("map", points[~roof], shades[~roof])
    traces += [{**trace, "visible": "legendonly"} for trace in _cloud("roof", points[roof], shades[roof])]
    traces.append(_trace_3d("trajectory", track, mode="lines", line={"color": charts.ORANGE, "width": 6}))
    traces.append(_trace_3d("start", track[:1], mode="markers", marker={"color": charts.INK, "size": 4}))

    size = high - low
    scene: Figure = {
        "aspectmode": "manual",
        "aspectratio": dict(zip("xyz", (2.6 * size / size.max()).tolist(), strict=True)),
        "camera": _camera(points, track, (low + high) / 2 - origin, size.max() / 2.6),
    }
    for name, start, end in zip("xyz", low - origin, high - origin, strict=True):
        scene[f"{name}axis"] = {"visible": False, "showspikes": False, "range": [start, end]}
    legend = {"orientation": "h", "x": 0, "y": 1, "yanchor": "top", "itemsizing": "constant", "bgcolor": "#0000"}
    return charts.figure(traces, scene=scene, legend=legend, margin=dict.fromkeys("lrtb", 0))


def from_above(points: Array, track: Array, sigmas_m: Array, seconds: Array) -> Figure:
    """The track, coloured by the logarithm of `sigmas_m`, over the density of the map."""
    sigmas_mm = 1e3 * sigmas_m
    low, high = np.log10(np.percentile(sigmas_mm, [1, 99.5]))
    high = max(high, low + 1)  # Or a good run would show red.
    ticks = np.outer(10.0 ** np.arange(np.floor(low), high), [1, 2, 5] if high - low < 2.5 else [1]).ravel()
    bar = {
        "tickvals": np.log10(ticks),
        "ticktext": [f"{tick:g} mm" for tick in ticks],
        **{"orientation": "h", "y": 1.05, "yanchor": "bottom", "thickness": 8, "outlinewidth": 0, "ypad": 0},
    }
    order = np.argsort(sigmas_mm)  # The worst on top.
    shades = {"color": np.log10(sigmas_mm[order]), "colorscale": _SIGMA_COLOURS, "cmin": low, "cmax": high}
    dots = {
        "x": track[order, 0],
        "y": track[order, 1],
        "mode": "markers",
        "marker": {"size": 5, "colorbar": bar, **shades},
        "customdata": np.column_stack([seconds, sigmas_mm])[order].astype(np.float32),
        "hovertemplate": "%{customdata[0]:.1f} s: %{customdata[1]:.3~r} mm<extra></extra>",
    }
    start = {"x": track[:1, 0], "y": track[:1, 1], "mode": "markers", "hovertemplate": "start<extra></extra>"}
    start["marker"] = {"size": 11, "symbol": "circle-open", "color": charts.INK}
    return charts.from_above([_floor_plan(points, track), dots, start], showlegend=False)


def _floor_plan(points: Array, track: Array) -> Figure:
    low, high = (corner[:2] for corner in _surroundings(points, track))
    pixel_m = (high - low).max() / np.clip(np.sqrt(len(points)), 100, _MOST_PIXELS)
    columns, rows = np.ceil((high - low) / pixel_m).astype(int).clip(2)
    x, y = np.floor((points[:, :2] - low) / pixel_m).astype(int).T
    inside = (x >= 0) & (x < columns) & (y >= 0) & (y < rows)
    density = np.sqrt(np.bincount((y * columns + x)[inside], minlength=rows * columns).reshape(rows, columns))
    brightest = np.percentile(density[density > 0], 95) if inside.any() else 1
    return {
        "type": "heatmap",
        "z": (255 * np.minimum(density / brightest, 1)).astype(np.uint8),
        **{"x0": low[0] + pixel_m / 2, "y0": low[1] + pixel_m / 2, "dx": pixel_m, "dy": pixel_m},
        **{"colorscale": [[0, charts.CARD], [0.25, "#26334a"], [1, "#c9d8ee"]], "zmin": 0, "zmax": 255},
        **{"showscale": False, "zsmooth": "fast", "hoverinfo": "skip"},
    }


def _surroundings(points: Array, track: Array) -> tuple[Array, Array]:
    """The corners of a box round the track and all but the stray points."""
    bulk = np.percentile(points[:: len(points) // 20_000 + 1], [0.3, 99.7], axis=0) if len(points) else track
    low, high = np.minimum(bulk.min(axis=0), track.min(axis=0)), np.maximum(bulk.max(axis=0), track.max(axis=0))
    margin = 0.03 * (high - low).max() + 0.1
    return low - margin, high + margin


def _roof_height(points: Array, heights: Array, track: Array) -> float:
    """Where to cut so as to see inside. Infinite unless the map's highest points cover much of the track."""
    point_cells, track_cells = (np.floor(each[:, :2]) @ (1, 2**24) for each in (points, track))
    track_cells, top = np.unique(track_cells), np.percentile(heights, 99) if len(heights) else 0
    high = heights > 0.75 * top
    covered = np.isin(track_cells, point_cells[high]).mean()
    return float(0.7 * top) if covered > 0.5 and top > 0.5 and not (heights > 0.7 * top).all() else np.inf


def _cloud(name: str, points: Array, shades: Array) -> list[Figure]:
    """A trace of squares for each colour. Plotly takes many times as long over circles, or a colour for each point."""
    traces: list[Figure] = []
    steps = np.rint(shades * _SHADES)
    for step in np.unique(steps):
        rgb = (np.interp(step / _SHADES, _HEIGHT_COLOURS[:, 0], channel) for channel in _HEIGHT_COLOURS.T[1:])
        marker = {"size": 0.8, "symbol": "square", "color": "rgb({:.0f},{:.0f},{:.0f})".format(*rgb)}
        look = {"mode": "markers", "marker": marker, "hoverinfo": "skip", "legendgroup": name, "showlegend": not traces}
        traces.append(_trace_3d(name, points[steps == step], **look))
    return traces


def _trace_3d(name: str, points: Array, **look: object) -> Figure:
    x, y, z = points.T.astype(np.float32)
    return {"type": "scatter3d", "name": name, "x": x, "y": y, "z": z, **look}


def _camera(points: Array, track: Array, middle: Array, metres_per_unit: float) -> Figure:
    """From above and to the side, so that the map lies across the picture and the route runs from left to right."""
    spread = np.vstack([points[::50], track])[:, :2]
    along = np.linalg.svd(spread - spread.mean(axis=0), full_matrices=False)[2][0]
    along *= 1 if along @ (track[-1] - track[0])[:2] >= 0 else -1
    azimuth = np.arctan2(along[1], along[0]) - np.radians(105)
    centre = ((track.min(axis=0) + track.max(axis=0)) / 2 - middle) / metres_per_unit / 2
    outwards = np.array([np.cos(azimuth), np.sin(azimuth), 0])
    depth = np.ptp(spread @ outwards[:2]) / metres_per_unit
    centre += 0.1 * depth * outwards  # What is near looks larger, and needs more of the picture.
    eye = centre + np.append(outwards[:2], 1) * max(1.2, 0.68 * depth)
    return {name: dict(zip("xyz", at.tolist(), strict=True)) for name, at in (("eye", eye), ("center", centre))}
