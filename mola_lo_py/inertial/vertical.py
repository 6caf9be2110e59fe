"""Which way is up in the map: captured once, then followed as the map slowly tilts."""

import math
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from mola_lo_py.config import GravityCorrectionConfig
from mola_lo_py.geometry import Array
from mola_lo_py.inertial.gravity_priors import DiagonalPrior, Rank2Prior
from mola_lo_py.inertial.up_sources import Up

Source = Literal["map_gravity", "accelerometer", "odometry_attitude"]

_CONVERGED_RAD = math.radians(1.0)
_STEADY_RAD = math.radians(0.1)  # Capturing sooner would leave a tilt to be levelled out of the trajectory later.
_MAP_TILT_RAD2_PER_M = math.radians(0.1) ** 2
_ERROR_LASTS_S = 3.0  # Acceleration misleads the same way for seconds, so successive scans add little news.


@dataclass(frozen=True)
class MapGravity:
    """The filter's gravity, as a direction."""

    up_map: Array
    sigma_rad: float
    noise_rad: float
    """The part of sigma that the accelerometer's bias does not explain. Any other vertical shares the rest."""
    accel_bias: Array
    up_by_bias: Array
    """(3, 3) how `up_map` would change if the bias turned out to be another."""


@dataclass(frozen=True)
class Evidence:
    """What is known of the vertical at one scan."""

    stamp_ns: int
    accelerometer: Up | None
    attitude: Up | None


class Vertical:
    def __init__(self, config: GravityCorrectionConfig) -> None:
        self._config = config
        self.up_map: Array | None = None
        self.doubt_rad = math.inf
        """A tilt under about this size may be noise."""
        self._variance = 0.0
        self._from_attitude = config.odometry_attitude.enabled
        self.gravity: MapGravity | None = None
        """The filter's, while it is converged."""
        self._waiting_since_ns: int | None = None
        self._capture: dict[str, Any] | None = None
        self._sigma_rad: float | None = None

    @property
    def needs_accelerometer(self) -> bool:
        return self.up_map is None or not (self._from_attitude or self.gravity)

    @property
    def is_waiting(self) -> bool:
        return self.up_map is None and self._waiting_since_ns is not None

    def bias_shift(self, since: MapGravity | None) -> Array:
        """How much of the change of `up_map` since then came from learning the bias, not from the map tilting."""
        if not (since and self.gravity):
            return np.zeros(3)
        shift: Array = since.up_by_bias @ (self.gravity.accel_bias - since.accel_bias)
        return shift

    def diagnostics(self) -> dict[str, Any]:
        return {
            "capture": self._capture,
            "sigma_deg": None if self._sigma_rad is None else math.degrees(self._sigma_rad),
            "map_gravity_converged": self.gravity is not None,
        }

    def prior(self, evidence: Evidence, T_predicted: Array, blind_axes: Array) -> Rank2Prior | DiagonalPrior | None:
        """`blind_axes` are the (3, K) axes of rotation that the lidar has left unobserved."""
        up = self._up(evidence)
        if self.up_map is None or up is None:
            return None
        if self.gravity is None:
            self._sigma_rad = up.sigma_rad
            if self._config.use_rank2_prior:
                return Rank2Prior(up.up_body, self.up_map, up.sigma_rad)
            return DiagonalPrior(up.up_body, self.up_map, up.sigma_rad, T_predicted)
        # The filter has the accelerometer already. Counting it twice is worth it only where the lidar says nothing.
        if not blind_axes.size:
            return None
        self._sigma_rad = math.hypot(up.sigma_rad, self.gravity.sigma_rad)
        return Rank2Prior(up.up_body, self.up_map, self._sigma_rad, blind_axes)

    def update(
        self, R_map_body: Array, evidence: Evidence, gravity: MapGravity | None, dt: float, metres: float
    ) -> None:
        """After a scan that came `dt` seconds and `metres` after the last. `gravity` is None without sound rates."""
        gravity = gravity if self._config.map_gravity.enabled else None
        if self.up_map is None:
            self._try_capture(R_map_body, evidence, gravity)
            return
        self._variance += _MAP_TILT_RAD2_PER_M * metres
        self.gravity = gravity if gravity and gravity.sigma_rad < _CONVERGED_RAD else None
        if self.gravity:
            self._follow(self.gravity)
        elif (up := self._up(evidence)) and dt > 0:
            gain = self._variance / (self._variance + up.sigma_rad**2 * max(_ERROR_LASTS_S / dt, 1.0))
            blend = self.up_map + gain * (R_map_body @ up.up_body - self.up_map)
            self.up_map, self._variance = blend / np.linalg.norm(blend), (1 - gain) * self._variance
            self.doubt_rad = math.sqrt(self._variance) / 2
        else:
            self.doubt_rad = math.inf

    def _up(self, evidence: Evidence) -> Up | None:
        return evidence.attitude if self._from_attitude else evidence.accelerometer

    def _follow(self, gravity: MapGravity) -> None:
        self.up_map, self.doubt_rad, self._variance = gravity.up_map, gravity.noise_rad, gravity.noise_rad**2
        self._sigma_rad = gravity.sigma_rad

    def _try_capture(self, R_map_body: Array, evidence: Evidence, gravity: MapGravity | None) -> None:
        if self._waiting_since_ns is None:
            if not (evidence.accelerometer or evidence.attitude or gravity):
                return
            self._waiting_since_ns = evidence.stamp_ns
        waited_s = (evidence.stamp_ns - self._waiting_since_ns) * 1e-9
        timed_out = waited_s >= (self._config.map_origin_capture_timeout or math.inf)
        source = self._ready_source(evidence, gravity, timed_out)
        if source is None:
            return
        self._from_attitude = source == "odometry_attitude"
        up = self._up(evidence)
        if source == "map_gravity" and gravity:
            self.gravity = gravity
            self._follow(gravity)
        elif up:
            self.up_map, self._sigma_rad = R_map_body @ up.up_body, up.sigma_rad
            self._variance = up.dispersion_rad**2 / 4
        dispersion_deg = math.degrees(up.dispersion_rad) if up else None
        self._capture = {
            "source": source,
            "stamp_ns": evidence.stamp_ns,
            "waited_s": waited_s,
            "timed_out": timed_out,
            "dispersion_deg": dispersion_deg,
        }

    def _ready_source(self, evidence: Evidence, gravity: MapGravity | None, timed_out: bool) -> Source | None:
        if self._from_attitude and (evidence.attitude or not timed_out):
            return "odometry_attitude" if evidence.attitude else None
        if gravity:
            # A steady acceleration passes the dispersion gate, so the filter's gravity is worth the short wait.
            better = not evidence.accelerometer or gravity.sigma_rad < evidence.accelerometer.sigma_rad
            if gravity.noise_rad < _STEADY_RAD or (timed_out and better):
                return "map_gravity"
            if not timed_out:
                return None
        gate_rad = math.radians(self._config.map_origin_max_dispersion_deg) or math.inf
        calm = evidence.accelerometer and (timed_out or evidence.accelerometer.dispersion_rad <= gate_rad)
        return "accelerometer" if calm else None
