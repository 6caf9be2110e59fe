"""Scan patterns, the lidar's faults, and the scenario that selects them."""

from dataclasses import replace

import numpy as np
import pytest

from mola_lo_py import InputError
from mola_lo_py.simulation import Scan, Scenario, Simulation

FLAWLESS = {"range_noise_m": 0, "dropout": 0, "outliers": 0, "beam_angle_error_deg": 0, "beam_range_error_m": 0}
# Every ray in a room comes back, so scans that lose none line up point for point.
ROOM = Scenario("room", lidar="spin32", room_size_m=5, **FLAWLESS)


def polar(scenario, index=0):
    """Range, and azimuth and elevation in degrees."""
    x, y, z = Simulation(scenario).scan(index).points.astype(float).T
    return np.sqrt(x**2 + y**2 + z**2), np.degrees(np.arctan2(y, x)), np.degrees(np.arctan2(z, np.hypot(x, y)))


@pytest.mark.parametrize(
    ("lidar", "points", "azimuth", "elevations"),
    [
        ("spin16", 16 * 1024, 180, (-15, 15)),
        ("spin32", 32 * 1024, 180, (-22.5, 22.5)),
        ("spin64", 64 * 1024, 180, (-24.8, 2)),
        ("spin128", 128 * 1024, 180, (-22.5, 22.5)),
        ("mid360", 20_000, 180, (-7, 52)),
        ("avia", 24_000, 35.2, (-38.6, 38.6)),
    ],
)
def test_pattern_fills_its_field_of_view(lidar, points, azimuth, elevations):
    _, azimuths, up = polar(replace(ROOM, lidar=lidar))
    assert len(up) == points
    np.testing.assert_allclose([azimuths.min(), azimuths.max()], [-azimuth, azimuth], atol=1)
    np.testing.assert_allclose([up.min(), up.max()], elevations, atol=1)


@pytest.mark.parametrize(("lidar", "repeats"), [("spin16", True), ("mid360", False), ("avia", False)])
def test_only_livox_patterns_cover_more_with_each_sweep(lidar, repeats):
    sweeps = [np.column_stack(polar(replace(ROOM, lidar=lidar), index)[1:]) for index in range(5)]
    once, in_all = (len(np.unique(np.rint(np.vstack(some) / [0.5, 0.1]), axis=0)) for some in (sweeps[:1], sweeps))
    assert in_all < 1.01 * once if repeats else in_all > 2 * once


def test_range_noise_is_unbiased_and_grows_to_double():
    errors = polar(replace(ROOM, range_noise_m=0.03))[0] - polar(ROOM)[0]
    assert abs(errors.mean()) < 1e-3
    assert 0.03 < errors.std() < 0.045


def test_dropouts_and_dust_come_at_their_rates():
    clean = polar(ROOM)[0]
    assert len(polar(replace(ROOM, dropout=0.2))[0]) / len(clean) == pytest.approx(0.8, abs=0.01)
    errors = polar(replace(ROOM, outliers=0.1))[0] - clean
    assert errors.max() == 0
    assert np.mean(errors < 0) == pytest.approx(0.1, abs=0.01)


def test_a_common_elevation_error_lowers_every_point_and_nothing_else():
    difference = np.array(polar(replace(ROOM, elevation_error_deg=-0.2))) - polar(ROOM)
    np.testing.assert_allclose(difference.T, np.broadcast_to([0, 0, -0.2], difference.T.shape), atol=1e-4)


def test_each_beam_keeps_its_own_miscalibration():
    clean = replace(ROOM, lidar="spin128", columns=64)
    faulty = replace(clean, beam_angle_error_deg=0.1, beam_range_error_m=0.02)
    errors = np.hstack([np.array(polar(faulty, index)) - polar(clean, index) for index in (0, 9)])
    errors = ((errors + 180) % 360 - 180).reshape(3, -1, 128)
    assert np.ptp(errors, axis=1).max() < 1e-4
    np.testing.assert_allclose(errors[:, 0].std(axis=1), [0.02, 0.1, 0.1], rtol=0.2)


def test_the_range_limit_holds():
    assert 19 < polar(Scenario(max_range_m=20, **FLAWLESS))[0].max() <= 20.001


def test_a_scan_depends_on_the_seed_but_not_on_what_was_asked_before():
    scenario = Scenario(columns=128, duration_s=2)
    in_turn = list(Simulation(scenario).scans())
    np.testing.assert_array_equal(Simulation(scenario).scan(17).points, in_turn[17].points)
    np.testing.assert_array_equal(Simulation(replace(scenario, duration_s=500)).scan(17).points, in_turn[17].points)
    assert not np.array_equal(Simulation(replace(scenario, seed=1)).scan(17).points, in_turn[17].points)


@pytest.mark.parametrize("options", [{}, {"imu_rate_hz": 7}, {"instant_sweep": True}, {"dropout": 1}])
def test_each_scan_follows_the_first_imu_sample_that_covers_it(options):
    simulation = Simulation(replace(ROOM, columns=64, duration_s=1, **options))
    imu_ns, scans = [], 0
    for measurement in simulation.measurements():
        if isinstance(measurement, Scan):
            assert sum(stamp_ns >= measurement.end_ns for stamp_ns in imu_ns) == 1
            scans += 1
        else:
            imu_ns.append(measurement.stamp_ns)
    assert scans == 10


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"world": "moon"}, "world must be one of street"),
        ({"duration_s": float("nan")}, "duration_s must be a number from"),
        ({"seed": -1}, "seed must be"),
        ({"lidar_xyz": (1, 2)}, "three numbers"),
        ({"world": "room", "motion": "car"}, "does not fit"),
        ({"rest_s": 1, "start_speed": 3}, "contradict"),
        ({"world": "pipe", "circle_radius_m": 20}, "needs the world"),
        ({"lidar_rate_hz": 1, "duration_s": 0.5}, "shorter than one sweep"),
    ],
)
def test_an_impossible_scenario_is_refused_with_its_cause(options, cause):
    with pytest.raises(InputError, match=cause):
        Scenario(**options)
