"""Deciding, scan by scan, whether the IMU is sound enough to use, and in which units."""

import logging
from typing import Any

import numpy as np

from mola_lo_py.config import Config
from mola_lo_py.estimation.aligner import Alignment
from mola_lo_py.estimation.inertial_motion import InertialMotion
from mola_lo_py.estimation.state import ATTITUDE, POSITION, State
from mola_lo_py.geometry import Array, lie
from mola_lo_py.inertial.agreement import Agreement
from mola_lo_py.inertial.readings import DEGREE, Readings
from mola_lo_py.inertial.up_sources import Up, accelerometer_up
from mola_lo_py.inertial.window import Window
from mola_lo_py.notices import Notices

log = logging.getLogger(__name__)

_LONGEST_HOLD_S = 0.125  # A reading stands in for missing ones this long: a little over one period at 10 Hz.
# A young map of a weak scene is wrong the same way scan after scan. A trusted accelerometer would take that for
# gravity and hold on to it, so trust is earned: at once where the lidar sees well, and over seconds elsewhere.
_FIRST_DISTRUST, _SLOW_TRUST, _FAST_TRUST, _PLENTY_OF_WITNESSES = 1e4, 0.85, 0.1, 60
_OTHER_CLOCK_S = 10.0
_FASTEST_RAD_S = 15.0  # Kept up for a whole scan, this is far likelier to be degrees.


class Imu:
    def __init__(self, config: Config) -> None:
        self._config = config
        self.readings = Readings(config.imu)
        self._agreement = Agreement()
        self._notices = Notices(log)
        self._covering: InertialMotion | None = None
        self._distrust = np.ones(2)
        self._started_with: tuple[float, float] | None = None
        self._refuted = False
        self._scans_used = 0
        self.is_proven = False
        """Whether it has been seen to turn as the lidar does, so that its units and axes are right."""
        self.is_expected = False
        self.is_live = False
        """Whether it has samples near the last scan, and has not been refuted."""

    @property
    def has_sound_rates(self) -> bool:
        """For the last scan."""
        return self._covering is not None and not self._refuted and self._started_with is not None

    def restart(self) -> None:
        """The filter has a new map frame. What was learnt about the IMU itself holds."""
        self._started_with = None
        self._agreement.clear()

    def mount(self, T_lidar_imu: Array) -> None:
        self.readings.T_lidar_imu, self._refuted, self.is_proven = T_lidar_imu, False, False
        self.restart()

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
            self._notices.info("The IMU reports acceleration in g; converting.")
        self._started_with, self._distrust[:] = scales, (_FIRST_DISTRUST, 1.0)
        return motion.started(state)

    def up(self, stamp_ns: int) -> Up | None:
        if self._refuted or self.readings.newest_ns is None:
            return None
        config = self._config.imu_gravity_correction
        start_ns = max(stamp_ns - round(min(config.max_age_seconds or 1e9, 1e9) * 1e9), -(2**63))
        return accelerometer_up(self.readings.between(start_ns, stamp_ns)[1][:, :3], config)

    def learn_noise(self, predicted: State, found: Alignment) -> None:
        """Trust each of the two sensors less after a surprise, and more again without one."""
        error = lie.log(lie.inverse(predicted.T_map_lidar) @ found.state.T_map_lidar)
        easing = (_FAST_TRUST if found.fit.least_witnesses > _PLENTY_OF_WITNESSES else _SLOW_TRUST, _SLOW_TRUST)
        for sensor, block in enumerate((POSITION, ATTITUDE)):
            surprise = error[block] @ error[block] / predicted.covariance[block, block].trace()
            factor = min(surprise, 100.0) if surprise > 3.0 else easing[sensor]
            self._distrust[sensor] = min(max(self._distrust[sensor] * factor, 1.0), 1e6)

    def judge(self, before: State, after: State) -> None:
        """Compare the gyroscope with the rotation between two registered scans."""
        if self._covering is None:
            return
        turn = lie.log_rotation(before.T_map_lidar[:3, :3].T @ after.T_map_lidar[:3, :3])
        scale = self.readings.rate_scale
        dt = (after.stamp_ns - before.stamp_ns) * 1e-9
        self._agreement.add(turn / dt, self._covering.mean_rate(before.stamp_ns) / scale)
        if not self.is_proven and self._agreement.confirms(scale):
            if self._refuted:
                self._notices.info("The IMU agrees with the lidar again, and is back in use.")
            self._refuted, self.is_proven = False, True
        elif self._refuted or self._agreement.refutes(scale):
            other, may_switch = DEGREE / scale, self._config.imu.angular_velocity_unit == "auto"
            self._refuted = not (may_switch and self._agreement.confirms(other, at_rest_too=not self._refuted))
            self._started_with, self.is_proven = None, False
            if self._refuted:
                self._notices.warning(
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
        if window.longest_hold_s > _LONGEST_HOLD_S:
            return None
        undecided = (
            self._config.imu.angular_velocity_unit == "auto" and self.readings.rate_scale == 1.0 and not self.is_proven
        )
        if undecided and window.rate.mean_size > _FASTEST_RAD_S:
            self._use_rate_scale(DEGREE)
            window = Window(self.readings, start_ns, end_ns)
        return InertialMotion(window, self.readings.T_lidar_imu[:3, 3], self._distrust)

    def _use_rate_scale(self, scale: float) -> None:
        self.readings.rate_scale = scale
        self._notices.info(f"The IMU reports rates in {'degrees' if scale == DEGREE else 'radians'} per second.")

    def _explain_absence(self, stamp_ns: int) -> None:
        if self.readings.newest_ns is None:
            return
        lead_s = (self.readings.newest_ns - stamp_ns) * 1e-9
        if abs(lead_s) > _OTHER_CLOCK_S and not self._scans_used:
            message = "The IMU is on another clock; going on with the lidar alone. Try imu.time_offset: %.3f"
            self._notices.warning(message, self._config.imu.time_offset - lead_s)
        elif self._scans_used:
            self._notices.warning("The IMU has a gap; going on with the lidar alone until it is back.")
