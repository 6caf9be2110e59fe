"""The odometry's public face, and one scan's story: thin, follow, level, report."""

import logging
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from mola_lo_py.config import Config
from mola_lo_py.errors import InputError
from mola_lo_py.estimate import Estimate
from mola_lo_py.estimation.imu import Imu
from mola_lo_py.estimation.levelling import Levelling
from mola_lo_py.estimation.odom_frame import OdomFrame
from mola_lo_py.estimation.sweep import RawScan, Sampler, raw_scan
from mola_lo_py.estimation.tracker import Step, Tracker
from mola_lo_py.geometry import Array, lie
from mola_lo_py.inertial.readings import TIME_JUMP_NS
from mola_lo_py.inertial.up_sources import ExternalAttitude

log = logging.getLogger(__name__)


class LidarOdometry:
    """Give it IMU samples and scans in time order, each scan after the samples up to its end."""

    def __init__(
        self, config: Config | None = None, T_base_lidar: ArrayLike | None = None, T_base_imu: ArrayLike | None = None
    ) -> None:
        self.config = deepcopy(config) if config else Config()
        self.config.check()
        self._T_base_lidar = lie.checked_transform("T_base_lidar", T_base_lidar)
        self._attitude = ExternalAttitude(self.config.imu_gravity_correction.odometry_attitude, self._T_base_lidar)
        self._imu = Imu(self.config)
        self.mount_imu(T_base_imu)
        self.reset()

    def reset(self) -> None:
        """Forget the map and the motion. The next scan is the origin of a new `odom`."""
        self._imu.restart()
        self._sampler = Sampler(self.config)
        self._tracker = Tracker(self.config, self._imu)
        self._frame = OdomFrame(self._T_base_lidar, self.config.planar)
        self._levelling = Levelling(self.config, self._imu, self._attitude, self._frame)
        self._step: Step | None = None
        self._scan: RawScan | None = None

    def mount_imu(self, T_base_imu: ArrayLike | None) -> None:
        """Say where the IMU is, if that was not known at the start. None is the base frame itself."""
        self._imu.mount(lie.inverse(self._T_base_lidar) @ lie.checked_transform("T_base_imu", T_base_imu))
        self._imu.is_expected = T_base_imu is not None and self.config.use_imu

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
        scan = raw_scan(_checked_stamp(stamp_ns), points, time_offsets, intensities)
        if self._step and (back_ns := self._step.state.stamp_ns - scan.end_ns) >= 0:
            self._scan = None
            if back_ns < TIME_JUMP_NS:
                return self._frame.estimate(replace(self._step, status="coasting"))
            log.warning("Time went back by %.1f s; starting afresh.", back_ns * 1e-9)
            self.reset()

        self._scan, sweep = scan, self._sampler.sweep(scan)
        self._step = self._tracker.follow(sweep, partial(self._levelling.prior, sweep.end_ns))
        self._frame.follow(self._step)
        self._levelling.update(self._step)
        return self._frame.estimate(self._step)

    def predicted(self) -> Estimate | None:
        """The latest estimate, carried on to the newest IMU sample. None before the first scan."""
        step = self._step
        if step and step.status != "lost" and (motion := self._imu.motion_to_newest(step.state.stamp_ns)):
            step = step.carried_to(motion.predict(step.state, motion.end_ns))
        return self._frame.estimate(step) if step else None

    def finalized(self, estimate: Estimate) -> Estimate:
        """An `initializing` estimate in the final `odom`, once a later estimate has another status."""
        return self._frame.finalized(estimate)

    def local_map(self) -> Array:
        """(N, 3) points in `odom`, one for each of the map's finest cells."""
        return lie.transform_points(self._frame.T_odom_map, self._tracker.map.points())

    def deskewed_scan(self) -> Array:
        """(N, 3) points in `odom`: the latest scan that fitted, thinned."""
        return lie.transform_points(self._frame.T_odom_map, self._tracker.map.newest())

    def registered_scan(self, voxel_size: float | None = None) -> tuple[Array, Array | None] | None:
        """The last scan's points, deskewed into the base frame at its stamp, and their intensities if it had any.

        They are thinned to `voxel_size`, or else as they were for registration. None unless the scan fitted the map.
        """
        step, scan = self._step, self._scan
        if not (step and scan and step.alignment and step.is_tracking):
            return None
        if voxel_size is None:
            cloud, rows = step.alignment.cloud, step.alignment.rows
        else:
            sweep = self._sampler.resampled(scan, voxel_size)
            cloud, rows = sweep.deskewed(step.alignment.motion, step.state), sweep.rows
        intensities = None if scan.intensities is None else scan.intensities[rows]
        return lie.transform_points(self._T_base_lidar, cloud.points), intensities

    def last_step(self) -> Step | None:
        """The estimator's own account of the last scan, for training. Its form may change in any release."""
        return self._step if self._scan else None

    def frames(self) -> tuple[OdomFrame, Array]:
        """The tie between the steps' map and `odom`, which a reset replaces, and T_base_lidar. It may change too."""
        return self._frame, self._T_base_lidar

    def diagnostics(self) -> dict[str, Any]:
        """What has been found out so far, ready for JSON."""
        return {
            "voxel_size_m": self._sampler.voxel_size,
            "cell_size_m": self._tracker.map.cell_size,
            "imu": self._imu.diagnostics(),
            "gravity": self._levelling.vertical.diagnostics(),
        }


def _checked_stamp(stamp_ns: int) -> int:
    if not isinstance(stamp_ns, int | np.integer) or abs(int(stamp_ns)) >= 9 * 10**18:
        raise InputError(f"stamp_ns must be whole nanoseconds that fit 64 bits, not {stamp_ns!r}")
    return int(stamp_ns)
