"""Messages in, estimates out: the one path that a bag and a live topic both take."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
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
from mola_lo_py.sensors.slices import Bursts, Slices
from mola_lo_py.sensors.timing import PointClock


@dataclass
class Tally:
    scans: int = 0
    dropped_scans: int = 0
    """For their stamps."""
    scan_gaps: int = 0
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
        self.observers: list[Callable[[Estimate], object]] = []
        """Each is called with every scan's estimate, even one held back, while `odometry` is as that scan left it."""
        self.scan_seconds = 0.0
        """The odometry's wall time for the latest scan."""
        self._use_imu = config.use_imu
        self._use_attitude = config.imu_gravity_correction.odometry_attitude.enabled
        self._final_frame = final_frame
        self._held: list[Estimate] = []
        self._notices = Notices(logging.getLogger(__name__))
        self.clock = PointClock(self._notices)
        self._slices, self._bursts = Slices(self._notices), Bursts(self._notices)
        self._queue = InputQueue(config.use_imu, self._notices, round(config.imu.time_offset * 1e9), self._use_attitude)
        self.received_ns: list[int] = []
        """Of each scan that the latest call answered. A cloud may get no answer of its own: a slice, or a duplicate."""

    @property
    def is_waiting(self) -> bool:
        """Whether a sample could release a scan."""
        return self._queue.is_waiting

    def add_cloud(self, message: Any, received_ns: int = 0) -> list[Estimate]:
        """A sensor_msgs/PointCloud2 or a Livox CustomMsg, which must not be changed afterwards."""
        scan = self.decoded_cloud(message)
        return self.add(scan and replace(scan, received_ns=received_ns))

    def add_imu(self, message: Any) -> list[Estimate]:
        """A sensor_msgs/Imu."""
        return self.add(self.decoded_imu(message))

    def add_attitude(self, message: Any) -> list[Estimate]:
        """A nav_msgs/Odometry, for `imu_gravity_correction.odometry_attitude`."""
        return self.add(decode_attitude(message))

    def decoded_cloud(self, message: Any) -> Scan | None:
        """The first half of `add_cloud`, which another thread may do ahead. A malformed cloud is counted."""
        try:
            return decode_cloud(message, self.clock)
        except InputError as error:
            self.count_malformed_cloud(error)
            return None

    def decoded_imu(self, message: Any) -> ImuSample | None:
        """Likewise. A sample without a finite acceleration is counted."""
        sample = decode_imu(message)
        if math.isfinite(sum(sample.acceleration.tolist())):
            return sample
        self.tally.malformed_imu_samples += 1
        self._notices.warning("Skipping IMU samples whose acceleration is absent or not finite.")
        return None

    def count_malformed_cloud(self, cause: InputError) -> None:
        self.tally.malformed_clouds += 1
        self._notices.warning("Skipping malformed clouds: %s.", cause)

    def add(self, measurement: Measurement | None) -> list[Estimate]:
        """For data that is decoded already, or never was a message."""
        if isinstance(measurement, ImuSample) and self._use_imu:
            return self._feed(self._queue.add_imu(measurement))
        if isinstance(measurement, Attitude) and self._use_attitude:
            return self._feed(self._queue.add_attitude(measurement))
        pieces = self._slices.add(measurement) if isinstance(measurement, Scan) else []
        return self._feed(self._queued(self._whole(pieces)))

    def flush(self) -> list[Estimate]:
        """Stop waiting, as at the end of the data."""
        scans = self._whole(self._slices.flush()) + self._bursts.flush()
        return self._feed(self._queued(scans) + self._queue.flush()) + self.release_held()

    def predicted(self) -> Estimate | None:
        """The latest estimate, carried to the newest IMU sample."""
        self._feed(self._queue.release_imu())
        return self.odometry.predicted()

    def release_held(self) -> list[Estimate]:
        """The estimates held back for `final_frame`, in the frame as it now stands."""
        held, self._held = self._held, []
        return [self.odometry.finalized(estimate) for estimate in held]

    def _whole(self, pieces: list[Scan]) -> list[Scan]:
        return [scan for piece in pieces for scan in self._bursts.add(piece)]

    def _queued(self, scans: list[Scan]) -> list[Measurement]:
        return [item for scan in scans for item in self._queue.add_scan(scan)]

    def _feed(self, due: list[Measurement]) -> list[Estimate]:
        estimates: list[Estimate] = []
        self.received_ns = []
        started = time.perf_counter()
        for item in due:
            if isinstance(item, ImuSample):
                self.odometry.add_imu(item.stamp_ns, item.acceleration, item.angular_velocity)
                self.tally.imu_samples += 1
            elif isinstance(item, Attitude):
                self.odometry.add_attitude(item.stamp_ns, item.quaternion_xyzw)
                self.tally.attitudes += 1
            else:
                scan_started = time.perf_counter()
                estimate = self.odometry.add_scan(item.stamp_ns, item.points, item.time_offsets, item.intensities)
                self.scan_seconds = time.perf_counter() - scan_started
                estimates += self._settled(estimate)
                self.received_ns.append(item.received_ns)
                self.tally.scans += 1
                started += self._observe(estimate)
        self.tally.odometry_seconds += time.perf_counter() - started
        self.tally.dropped_imu_samples = self._queue.dropped_samples
        self.tally.dropped_scans, self.tally.scan_gaps = self._queue.dropped_scans, self._queue.scan_gaps
        return estimates

    def _observe(self, estimate: Estimate) -> float:
        """Returns the seconds that it took, which are not the odometry's."""
        started = time.perf_counter()
        for observer in self.observers:
            observer(estimate)
        return time.perf_counter() - started

    def _settled(self, estimate: Estimate) -> list[Estimate]:
        if self._final_frame and estimate.status == "initializing":
            self._held.append(estimate)
            return []
        return [*self.release_held(), estimate]
