import logging

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from mola_lo_py.notices import Notices
from mola_lo_py.sensors.measurements import ImuSample, Scan
from mola_lo_py.sensors.ordering import MOST_SAMPLES, MOST_SCANS, InputQueue

MS = 10**6


class Queue:
    """In milliseconds: a scan is released as ("scan", its end), a sample as its stamp."""

    def __init__(self, expect_imu=True, imu_offset_ms=0):
        self.inner = InputQueue(expect_imu, Notices(logging.getLogger(__name__)), imu_offset_ms * MS)

    def scan(self, end_ms):
        return self._named(self.inner.add_scan(Scan((end_ms - 100) * MS, np.zeros((0, 3)), None, 100 * MS)))

    def imu(self, *stamps_ms):
        samples = [ImuSample(stamp * MS, np.zeros(3), np.zeros(3)) for stamp in stamps_ms]
        return self._named([item for sample in samples for item in self.inner.add_imu(sample)])

    def flush(self):
        return self._named(self.inner.flush())

    def _named(self, due):
        return [("scan", item.end_ns // MS) if isinstance(item, Scan) else item.stamp_ns // MS for item in due]


def test_a_scan_waits_for_the_first_sample_at_or_after_its_end():
    queue = Queue()
    assert queue.scan(100) == queue.imu(40, 80) == []
    assert queue.imu(120, 160, 200, 240) == [40, 80, 120, ("scan", 100)]
    assert queue.scan(200) == [160, 200, ("scan", 200)]


def test_a_known_clock_offset_decides_the_order():
    queue = Queue(imu_offset_ms=-37_000)
    assert queue.imu(37_050) == queue.scan(100) == []
    assert queue.imu(37_110, 37_150) == [37_050, 37_110, ("scan", 100)]


def test_nothing_waits_without_an_imu():
    assert Queue(expect_imu=False).scan(100) == [("scan", 100)]
    queue = Queue()
    assert [queue.scan(end) for end in range(100, 600, 100)] == [[]] * 5
    assert queue.scan(600) == [("scan", end) for end in range(100, 700, 100)]
    assert queue.scan(700) == [("scan", 700)]


def test_an_imu_that_starts_late_is_waited_for():
    queue = Queue()
    queue.scan(100), queue.scan(600), queue.imu(650)
    assert queue.scan(700) == []
    assert queue.imu(700) == [650, 700, ("scan", 700)]


def test_a_stalled_imu_delays_scans_by_half_a_second(caplog):
    queue = Queue()
    assert queue.imu(50) == queue.scan(100) == queue.scan(599) == []
    assert queue.scan(600) == [50, ("scan", 100)]
    assert "without IMU data" in caplog.text
    assert queue.imu(610) == [610, ("scan", 599), ("scan", 600)]


def test_samples_are_sorted_and_duplicates_dropped():
    queue = Queue()
    queue.imu(20, 60, 40, 60, 100)
    assert queue.scan(100) == [20, 40, 60, 100, ("scan", 100)]
    queue.imu(80, 200)
    assert queue.scan(200) == [200, ("scan", 200)]
    assert queue.inner.dropped_samples == 2


def test_a_looping_bag_starts_afresh():
    queue = Queue()
    queue.imu(9000), queue.scan(9100)
    assert queue.imu(50) == [9000, ("scan", 9100)]
    assert queue.scan(100) == []
    assert queue.imu(110) == [50, 110, ("scan", 100)]


def test_one_wild_stamp_does_not_stop_the_imu():
    queue = Queue()
    queue.imu(50, 10**9, 90)
    assert queue.scan(100) == []
    assert queue.imu(110)[-2:] == [110, ("scan", 100)]


def test_both_queues_are_bounded():
    assert Queue().imu(*range(MOST_SAMPLES + 2)) == [0, 1]
    queue = Queue()
    queue.imu(0)
    for _ in range(3 * MOST_SCANS):
        queue.scan(100)
    assert len(queue.flush()) == MOST_SCANS


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.integers(-300, 300), st.sampled_from([5, 10, 100, 150]), st.integers(0, 2000), st.sampled_from([0, 2000]))
def test_the_order_of_arrival_does_not_matter(imu_delay_ms, period_ms, gap_start_ms, gap_ms):
    stamps = [t for t in range(3, 5000, period_ms) if not 500 + gap_start_ms < t < 500 + gap_start_ms + gap_ms]

    def released(delay_ms):
        queue = Queue()
        arrivals = [(t, "scan", t) for t in range(100, 4800, 100)] + [(t + delay_ms, "imu", t) for t in stamps]
        return [item for _, kind, t in sorted(arrivals) for item in getattr(queue, kind)(t)] + queue.flush()

    assert released(imu_delay_ms) == released(0)
    samples = [item for item in released(0) if isinstance(item, int)]
    assert samples == stamps[: len(samples)]
