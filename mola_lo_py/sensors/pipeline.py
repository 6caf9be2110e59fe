"""Messages in, estimates out: the one path that a bag and a live topic both take."""

import logging
import math
import time
from dataclasses import dataclass
from typing import Any

from mola_lo_py.config import Config
from mola_lo_py.errors import InputError
from mola_lo_py.estimate import Estimate
from mola_lo_py.geometry import Array
from mola_lo_py.notices import Notices
from mola_lo_py.odometry import LidarOdometry
from mola_lo_py.sensors.decoding import decode_attitude, decode_cloud, decode_imu
from mola_lo_py.sensors.measurements import Attitude, ImuSample, Measurement, Scan
from mola_lo_py.sensors.ordering import InputQueue


@dataclass
class Tally:
    scans: int = 0
    imu_samples: int = 0
    dropped_imu_samples: int = 0
    attitudes: int = 0
    malformed_clouds: int = 0
    malformed_imu_samples: int = 0
    odometry_seconds: float = 0.0
    """Wall time spent in the odometry itself."""


class Pipeline:
    """Each call returns the estimates that it made possible, oldest first: often none, sometimes several.

    Estimates that are `initializing` are in a provisional frame. With `final_frame` they are held back until the frame
    is settled, or until `flush`, and then returned in it.
    """

    def __init__(
        self,
        config: Config,
        T_base_lidar: Array | None = None,
        T_base_imu: Array | None = None,
        *,
        final_frame: bool = False,
    ) -> None:
        self.odometry = LidarOdometry(config, T_base_lidar=T_base_lidar, T_base_imu=T_base_imu)
        self.tally = Tally()
        self._use_imu = config.use_imu
        self._use_attitude = config.imu_gravity_correction.odometry_attitude.enabled
        self._final_frame = final_frame
        self._held: list[Estimate] = []
        self._notices = Notices(logging.getLogger(__name__))
        self._queue = InputQueue(config.use_imu, self._notices, round(config.imu.time_offset * 1e9), self._use_attitude)

    def add_cloud(self, message: Any) -> list[Estimate]:
        """A sensor_msgs/PointCloud2, which must not be changed afterwards. A malformed one is counted and skipped."""
        try:
            scan = decode_cloud(message, self._notices)
        except InputError as error:
            self.tally.malformed_clouds += 1
            self._notices.warning("Skipping malformed clouds: %s.", error)
            return []
        return self.add(scan)

    def add_imu(self, message: Any) -> list[Estimate]:
        """A sensor_msgs/Imu. One without a finite acceleration is counted and skipped."""
        sample = decode_imu(message)
        if not math.isfinite(sum(sample.acceleration.tolist())):
            self.tally.malformed_imu_samples += 1
            self._notices.warning("Skipping IMU samples whose acceleration is absent or not finite.")
            return []
        return self.add(sample)

    def add_attitude(self, message: Any) -> list[Estimate]:
        """A nav_msgs/Odometry, for `imu_gravity_correction.odometry_attitude`."""
        return self.add(decode_attitude(message))

    def add(self, measurement: Measurement) -> list[Estimate]:
        """For data that never was a message."""
        if isinstance(measurement, Scan):
            return self._feed(self._queue.add_scan(measurement))
        if isinstance(measurement, Attitude):
            return self._feed(self._queue.add_attitude(measurement)) if self._use_attitude else []
        return self._feed(self._queue.add_imu(measurement)) if self._use_imu else []

    def flush(self) -> list[Estimate]:
        """Stop waiting, as at the end of the data."""
        return self._feed(self._queue.flush()) + self.release_held()

    def predicted(self) -> Estimate | None:
        """The latest estimate, carried to the newest IMU sample."""
        self._feed(self._queue.release_imu())
        return self.odometry.predicted()

    def release_held(self) -> list[Estimate]:
        """The estimates held back for `final_frame`, in the frame as it now stands."""
        held, self._held = self._held, []
        return [self.odometry.finalized(estimate) for estimate in held]

    def _feed(self, due: list[Measurement]) -> list[Estimate]:
        estimates: list[Estimate] = []
        started = time.perf_counter()
        for item in due:
            if isinstance(item, ImuSample):
                self.odometry.add_imu(item.stamp_ns, item.acceleration, item.angular_velocity)
                self.tally.imu_samples += 1
            elif isinstance(item, Attitude):
                self.odometry.add_attitude(item.stamp_ns, item.quaternion_xyzw)
                self.tally.attitudes += 1
            else:
                estimate = self.odometry.add_scan(item.stamp_ns, item.points, item.time_offsets, item.intensities)
                estimates += self._settled(estimate)
                self.tally.scans += 1
        self.tally.odometry_seconds += time.perf_counter() - started
        self.tally.dropped_imu_samples = self._queue.dropped_samples
        return estimates

    def _settled(self, estimate: Estimate) -> list[Estimate]:
        if self._final_frame and estimate.status == "initializing":
            self._held.append(estimate)
            return []
        return [*self.release_held(), estimate]
