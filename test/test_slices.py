import logging

import numpy as np
import pytest

from mola_lo_py.notices import Notices
from mola_lo_py.sensors.measurements import Scan
from mola_lo_py.sensors.slices import Bursts, Slices


def wedge(stamp_s, first_turn, last_turn, count=200):
    """Points between two azimuths, given in turns, clockwise."""
    azimuths = -2 * np.pi * np.linspace(first_turn, last_turn, count, endpoint=False)
    points = 10 * np.column_stack([np.cos(azimuths), np.sin(azimuths), np.zeros(count)])
    return Scan(round(stamp_s * 1e9), points)


def spin(parts, turns=3, rate_hz=10):
    return [wedge(k / parts / rate_hz, k / parts, (k + 1) / parts) for k in range(round(turns * parts))]


def assembled(clouds):
    slices = Slices(Notices(logging.getLogger(__name__)))
    return [slices.add(cloud) for cloud in clouds], slices.flush()


def sizes(clouds):
    answers, left = assembled(clouds)
    return [len(scan.points) // 200 for scans in [*answers, left] for scan in scans]


@pytest.mark.parametrize(("parts", "rate_hz"), [(2, 10), (3, 20), (6, 10), (12, 5), (75, 10)])
def test_a_turn_is_given_out_with_its_last_slice(parts, rate_hz):
    clouds = spin(parts, rate_hz=rate_hz)
    answers, left = assembled(clouds)
    assert [len(scans) for scans in answers] == ([0] * (parts - 1) + [1]) * 3
    assert not left
    scan = answers[parts - 1][0]
    np.testing.assert_array_equal(scan.points, np.concatenate([cloud.points for cloud in clouds[:parts]]))
    times_s = np.repeat([cloud.stamp_ns * 1e-9 for cloud in clouds[:parts]], 200)
    np.testing.assert_allclose(scan.stamp_ns * 1e-9 + scan.time_offsets, times_s, atol=1e-12)


def test_slices_that_share_a_stamp_or_do_not_divide_the_turn():
    assert sizes([wedge(k // 4 / 10, k / 4, (k + 1) / 4) for k in range(12)]) == [4, 4, 4]
    assert sizes(spin(8.7, turns=3.1)) == [9, 9, 9]


def test_an_empty_a_repeated_and_a_missing_slice():
    clouds = spin(6, turns=4)
    clouds[8] = Scan(clouds[8].stamp_ns, np.zeros((200, 3)))  # Sky.
    assert sizes(clouds) == [6, 6, 6, 6]
    assert sizes([*clouds[:4], *clouds[3:]]) == [6, 6, 6, 6]
    assert sizes([*clouds[:14], *clouds[15:]]) == [6, 6, 6, 5]


def test_a_pause_ends_the_turn():
    clouds = spin(6, turns=10)
    assert sizes(clouds[:9] + clouds[48:]) == [6, 3, 6, 6]


@pytest.mark.parametrize("rate_hz", [10, 30, 100])
def test_a_sensor_that_looks_one_way_is_held_up_only_once(rate_hz):
    answers, _ = assembled([wedge(k / rate_hz, -0.1, 0.1) for k in range(5)])
    assert [len(scans) for scans in answers] == [0, 2, 1, 1, 1]


def test_whole_turns_are_never_held_though_the_first_is_partial():
    answers, _ = assembled([wedge(0, 0.8, 1), *(wedge(k / 50, 0, 1) for k in range(1, 4)), wedge(0.08, 0, 0.1)])
    assert [len(scans) for scans in answers] == [0, 2, 1, 1, 1]


@pytest.mark.parametrize(
    ("period_ms", "duration_ms", "count", "expected"),
    [
        (10, 10, 2000, ([0] * 9 + [1]) * 2),
        (20, 20, 4000, ([0] * 4 + [1]) * 4),
        (50, 50, 9000, [1] * 20),
        (20, 20, 16_000, [1] * 20),
        (100, 25, 7000, [0, 2] + [1] * 18),  # A spinning lidar that sees a quarter of its turn.
        (50, 12, 3000, [0, 2] + [1] * 18),
    ],
)
def test_only_brief_sparse_frames_are_joined_into_a_tenth_of_a_second(period_ms, duration_ms, count, expected):
    bursts, times = Bursts(Notices(logging.getLogger(__name__))), np.linspace(0, duration_ms * 1e-3, count)
    frames = [Scan(k * period_ms * 10**6, np.ones((count, 3)), times, duration_ms * 10**6) for k in range(20)]
    assert [len(bursts.add(frame)) for frame in frames] == expected
