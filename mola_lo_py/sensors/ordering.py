"""The queue that puts scans, IMU samples and attitudes in time order, however they arrive. It never reads a clock."""

import bisect
from collections import deque

from mola_lo_py.inertial.readings import TIME_JUMP_NS
from mola_lo_py.notices import Notices
from mola_lo_py.sensors.jumps import JumpFilter
from mola_lo_py.sensors.measurements import Attitude, ImuSample, Measurement, Scan

WAIT_NS = 500_000_000
# A sample this long after a scan's end does not go ahead of it. Were the IMU 0.3 s late, that sample would miss the
# wait, and the result would depend on the order of arrival.
REACH_NS = 200_000_000
MOST_SCANS = 100
MOST_SAMPLES = 5000
_OTHER_CLOCK_NS = 10 * 10**9

Sample = ImuSample | Attitude


class _Stream:
    """The samples of one source that scans wait for."""

    def __init__(self, expected: bool, offset_ns: int) -> None:
        self.offset_ns = offset_ns
        self.jumps: JumpFilter[Sample] = JumpFilter()
        self.is_awaited = expected
        self.is_outdated = False
        """The scans have begun again, and this stream has yet to."""
        self.dropped = 0
        self.samples: deque[Sample] = deque()
        self.newest_ns: int | None = None
        self._released_ns: int | None = None

    def add(self, sample: Sample) -> None:
        self.is_awaited = True
        if self.newest_ns is None or sample.stamp_ns > self.newest_ns:
            self.newest_ns = sample.stamp_ns
            self.samples.append(sample)
            return
        place = bisect.bisect_right(self.samples, sample.stamp_ns, key=lambda queued: queued.stamp_ns)
        previous_ns = self.samples[place - 1].stamp_ns if place else self._released_ns
        if previous_ns is not None and sample.stamp_ns <= previous_ns:
            self.dropped += 1
        else:
            self.samples.insert(place, sample)

    def lead_ns(self, scan: Scan) -> int | None:
        """How far the newest sample is past the scan's end."""
        return None if self.newest_ns is None else self.newest_ns + self.offset_ns - scan.end_ns

    def holds_up(self, scan: Scan) -> bool:
        lead_ns = self.lead_ns(scan)
        return self.is_awaited and (lead_ns is None or self.is_outdated or -_OTHER_CLOCK_NS < lead_ns < 0)

    def covered(self, scan: Scan) -> bool:
        return self._released_ns is not None and self._released_ns + self.offset_ns >= scan.end_ns

    def release_for(self, scan: Scan) -> list[Measurement]:
        due: list[Measurement] = []
        end_ns = scan.end_ns - self.offset_ns
        if self.samples and self.samples[0].stamp_ns > end_ns + _OTHER_CLOCK_NS:
            return self.release_all()  # So that the odometry can tell by how much the clocks differ.
        while self.samples and not self.covered(scan) and self.samples[0].stamp_ns < end_ns + REACH_NS:
            due.append(self.release())
        return due

    def release_all(self) -> list[Measurement]:
        return [self.release() for _ in range(len(self.samples))]

    def release(self) -> Sample:
        self._released_ns = self.samples[0].stamp_ns
        return self.samples.popleft()

    def restart(self) -> None:
        self.samples.clear()
        self.newest_ns = self._released_ns = None
        self.is_outdated = False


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
        self._jumps: JumpFilter[Scan] = JumpFilter()
        self._scans: deque[Scan] = deque()
        self._scan_ns: int | None = None
        self._period_ns = 0.0
        self._stale_scans = 0
        self.scan_gaps = 0
        """Intervals that are longer by half than the usual one."""

    @property
    def is_waiting(self) -> bool:
        return bool(self._scans)

    @property
    def dropped_scans(self) -> int:
        """Duplicates, small steps back and wild stamps."""
        return self._stale_scans + self._jumps.dropped

    @property
    def dropped_samples(self) -> int:
        """Of the IMU: duplicates, wild stamps, and samples that came after a later one had been released."""
        return self._imu.dropped + self._imu.jumps.dropped

    def add_scan(self, scan: Scan) -> list[Measurement]:
        due: list[Measurement] = []
        imu_ns = None if self._imu.newest_ns is None else self._imu.newest_ns + self._imu.offset_ns
        for passed, begins_again in self._jumps.add(scan.end_ns, scan, imu_ns):
            if begins_again:
                due += self._restart_scans(passed)
            self._enqueue(passed)
            due += self._due()
        if self.dropped_scans:
            self._notices.warning("Dropping scans whose stamp repeats, steps back or is far from its neighbours'.")
        return due

    def add_imu(self, sample: ImuSample) -> list[Measurement]:
        return self._add_sample(self._imu, sample)

    def add_attitude(self, attitude: Attitude) -> list[Measurement]:
        return self._add_sample(self._attitudes, attitude)

    def flush(self) -> list[Measurement]:
        """Every waiting scan with its samples, as at the end of the data."""
        for scan in self._jumps.flush():
            self._enqueue(scan)
        return self._release_scans()

    def release_imu(self) -> list[Measurement]:
        """Every IMU sample at hand, ahead of the scan that it belongs to."""
        return [] if self._imu.is_outdated else self._imu.release_all()

    def _enqueue(self, scan: Scan) -> None:
        """A scan that steps back is never sorted in: whether there was still time to would depend on the IMU."""
        if self._scan_ns is not None:
            step_ns = scan.end_ns - self._scan_ns
            if step_ns <= 0:
                self._stale_scans += 1
                return
            period_ns = self._period_ns or step_ns
            self.scan_gaps += step_ns > 1.5 * period_ns
            self._period_ns = period_ns + 0.2 * (min(step_ns, 2 * period_ns) - period_ns)
        self._scan_ns = scan.end_ns
        self._scans.append(scan)

    def _restart_scans(self, first: Scan) -> list[Measurement]:
        due, self._scan_ns = self._release_scans(), None
        for stream in self._streams:
            stream.is_outdated = (stream.lead_ns(first) or 0) > TIME_JUMP_NS - REACH_NS
        return due

    def _add_sample(self, stream: _Stream, sample: Sample) -> list[Measurement]:
        due: list[Measurement] = []
        lidar_ns = None if self._scan_ns is None else self._scan_ns - stream.offset_ns
        for passed, begins_again in stream.jumps.add(sample.stamp_ns, sample, lidar_ns):
            if begins_again:
                if not stream.is_outdated:  # The waiting scans are of the time that has ended.
                    due += self._release_scans()
                stream.restart()
            stream.add(passed)
        due += self._due()
        while len(stream.samples) > MOST_SAMPLES:
            due.append(stream.release())
        return due

    def _due(self) -> list[Measurement]:
        due: list[Measurement] = []
        while self._scans:
            scan = self._scans[0]
            expired = self._scans[-1].end_ns >= scan.end_ns + WAIT_NS or len(self._scans) > MOST_SCANS
            if not expired and (self._imu.holds_up(scan) or self._attitudes.holds_up(scan)):
                break
            for stream in self._streams:
                stream.is_awaited, stream.is_outdated = stream.newest_ns is not None, False
            due += self._release_scan()
            self._say_if_uncovered(scan)
        return due

    def _release_scans(self) -> list[Measurement]:
        return [item for _ in range(len(self._scans)) for item in self._release_scan()]

    def _release_scan(self) -> list[Measurement]:
        scan = self._scans.popleft()
        return [*self._imu.release_for(scan), *self._attitudes.release_for(scan), scan]

    def _say_if_uncovered(self, scan: Scan) -> None:
        lead_ns = self._imu.lead_ns(scan)
        if lead_ns is not None and -_OTHER_CLOCK_NS < lead_ns < 0:
            self._notices.warning(
                "A scan goes on without IMU data at its end, after waiting %g s. The IMU has paused, comes that late, "
                "or is on a clock that needs imu.time_offset.",
                WAIT_NS * 1e-9,
            )
