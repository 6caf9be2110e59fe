import logging

import numpy as np
import pytest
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


def test_repeated_and_backward_scans_are_dropped(caplog):
    queue = Queue(expect_imu=False)
    released = [end for stamp in (100, 200, 200, 400, 300, 500) for _, end in queue.scan(stamp)]
    assert (released, queue.inner.dropped_scans) == ([100, 200, 400, 500], 2)
    assert caplog.text.count("Dropping scans") == 1


@pytest.mark.parametrize("wild_ms", [0, 7000, 10_800, 10**9])
@pytest.mark.parametrize("repeats", [1, 2])
def test_a_wild_stamp_costs_only_its_message(wild_ms, repeats):
    def released(wild_scans, wild_samples):
        queue = Queue()
        due = queue.imu(10_000, 10_050) + queue.scan(10_050) + queue.scan(10_150)
        due += [item for stamp in wild_scans for item in queue.scan(stamp)] + queue.imu(10_100, *wild_samples)
        return due + queue.imu(10_150, 10_200) + queue.scan(10_250) + queue.imu(10_250) + queue.flush()

    assert released([wild_ms] * repeats, []) == released([], [wild_ms] * repeats) == released([], [])


@pytest.mark.parametrize("gap_ms", [2000, 10**9])
def test_a_jump_forward_is_believed_once_the_next_scan_agrees(gap_ms):
    queue = Queue(expect_imu=False)
    queue.scan(100), queue.scan(200)
    assert queue.scan(gap_ms) == []
    assert queue.scan(gap_ms + 100) == [("scan", gap_ms), ("scan", gap_ms + 100)]
    assert (queue.inner.dropped_scans, queue.inner.scan_gaps) == (0, 1)


def test_a_slow_lidar_is_not_held_up():
    queue = Queue(expect_imu=False)
    assert [len(queue.scan(end)) for end in range(0, 10_000, 2000)] == [1, 0, 2, 1, 1]


def test_the_last_scan_is_believed_after_a_short_gap_only():
    for last_ms, kept in ((12_000, [("scan", 12_000)]), (10**9, []), (0, [])):
        queue = Queue(expect_imu=False)
        queue.scan(10_000), queue.scan(last_ms)
        assert queue.flush() == kept


@pytest.mark.parametrize("length_ms", [2000, 30_000])
@pytest.mark.parametrize("imu_delay_ms", [-300, -50, 0, 50, 300])
def test_each_lap_of_a_looping_bag_has_its_samples_ahead_of_its_scans(length_ms, imu_delay_ms):
    scans = [(t, "scan", t % length_ms) for t in range(50, 2 * length_ms, 100)]
    samples = [(t + imu_delay_ms, "imu", t % length_ms) for t in range(0, 2 * length_ms, 10)]
    queue = Queue()
    released = [item for _, kind, t in sorted(scans + samples) for item in getattr(queue, kind)(t)] + queue.flush()
    assert [item[1] for item in released if isinstance(item, tuple)] == [t for _, _, t in scans]
    newest_ms, lap = None, 0
    for item in released:
        if isinstance(item, int):
            newest_ms = item
        elif (lap := lap + (item[1] == 50)) == 2:
            assert 0 <= newest_ms - item[1] < 1000


@pytest.mark.parametrize("offset_ms", [-(10**8), 10**8])
def test_an_imu_on_another_clock_is_passed_on_and_not_waited_for(offset_ms):
    queue = Queue()
    queue.imu(offset_ms + 90)
    assert queue.scan(100) == [offset_ms + 90, ("scan", 100)]


def test_both_queues_are_bounded():
    assert Queue().imu(*range(MOST_SAMPLES + 2)) == [0, 1]
    queue = Queue()
    queue.imu(0)
    for end in range(1, 3 * MOST_SCANS):
        queue.scan(end)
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
