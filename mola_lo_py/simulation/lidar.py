"""Scan patterns, and what a real lidar does to a perfect range."""

from dataclasses import dataclass

import numpy as np

from mola_lo_py.geometry import Array
from mola_lo_py.simulation.raytrace import Hits
from mola_lo_py.simulation.scenario import Scenario

MIN_RANGE_M = 0.3

# Beams, lowest and highest elevation in degrees, and range in metres.
_SPINNING = {
    "spin16": (16, -15.0, 15.0, 100.0),
    "spin32": (32, -22.5, 22.5, 100.0),
    "spin64": (64, -24.8, 2.0, 100.0),
    "spin128": (128, -22.5, 22.5, 120.0),
}
# Beams, points per second, and range in metres.
_NON_REPEATING = {"mid360": (4, 200_000, 40.0), "avia": (6, 240_000, 150.0)}


@dataclass(frozen=True)
class Scan:
    """One sweep, in firing order. Rays without a return are left out."""

    stamp_ns: int
    """The start of the sweep."""
    points: Array
    """(N, 3) float32, each in the frame that the lidar had at the point's own time."""
    time_offsets: Array | None
    """(N,) float64 seconds after `stamp_ns`, each a whole number of nanoseconds. None for an instant sweep."""
    intensities: Array
    """(N,) float32 from 0 to 255."""
    rings: Array
    """(N,) uint16, the beam of each point."""

    @property
    def end_ns(self) -> int:
        """The stamp of the last point."""
        return self.stamp_ns + (0 if self.time_offsets is None else round(self.time_offsets.max(initial=0) * 1e9))


class Lidar:
    def __init__(self, scenario: Scenario) -> None:
        self._scenario = scenario
        self._model = scenario.lidar or scenario.habitat.lidar
        self.period_ns = round(1e9 / scenario.lidar_rate_hz)
        if self._model in _SPINNING:
            beams, _, _, reach = _SPINNING[self._model]
            firings = scenario.columns
        else:
            beams, points_per_second, reach = _NON_REPEATING[self._model]
            firings = round(points_per_second / beams / scenario.lidar_rate_hz)
        self.max_range = scenario.max_range_m or scenario.habitat.max_range_m or reach
        self._schedule = np.arange(firings) * self.period_ns // firings / 1e9
        self.firing_times = np.zeros(firings) if scenario.instant_sweep else self._schedule

        errors = scenario.random("calibration").standard_normal((3, beams))
        self._azimuth_errors, self._elevation_errors = np.radians(scenario.beam_angle_error_deg) * errors[:2]
        self._elevation_errors += np.radians(scenario.elevation_error_deg)
        self._range_errors = scenario.beam_range_error_m * errors[2]

    def aim(self, index: int) -> tuple[Array, Array]:
        """(firings, beams, 3) unit vectors of a sweep: where the beams really point, and where the lidar believes."""
        azimuth, elevation = self._angles(index)
        believed = _unit(azimuth + self._azimuth_errors, elevation + self._elevation_errors)
        return _unit(azimuth, elevation), believed

    def measure(self, stamp_ns: int, hits: Hits, believed: Array, rng: np.random.Generator) -> Scan:
        scenario = self._scenario
        brightness = hits.reflectivities * hits.cosines
        faintness = np.minimum((hits.ranges / self.max_range) ** 2 * 0.05 / (brightness + 1e-6), 1)
        kept = rng.random(brightness.shape) >= scenario.dropout * (1 + 9 * faintness)
        rays = np.flatnonzero(kept & (hits.ranges >= MIN_RANGE_M) & np.isfinite(hits.ranges))
        firings, beams = np.divmod(rays, len(self._range_errors))

        noise = scenario.range_noise_m * (2 - hits.cosines.take(rays)) * rng.standard_normal(len(rays))
        ranges = hits.ranges.take(rays) + self._range_errors[beams] + noise
        dust = rng.choice(len(rays), rng.binomial(len(rays), scenario.outliers), replace=False)
        ranges[dust] = MIN_RANGE_M + rng.random(len(dust)) * (ranges[dust] - MIN_RANGE_M)

        points = (believed.reshape(-1, 3).take(rays, axis=0) * ranges[:, None]).astype(np.float32)
        time_offsets = None if scenario.instant_sweep else self.firing_times[firings]
        intensities = (255 * brightness.take(rays)).astype(np.float32)
        return Scan(stamp_ns, points, time_offsets, intensities, beams.astype(np.uint16))

    def _angles(self, index: int) -> tuple[Array, Array]:
        """Azimuth and elevation, which broadcast to (firings, beams)."""
        time = (index * self.period_ns / 1e9 + self._schedule)[:, None]
        beam = np.linspace(-1, 1, len(self._range_errors))
        if self._model in _SPINNING:
            _, lowest, highest, _ = _SPINNING[self._model]
            # Clockwise from the rear. Firing is not locked to the rotor, so the columns shift from sweep to sweep.
            columns = np.arange(len(time))[:, None] + self._scenario.random("rotor", index).random()
            return np.pi - 2 * np.pi * columns / len(time), np.radians(np.interp(beam, [-1, 1], [lowest, highest]))
        if self._model == "mid360":
            # All round, from -7 to 52 degrees: a fast turn and a slow nod whose rates share no period.
            return 2 * np.pi * 181.37 * time, np.radians(22.5 + 27 * np.sin(2 * np.pi * 10.93 * time) + 2.5 * beam)
        # Two prisms that turn against each other draw a rosette, 70 by 77 degrees, that is densest in the middle.
        rosette = (np.exp(2j * np.pi * 121.57 * time) + np.exp(-2j * np.pi * 77.73 * time)) / 2
        return np.radians(35.2 * rosette.real), np.radians(37.1 * rosette.imag + 1.5 * beam)


def _unit(azimuth: Array, elevation: Array) -> Array:
    # Single precision is what the points are reported in, and its sines are several times as fast.
    azimuth = (azimuth - 2 * np.pi * np.rint(azimuth / (2 * np.pi))).astype(np.float32)
    level, up = np.cos(elevation.astype(np.float32)), np.sin(elevation.astype(np.float32))
    return np.stack(np.broadcast_arrays(level * np.cos(azimuth), level * np.sin(azimuth), up), axis=-1)
