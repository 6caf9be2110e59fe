"""A run as it happens, in Rerun."""

from pathlib import Path

import numpy as np

from mola_lo_py.errors import InputError
from mola_lo_py.estimate import Estimate
from mola_lo_py.geometry import Array, lie
from mola_lo_py.report.map_charts import view_origin

_TIMELINE = "elapsed"
_MAP_EVERY_S = 0.5
_MAP, _SCAN, _TRACK = (88, 130, 190), (255, 243, 163), (255, 123, 77)


class LiveView:
    """Shows the run in Rerun's viewer or, given a `file`, records it there for `rerun FILE`. Give it to `Report`."""

    def __init__(self, file: Path | None = None) -> None:
        try:
            import rerun
        except ImportError:
            raise InputError("the live view needs Rerun: pip install rerun-sdk") from None
        self._rerun, self._stream = rerun, rerun.RecordingStream("mola-lo")
        self._last: Estimate | None = None
        self._origin, self._next_map_s = np.zeros(3), 0.0
        if file:
            _make_room(file)
            self._stream.save(file, default_blueprint=self._layout())
        else:
            try:
                self._stream.spawn(default_blueprint=self._layout(), hide_welcome_screen=True)
            except RuntimeError as error:
                raise InputError(f"Rerun's viewer did not start: {error}") from None
        self._stream.log("world", rerun.ViewCoordinates.RIGHT_HAND_Z_UP, static=True)

    def __enter__(self) -> "LiveView":
        return self

    def __exit__(self, *_: object) -> None:
        self._stream.disconnect()  # This flushes.

    def show(self, estimate: Estimate, elapsed_s: float, points_base: Array | None) -> None:
        rerun, log = self._rerun, self._stream.log
        self._stream.set_time(_TIMELINE, duration=elapsed_s)
        if self._last is None:
            self._origin = view_origin(estimate.pose[None, :3, 3])
            if self._origin.any():
                log("status", rerun.TextLog("Coordinates count from {:.0f}, {:.0f}, {:.0f}.".format(*self._origin)))
        if self._last is None or estimate.status != self._last.status:
            log("status", rerun.TextLog(estimate.status))
        pose = estimate.pose.copy()
        pose[:3, 3] -= self._origin
        step = [(self._last or estimate).pose[:3, 3] - self._origin, pose[:3, 3]]
        self._last = estimate

        log("world/base", rerun.Transform3D(translation=pose[:3, 3], mat3x3=pose[:3, :3]))
        log("world/track", rerun.LineStrips3D([np.array(step)], colors=_TRACK, radii=rerun.Radius.ui_points(2)))
        log("speed", rerun.Scalars(np.linalg.norm(estimate.twist[:3])))
        log("sigma", rerun.Scalars(np.sqrt(np.trace(estimate.covariance[:3, :3]))))
        log("failure_probability", rerun.Scalars(estimate.failure_probability))
        log("world/base/scan", rerun.Points3D([] if points_base is None else points_base, colors=_SCAN))
        if points_base is not None and elapsed_s >= self._next_map_s:
            self._next_map_s = elapsed_s + _MAP_EVERY_S
            log("world/map", rerun.Points3D(lie.transform_points(pose, points_base), colors=_MAP))

    def _layout(self) -> object:
        """The map and the track are logged piece by piece, and the view adds the pieces up."""
        blueprint, boundary = self._rerun.blueprint, self._rerun.TimeRangeBoundary
        so_far = blueprint.VisibleTimeRanges(
            timeline=_TIMELINE, start=boundary.infinite(), end=boundary.cursor_relative()
        )
        scene = blueprint.Spatial3DView(origin="world", overrides={"world/map": so_far, "world/track": so_far})
        titles = {"speed": "Speed, m/s", "sigma": "Position sigma, m", "failure_probability": "Failure probability"}
        plots = [blueprint.TimeSeriesView(origin=origin, name=title) for origin, title in titles.items()]
        side = blueprint.Vertical(*plots, blueprint.TextLogView(origin="status", name="Status"))
        return blueprint.Blueprint(blueprint.Horizontal(scene, side, column_shares=[3, 1]), collapse_panels=True)


def _make_room(file: Path) -> None:
    if file.suffix != ".rrd":  # So that a slip on the command line cannot overwrite the bag.
        raise InputError(f"a Rerun recording's name must end in .rrd, and {file} does not")
    file.parent.mkdir(parents=True, exist_ok=True)
    file.touch()  # Rerun's own error for an unwritable file is no OSError.
