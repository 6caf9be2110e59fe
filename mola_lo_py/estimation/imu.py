"""Deciding, scan by scan, whether the IMU is sound enough to use, and in which units."""

import logging
from typing import Any

import numpy as np

from mola_lo_py.config import Config
from mola_lo_py.estimation.inertial_motion import InertialMotion, Window
from mola_lo_py.estimation.state import ATTITUDE, POSITION, State
from mola_lo_py.geometry import Array, lie
from mola_lo_py.inertial.agreement import Agreement
from mola_lo_py.inertial.readings import DEGREE, Readings
from mola_lo_py.inertial.up_sources import Up, accelerometer_up

log = logging.getLogger(__name__)

_LONGEST_HOLD_S = 0.125  # A reading stands in for missing ones this long: a little over one period at 10 Hz.
_OTHER_CLOCK_S = 10.0
_FASTEST_RAD_S = 40.0  # Beyond the range of common gyroscopes.


class Imu:
    def __init__(self, config: Config, T_lidar_imu: Array) -> None:
        self._config = config
        self._lever_arm = T_lidar_imu[:3, 3].copy()
        self.readings = Readings(config.imu, T_lidar_imu[:3, :3])
        self._agreement = Agreement()
        self._said: set[str] = set()
        self._covering: InertialMotion | None = None
        self._distrust = np.ones(2)
        self._started_with: tuple[float, float] | None = None
        self._refuted = False
        self._scans_used = 0
        self.is_live = False
        """Whether it has samples near the last scan, and has not been refuted."""

    def restart(self) -> None:
        """The filter has a new map frame. What was learnt about the IMU itself holds."""
        self._started_with = None
        self._agreement.clear()

    def motion(self, start_ns: int, end_ns: int) -> InertialMotion | None:
        """The motion model for a scan, if sound rates cover it."""
        self._covering = self._motion_if_covered(start_ns, end_ns)
        self.is_live = not self._refuted and self.readings.has_sample_near(end_ns)
        if self._covering is None:
            self._explain_absence(end_ns)
        return None if self._refuted else self._covering

    def motion_to_newest(self, start_ns: int) -> InertialMotion | None:
        newest_ns = self.readings.newest_ns
        if self._refuted or self._started_with is None or newest_ns is None or newest_ns <= start_ns:
            return None
        return self._motion_if_covered(start_ns, newest_ns)

    def ready(self, state: State, motion: InertialMotion) -> State:
        """The state, with gravity and the biases begun if this IMU, in these units, is new to it."""
        self._scans_used += 1
        scales = self.readings.force_scale, self.readings.rate_scale
        if self._started_with == scales:
            return state
        if scales[0] != 1.0 and self._config.imu.acceleration_unit == "auto":
            self._say(logging.INFO, "The IMU reports acceleration in g; converting.")
        self._started_with, self._distrust[:] = scales, 1.0
        return motion.started(state)

    def up(self, stamp_ns: int) -> Up | None:
        if self._refuted or self.readings.newest_ns is None:
            return None
        config = self._config.imu_gravity_correction
        start_ns = max(stamp_ns - round(min(config.max_age_seconds or 1e9, 1e9) * 1e9), -(2**63))
        return accelerometer_up(self.readings.between(start_ns, stamp_ns)[1][:, :3], config)

    def learn_noise(self, predicted: State, found: State) -> None:
        """Trust each of the two sensors less after a surprise, and slowly more again."""
        error = lie.log(lie.inverse(predicted.T_map_lidar) @ found.T_map_lidar)
        for sensor, block in enumerate((POSITION, ATTITUDE)):
            surprise = error[block] @ error[block] / predicted.covariance[block, block].trace()
            factor = min(surprise, 100.0) if surprise > 3.0 else 0.9
            self._distrust[sensor] = min(max(self._distrust[sensor] * factor, 1.0), 1e6)

    def judge(self, before: State, after: State) -> None:
        """Compare the gyroscope with the rotation between two registered scans."""
        if self._covering is None:
            return
        turn = lie.log_rotation(before.T_map_lidar[:3, :3].T @ after.T_map_lidar[:3, :3])
        scale = self.readings.rate_scale
        dt = (after.stamp_ns - before.stamp_ns) * 1e-9
        self._agreement.add(turn / dt, self._covering.mean_rate(before.stamp_ns) / scale)
        if self._refuted and self._agreement.confirms(scale):
            self._refuted = False
            self._say(logging.INFO, "The IMU agrees with the lidar again, and is back in use.")
        elif self._refuted or self._agreement.refutes(scale):
            other, may_switch = DEGREE / scale, self._config.imu.angular_velocity_unit == "auto"
            self._refuted = not (may_switch and self._agreement.confirms(other, at_rest_too=not self._refuted))
            self._started_with = None
            if self._refuted:
                self._say(
                    logging.WARNING,
                    "The IMU's rotation disagrees with the lidar's; going on with the lidar alone. "
                    "Check the IMU's mount and imu.time_offset.",
                )
            else:
                self._use_rate_scale(other)

    def diagnostics(self) -> dict[str, Any]:
        heard = self.readings.newest_ns is not None
        return {
            "scans_predicted": self._scans_used,
            "disagrees_with_lidar": self._refuted,
            "acceleration_unit": ("m/s^2" if self.readings.force_scale == 1.0 else "g") if heard else None,
            "angular_velocity_unit": ("rad/s" if self.readings.rate_scale == 1.0 else "deg/s") if heard else None,
        }

    def _motion_if_covered(self, start_ns: int, end_ns: int) -> InertialMotion | None:
        if self.readings.newest_ns is None:
            return None
        window = Window(self.readings, start_ns, end_ns)
        if window.longest_hold_s() > _LONGEST_HOLD_S:
            return None
        undecided = self._config.imu.angular_velocity_unit == "auto" and self.readings.rate_scale == 1.0
        if undecided and np.abs(window.samples[:, 3:]).max(axis=1).mean() > _FASTEST_RAD_S:
            self._use_rate_scale(DEGREE)
            window = Window(self.readings, start_ns, end_ns)
        return InertialMotion(window, self._lever_arm, self._distrust)

    def _use_rate_scale(self, scale: float) -> None:
        self.readings.rate_scale = scale
        self._say(logging.INFO, f"The IMU reports rates in {'degrees' if scale == DEGREE else 'radians'} per second.")

    def _explain_absence(self, stamp_ns: int) -> None:
        if self.readings.newest_ns is None:
            return
        lead_s = (self.readings.newest_ns - stamp_ns) * 1e-9
        if abs(lead_s) > _OTHER_CLOCK_S and not self._scans_used:
            message = "The IMU is on another clock; going on with the lidar alone. Try imu.time_offset: %.3f"
            self._say(logging.WARNING, message, self._config.imu.time_offset - lead_s)
        elif self._scans_used:
            self._say(logging.WARNING, "The IMU has a gap; going on with the lidar alone until it is back.")

    def _say(self, level: int, message: str, *values: float) -> None:
        if message not in self._said:
            self._said.add(message)
            log.log(level, message, *values)
