"""Joining the tracker, the vertical and the odom frame: when odom is fixed, and how it is kept level."""

import math

import numpy as np

from mola_lo_py.config import Config
from mola_lo_py.estimation.imu import Imu
from mola_lo_py.estimation.odom_frame import OdomFrame
from mola_lo_py.estimation.tracker import Step
from mola_lo_py.geometry import Array
from mola_lo_py.inertial.up_sources import ExternalAttitude
from mola_lo_py.inertial.vertical import Evidence, MapGravity, Vertical
from mola_lo_py.registration.solver import Prior

_IMU_WAIT_S = 0.5
_FASTEST_RAD_S = 0.99 * math.radians(0.5)
_TIME_CONSTANT_S = 1.0
# Levelling bends the trajectory. It starts early for a map that is tilting, since that would go on, and only late for
# the fixed tilt that the accelerometer's bias left at the capture.
_START_FOR_DRIFT_RAD, _START_FOR_ANY_RAD = math.radians(0.3), math.radians(0.6)
_NO_AXES = np.zeros((3, 0))


class Levelling:
    def __init__(self, config: Config, imu: Imu, attitude: ExternalAttitude, frame: OdomFrame) -> None:
        self._config = config.imu_gravity_correction
        self._imu, self._attitude, self._frame = imu, attitude, frame
        self.vertical = Vertical(self._config)
        self._evidence: Evidence | None = None
        self._previous: Step | None = None
        self._first_ns: int | None = None
        self._is_turning = False
        self._gravity_when_level: MapGravity | None = None

    def prior(self, stamp_ns: int, T_predicted: Array) -> Prior | None:
        """The gravity prior for the scan that ends at this stamp."""
        if not self._config.enabled:
            return None
        return self.vertical.prior(self._evidence_at(stamp_ns), T_predicted, self._blind_axes())

    def update(self, step: Step) -> None:
        state, before = step.state, (self._previous or step).state
        self._first_ns = state.stamp_ns if self._first_ns is None else self._first_ns
        if self._config.enabled and step.is_tracking:
            dt = (state.stamp_ns - before.stamp_ns) * 1e-9
            metres = math.dist(state.T_map_lidar[:3, 3], before.T_map_lidar[:3, 3])
            gravity = state.map_gravity() if self._imu.has_sound_rates else None
            self.vertical.update(state.T_map_lidar[:3, :3], self._evidence_at(state.stamp_ns), gravity, dt, metres)
            if self._frame.is_settled and self.vertical.up_map is not None:
                self._level(self.vertical.up_map, state.T_map_lidar, dt)
        if not self._frame.is_settled and not self._awaits_capture((state.stamp_ns - self._first_ns) * 1e-9):
            self._frame.settle(self.vertical.up_map)
            self._gravity_when_level = self.vertical.gravity
        self._previous = step

    def _level(self, up_map: Array, T_map_lidar: Array, dt: float) -> None:
        tilt, doubt = self._frame.tilt(up_map), self.vertical.doubt_rad
        size = math.hypot(*tilt)
        if self._is_turning:
            self._is_turning, self._gravity_when_level = size > doubt / 2, self.vertical.gravity
        elif size > _START_FOR_DRIFT_RAD + doubt:
            drift = math.hypot(*self._frame.tilt(up_map - self.vertical.bias_shift(self._gravity_when_level)))
            self._is_turning = drift > _START_FOR_DRIFT_RAD + doubt or size > _START_FOR_ANY_RAD + doubt
        if self._is_turning:
            self._frame.turn(tilt * min(dt / _TIME_CONSTANT_S, 1.0, dt * _FASTEST_RAD_S / size), T_map_lidar)

    def _evidence_at(self, stamp_ns: int) -> Evidence:
        if self._evidence is None or self._evidence.stamp_ns != stamp_ns:
            needed = self.vertical.needs_accelerometer or self._blind_axes().size
            self._evidence = Evidence(stamp_ns, self._imu.up(stamp_ns) if needed else None, self._attitude.up(stamp_ns))
        return self._evidence

    def _blind_axes(self) -> Array:
        """(3, K) orthonormal axes of the rotations that the last registration left unobserved."""
        if not (self._previous and self._previous.alignment and self._previous.status == "degenerate"):
            return _NO_AXES
        return self._previous.alignment.blind[1][:, 3:].T

    def _awaits_capture(self, running_s: float) -> bool:
        if not self._config.enabled or self.vertical.up_map is not None:
            return False
        if self._imu.is_live or self.vertical.is_waiting:
            return running_s < _IMU_WAIT_S + (self._config.map_origin_capture_timeout or math.inf)
        return running_s < _IMU_WAIT_S and (self._imu.is_expected or self._config.odometry_attitude.enabled)
