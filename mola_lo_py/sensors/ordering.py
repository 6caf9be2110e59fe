"""The queue that puts scans, IMU samples and attitudes in time order, however they arrive. It never reads a clock."""

import bisect
from collections import deque

from mola_lo_py.inertial.readings import TIME_JUMP_NS
from mola_lo_py.notices import Notices
from mola_lo_py.sensors.measurements import Attitude, ImuSample, Measurement, Scan

WAIT_NS = 500_000_000
# A sample this long after a scan's end does not go ahead of it. Were the IMU 0.3 s late, that sample would miss the
# wait, and the result would depend on the order of arrival.
REACH_NS = 200_000_000
MOST_SCANS = 50
MOST_SAMPLES = 5000


class _Stream:
    """The samples of one source that scans wait for."""

    def __init__(self, expected: bool, offset_ns: int) -> None:
        self.offset_ns = offset_ns
        self.is_awaited = expected
        self.was_seen = False
        self.dropped = 0
        self.samples: deque[ImuSample | Attitude] = deque()
        # Of the latest to arrive, not the largest, so that one wild stamp is soon forgotten.
        self.latest_ns: int | None = None
        self._released_ns: int | None = None

    def add(self, sample: ImuSample | Attitude) -> None:
        self.latest_ns, self.was_seen, self.is_awaited = sample.stamp_ns, True, True
        place = bisect.bisect_right(self.samples, sample.stamp_ns, key=lambda queued: queued.stamp_ns)
        previous_ns = self.samples[place - 1].stamp_ns if place else self._released_ns
        if previous_ns is not None and sample.stamp_ns <= previous_ns:
            self.dropped += 1
        else:
            self.samples.insert(place, sample)

    def holds_up(self, scan: Scan) -> bool:
        return self.is_awaited and (self.latest_ns is None or self.latest_ns + self.offset_ns < scan.end_ns)

    def covered(self, scan: Scan) -> bool:
        return self._released_ns is not None and self._released_ns + self.offset_ns >= scan.end_ns

    def release_for(self, scan: Scan) -> list[Measurement]:
        due: list[Measurement] = []
        while (
            self.samples
            and not self.covered(scan)
            and self.samples[0].stamp_ns + self.offset_ns < scan.end_ns + REACH_NS
        ):
            due.append(self.release())
        return due

    def release(self) -> ImuSample | Attitude:
        self._released_ns = self.samples[0].stamp_ns
        return self.samples.popleft()

    def restart(self) -> None:
        self.samples.clear()
        self.latest_ns = self._released_ns = None


class InputQueue:
    """Each call returns what is now due, in the order in which the odometry must see it.

    A scan is due when the IMU covers its end, or when data `WAIT_NS` newer has come. The samples up to its end, and
    the first at or after that, go ahead of it. If the first scan waits in vain, none waits until an IMU shows itself.
    Attitudes are treated alike. A full queue lets its oldest entry go early.
    """

    def __init__(
        self, expect_imu: bool, notices: Notices, imu_offset_ns: int = 0, expect_attitude: bool = False
    ) -> None:
        """`imu_offset_ns` takes an IMU stamp to the lidar's clock. It decides the order; no stamp is changed."""
        self._notices = notices
        self._imu, self._attitudes = _Stream(expect_imu, imu_offset_ns), _Stream(expect_attitude, 0)
        self._streams = (self._imu, self._attitudes)
        self._scans: deque[Scan] = deque()
        self._scan_ns: int | None = None

    @property
    def dropped_samples(self) -> int:
        """Of the IMU: duplicates, and samples that came after a later one had been released."""
        return self._imu.dropped

    def add_scan(self, scan: Scan) -> list[Measurement]:
        due = self._restart_if_jumped(self._scan_ns, scan.end_ns)
        self._scan_ns = scan.end_ns
        self._scans.append(scan)
        return due + self._due()

    def add_imu(self, sample: ImuSample) -> list[Measurement]:
        return self._add_sample(self._imu, sample)

    def add_attitude(self, attitude: Attitude) -> list[Measurement]:
        return self._add_sample(self._attitudes, attitude)

    def flush(self) -> list[Measurement]:
        """Every waiting scan with its samples, as at the end of the data."""
        return [item for _ in range(len(self._scans)) for item in self._release_scan()]

    def release_imu(self) -> list[Measurement]:
        """Every IMU sample at hand, ahead of the scan that it belongs to."""
        return [self._imu.release() for _ in range(len(self._imu.samples))]

    def _add_sample(self, stream: _Stream, sample: ImuSample | Attitude) -> list[Measurement]:
        due = self._restart_if_jumped(stream.latest_ns, sample.stamp_ns)
        stream.add(sample)
        due += self._due()
        if len(stream.samples) > MOST_SAMPLES:
            due.append(stream.release())
        return due

    def _due(self) -> list[Measurement]:
        due: list[Measurement] = []
        while self._scans:
            scan = self._scans[0]
            expired = self._scans[-1].end_ns >= scan.end_ns + WAIT_NS or len(self._scans) > MOST_SCANS
            if not expired and any(stream.holds_up(scan) for stream in self._streams):
                break
            for stream in self._streams:
                stream.is_awaited = stream.was_seen
            due += self._release_scan()
            self._say_if_uncovered(scan)
        return due

    def _release_scan(self) -> list[Measurement]:
        scan = self._scans.popleft()
        return [*self._imu.release_for(scan), *self._attitudes.release_for(scan), scan]

    def _restart_if_jumped(self, previous_ns: int | None, stamp_ns: int) -> list[Measurement]:
        """A stream that steps far back has begun again, as a looping bag does."""
        if previous_ns is None or stamp_ns >= previous_ns - TIME_JUMP_NS:
            return []
        due = self.flush()
        for stream in self._streams:
            stream.restart()
        self._scan_ns = None
        return due

    def _say_if_uncovered(self, scan: Scan) -> None:
        imu = self._imu
        if imu.latest_ns is not None and not imu.covered(scan):
            at_hand_ns = (imu.samples[0].stamp_ns if imu.samples else imu.latest_ns) + imu.offset_ns
            self._notices.warning(
                "A scan goes on without IMU data at its end; the sample at hand is %+.3f s from it.",
                (at_hand_ns - scan.end_ns) * 1e-9,
            )
