"""One scan's story: thin, predict, register, map, level."""

import logging
from copy import deepcopy
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mola_lo_py.config import Config
from mola_lo_py.errors import InputError
from mola_lo_py.estimate import Estimate, Status
from mola_lo_py.estimation.imu import Imu
from mola_lo_py.estimation.odom_frame import OdomFrame
from mola_lo_py.estimation.state import State
from mola_lo_py.estimation.sweep import Sampler
from mola_lo_py.estimation.tracker import Tracker
from mola_lo_py.geometry import Array, lie
from mola_lo_py.inertial.readings import TIME_JUMP_NS
from mola_lo_py.inertial.up_sources import ExternalAttitude
from mola_lo_py.inertial.vertical import Evidence, Vertical

log = logging.getLogger(__name__)

_IMU_WAIT_NS = 500_000_000


class LidarOdometry:
    """Give it IMU samples and scans in time order, each scan after the samples up to its end."""

    def __init__(
        self, config: Config | None = None, T_base_lidar: ArrayLike | None = None, T_base_imu: ArrayLike | None = None
    ) -> None:
        self.config = deepcopy(config) if config else Config()
        self.config.check()
        self._T_base_lidar = lie.checked_transform("T_base_lidar", T_base_lidar)
        T_lidar_imu = lie.inverse(self._T_base_lidar) @ lie.checked_transform("T_base_imu", T_base_imu)
        self._expects_imu = T_base_imu is not None and self.config.use_imu
        self._imu = Imu(self.config, T_lidar_imu)
        self._attitude = ExternalAttitude(self.config.imu_gravity_correction.odometry_attitude, self._T_base_lidar)
        self.reset()

    def reset(self) -> None:
        """Forget the map and the motion. The next scan is the origin of a new `odom`."""
        self._imu.restart()
        self._sampler = Sampler(self.config)
        self._tracker = Tracker(self.config, self._imu)
        self._vertical = Vertical(self.config.imu_gravity_correction)
        self._frame = OdomFrame(self._T_base_lidar, self.config.planar)
        self._first_ns: int | None = None
        self._latest: Estimate | None = None

    def add_imu(self, stamp_ns: int, acceleration: ArrayLike, angular_velocity: ArrayLike | None) -> None:
        """Specific force in m/s^2 and rates in rad/s, in the IMU's own frame. Rates may be None."""
        if self.config.use_imu:
            self._imu.readings.add(_checked_stamp(stamp_ns), acceleration, angular_velocity)

    def add_attitude(self, stamp_ns: int, quaternion_xyzw: ArrayLike) -> None:
        """The base's attitude by an external odometry, for `imu_gravity_correction.odometry_attitude`."""
        self._attitude.add(_checked_stamp(stamp_ns), quaternion_xyzw)

    def add_scan(
        self,
        stamp_ns: int,
        points: ArrayLike,
        time_offsets: ArrayLike | None = None,
        intensities: ArrayLike | None = None,
    ) -> Estimate:
        """(N, 3) points in the lidar's frame, and each one's time in seconds from `stamp_ns`."""
        sweep = self._sampler.sweep(_checked_stamp(stamp_ns), points, time_offsets, intensities)
        if self._latest and sweep.end_ns <= self._latest.stamp_ns:
            if sweep.end_ns > self._latest.stamp_ns - TIME_JUMP_NS:
                return replace(self._latest, status="coasting" if self._frame.is_settled else "initializing")
            log.warning("Time went back by %.1f s; starting afresh.", (self._latest.stamp_ns - sweep.end_ns) * 1e-9)
            self.reset()

        before = self._tracker.state
        evidence = self._evidence(sweep.end_ns)
        state, status = self._tracker.follow(sweep, lambda T, blind_axes: self._vertical.prior(evidence, T, blind_axes))
        self._hold_vertical(before or state, state, status, evidence)
        self._latest = self._frame.estimate(state, self._tracker.twist_lag_variance, status)
        return self._latest

    def predicted(self) -> Estimate | None:
        """The latest estimate carried on to the newest IMU sample. None before the first scan."""
        state = self._tracker.state
        motion = state and self._imu.motion_to_newest(state.stamp_ns)
        if not (state and motion and self._latest):
            return self._latest
        return self._frame.estimate(motion.predict(state, motion.end_ns), np.zeros(6), self._latest.status)

    def finalized(self, estimate: Estimate) -> Estimate:
        """An `initializing` estimate in the final `odom`, once a later estimate has another status."""
        return self._frame.finalized(estimate)

    def local_map(self) -> Array:
        """(N, 3) points in `odom`, one for each of the map's finest cells."""
        return lie.transform_points(self._frame.T_odom_map, self._tracker.map.points())

    def diagnostics(self) -> dict[str, Any]:
        """What has been found out so far, ready for JSON."""
        return {
            "voxel_size_m": self._sampler.voxel_size,
            "cell_size_m": self._tracker.map.cell_size,
            "imu": self._imu.diagnostics(),
            "gravity": self._vertical.diagnostics(),
        }

    def _evidence(self, stamp_ns: int) -> Evidence:
        if not self.config.imu_gravity_correction.enabled:
            return Evidence(None, None)
        needed = self._vertical.needs_accelerometer or self._tracker.blind_axes.size
        return Evidence(self._imu.up(stamp_ns) if needed else None, self._attitude.up(stamp_ns))

    def _hold_vertical(self, before: State, state: State, status: Status, evidence: Evidence) -> None:
        self._first_ns = state.stamp_ns if self._first_ns is None else self._first_ns
        enabled = self.config.imu_gravity_correction.enabled
        if enabled and status in ("ok", "degenerate"):
            dt = (state.stamp_ns - before.stamp_ns) * 1e-9
            metres = float(np.linalg.norm(state.T_map_lidar[:3, 3] - before.T_map_lidar[:3, 3]))
            gravity = state.map_gravity() if self._tracker.used_imu else None
            self._vertical.update(state.stamp_ns, state.T_map_lidar[:3, :3], evidence, gravity, dt, metres)
            if self._frame.is_settled and self._vertical.up_map is not None:
                self._frame.level(self._vertical.up_map, self._vertical.doubt_rad, state.T_map_lidar, dt)
        if not self._frame.is_settled and not (enabled and self._awaits_capture(state.stamp_ns - self._first_ns)):
            self._frame.settle(self._vertical.up_map)

    def _awaits_capture(self, running_ns: int) -> bool:
        if self._vertical.up_map is not None:
            return False
        gravity = self.config.imu_gravity_correction
        if self._imu.is_live or self._vertical.is_waiting:
            timeout_s = gravity.map_origin_capture_timeout or float("inf")
            return running_ns < _IMU_WAIT_NS + timeout_s * 1e9
        return running_ns < _IMU_WAIT_NS and (self._expects_imu or gravity.odometry_attitude.enabled)


def _checked_stamp(stamp_ns: int) -> int:
    if not isinstance(stamp_ns, int | np.integer) or abs(int(stamp_ns)) >= 9 * 10**18:
        raise InputError(f"stamp_ns must be whole nanoseconds that fit 64 bits, not {stamp_ns!r}")
    return int(stamp_ns)
