"""The queue that puts scans and IMU samples in time order, however they arrive. It never looks at a clock."""

import bisect
from collections import deque

from mola_lo_py.sensors.measurements import ImuSample, Scan
from mola_lo_py.sensors.notices import Notices

WAIT_NS = 500_000_000
# A sample this long after a scan's end does not go ahead of it. Were the IMU 0.3 s late, that sample would miss the
# wait, and the result would depend on the order of arrival.
REACH_NS = 200_000_000
JUMP_NS = 1_000_000_000  # A stream that steps back further has begun again, as a looping bag does.
MOST_SCANS = 50
MOST_SAMPLES = 5000


class InputQueue:
    """Each call returns what is now due, in the order in which the odometry must see it.

    A scan is due when the IMU covers its end, or when data `WAIT_NS` newer has come. The samples up to its end, and
    the first at or after that, go ahead of it. If the first scan waits in vain, none waits until an IMU shows itself.
    A full queue lets its oldest entry go early.
    """

    def __init__(self, expect_imu: bool, notices: Notices, imu_offset_ns: int = 0) -> None:
        """`imu_offset_ns` takes an IMU stamp to the lidar's clock. It decides the order; no stamp is changed."""
        self._imu_offset_ns = imu_offset_ns
        self._waits = expect_imu
        self._notices = notices
        self._scans: deque[Scan] = deque()
        self._samples: deque[ImuSample] = deque()
        # Of the latest to arrive, not the largest, so that one wild stamp is soon forgotten.
        self._scan_ns: int | None = None
        self._imu_ns: int | None = None
        self._released_imu_ns: int | None = None
        self._imu_seen = False
        self.dropped_samples = 0
        """Duplicates, and samples that came after a later one had been released."""

    def add_scan(self, scan: Scan) -> list[Scan | ImuSample]:
        due = self._restart_if_jumped(self._scan_ns, scan.end_ns)
        self._scan_ns = scan.end_ns
        self._scans.append(scan)
        return due + self._due()

    def add_imu(self, sample: ImuSample) -> list[Scan | ImuSample]:
        due = self._restart_if_jumped(self._imu_ns, sample.stamp_ns)
        self._imu_ns, self._imu_seen, self._waits = sample.stamp_ns, True, True
        place = bisect.bisect_right(self._samples, sample.stamp_ns, key=lambda queued: queued.stamp_ns)
        previous_ns = self._samples[place - 1].stamp_ns if place else self._released_imu_ns
        if previous_ns is not None and sample.stamp_ns <= previous_ns:
            self.dropped_samples += 1
        else:
            self._samples.insert(place, sample)
        due += self._due()
        if len(self._samples) > MOST_SAMPLES:
            due.append(self._release_sample())
        return due

    def flush(self) -> list[Scan | ImuSample]:
        """Every waiting scan with its samples, as at the end of the data."""
        return [item for _ in range(len(self._scans)) for item in self._release_scan()]

    def _due(self) -> list[Scan | ImuSample]:
        due: list[Scan | ImuSample] = []
        while self._scans:
            end_ns = self._end_ns(self._scans[0])
            covered = self._imu_ns is not None and self._imu_ns >= end_ns
            expired = self._end_ns(self._scans[-1]) >= end_ns + WAIT_NS or len(self._scans) > MOST_SCANS
            if self._waits and not (covered or expired):
                break
            self._waits = self._imu_seen
            if self._imu_ns is not None and self._imu_ns < end_ns:
                self._say_uncovered(self._imu_ns - end_ns)
            due += self._release_scan()
        return due

    def _release_scan(self) -> list[Scan | ImuSample]:
        scan = self._scans.popleft()
        end_ns = self._end_ns(scan)
        due: list[Scan | ImuSample] = []
        while self._samples and (self._released_imu_ns is None or self._released_imu_ns < end_ns):
            if self._samples[0].stamp_ns >= end_ns + REACH_NS:
                self._say_uncovered(self._samples[0].stamp_ns - end_ns)
                break
            due.append(self._release_sample())
        return [*due, scan]

    def _end_ns(self, scan: Scan) -> int:
        """On the IMU's clock."""
        return scan.end_ns - self._imu_offset_ns

    def _release_sample(self) -> ImuSample:
        self._released_imu_ns = self._samples[0].stamp_ns
        return self._samples.popleft()

    def _restart_if_jumped(self, previous_ns: int | None, stamp_ns: int) -> list[Scan | ImuSample]:
        if previous_ns is None or stamp_ns >= previous_ns - JUMP_NS:
            return []
        due = self.flush()
        self._samples.clear()
        self._scan_ns = self._imu_ns = self._released_imu_ns = None
        return due

    def _say_uncovered(self, offset_ns: int) -> None:
        self._notices.warning(
            "A scan goes on without IMU data at its end; the sample at hand is %+.3f s from it.", offset_ns * 1e-9
        )
