"""What happens to a lidar in the field: covered, silent, carried, crowded, far from home."""

from copy import copy
from dataclasses import replace

import numpy as np
import pytest
from trials import emptied, end_error_m, small, step_errors, with_imu, with_scans

from mola_lo_py.estimation import tracker
from mola_lo_py.estimation.state import first_state

both_ways = pytest.mark.parametrize("has_imu", [False, True])
WALK = {"world": "hallway", "motion": "robot", "rest_s": 1, "duration_s": 7, "traffic": 0, "seed": 2}
TUNNEL = {"world": "tunnel", "speed": 20, "duration_s": 10}


def street(has_imu):
    trial = small(duration_s=14)
    return trial if has_imu else trial.without_imu()


def covered(trial, first, stop):
    return with_scans(trial, lambda scan, index: emptied(scan) if first <= index < stop else scan)


@both_ways
def test_a_covered_lidar_coasts_with_growing_covariance_and_recovers_without_a_jump(has_imu):
    clean, drive = street(has_imu).drive(), covered(street(has_imu), 40, 60).drive()
    assert set(drive.statuses[40:60]) == {"coasting"} and set(drive.statuses[62:]) == {"ok"}
    variances = [estimate.covariance[:3, :3].trace() for estimate in drive.estimates[40:60]]
    assert np.all(np.diff(variances) > 0)
    assert (
        end_error_m(replace(drive, estimates=drive.estimates[:60], truth=drive.truth[:60]), 39) ** 2 < 9 * variances[-1]
    )
    positions = drive.poses[58:61, :3, 3]
    assert np.linalg.norm(np.diff(positions, n=2, axis=0)) < 0.08
    assert drive.drift_percent(first=62) < 2 * clean.drift_percent(first=62)


@both_ways
def test_a_lidar_covered_for_long_is_lost_stops_running_away_and_starts_again(has_imu):
    drive = covered(street(has_imu), 30, 100).drive()
    assert set(drive.statuses[62:100]) == {"lost"} and set(drive.statuses[104:]) == {"ok"}
    assert np.linalg.norm(drive.poses[99, :3, 3] - drive.poses[90, :3, 3]) < 1.5
    assert np.linalg.norm(np.diff(drive.poses[:, :3, 3], axis=0), axis=1).max() < 1.5
    assert np.all(np.diff([estimate.covariance.trace() for estimate in drive.estimates[30:100]]) > 0)
    assert end_error_m(drive, first=102) < 0.15


@both_ways
def test_two_seconds_of_silence_are_bridged(has_imu):
    drive = with_scans(street(has_imu), lambda scan, index: None if 40 <= index < 60 else scan).drive()
    assert end_error_m(drive) < 0.5
    assert drive.drift_percent(first=40) < 2 * street(has_imu).drive().drift_percent(first=60)


@pytest.mark.parametrize(("world", "seed", "status"), [("street", 1, "ok"), ("motorway", 0, "lost")])
def test_a_silence_in_a_bend_or_at_speed_is_bridged_or_admitted(world, seed, status):
    trial = small(world, seed=seed, lidar="spin32", columns=512, duration_s=4.2).without_imu()
    drive = with_scans(trial, lambda scan, index: None if 15 <= index < 35 else scan).drive()
    assert drive.statuses[15] == status
    assert step_errors(drive)[0][14] < (0.1 if status == "ok" else 5)


@both_ways
def test_dropped_scans_are_predicted_over_the_real_interval(has_imu):
    dropped = np.random.default_rng(0).random(140) < 1 / 3
    drive = with_scans(street(has_imu), lambda scan, index: None if dropped[index] and index > 1 else scan).drive()
    assert drive.drift_percent() < 2 * street(has_imu).drive().drift_percent()


@both_ways
@pytest.mark.parametrize("jump_s", [2, 3600])
def test_a_clock_that_jumps_forward_does_not_move_the_pose(has_imu, jump_s):
    trial, jump_ns = street(has_imu), jump_s * 10**9
    jumped = with_scans(trial, lambda scan, i: replace(scan, stamp_ns=scan.stamp_ns + jump_ns * (i >= 50)))
    jumped = with_imu(jumped, lambda each, s: replace(each, stamp_ns=each.stamp_ns + jump_ns * (s > 5.001)))
    simulation = copy(trial.simulation)
    simulation.T_world_base = lambda _: trial.simulation.T_world_base([scan.end_ns for scan in trial.scans])
    drive = replace(jumped, simulation=simulation).drive()
    assert set(drive.statuses[52:]) == {"ok"}
    assert end_error_m(drive) < 0.4


@pytest.mark.parametrize(("choices", "distance_m"), [(WALK, 0.7), (TUNNEL, 2.0)])
def test_returns_from_the_carrier_do_not_hold_the_pose_back(choices, distance_m):
    """A flat back, square to the way, in scenes that hardly show the way themselves."""
    trial = small(**choices, lidar="spin32")
    rng = np.random.default_rng(0)

    def carried(scan, _):
        behind = scan.points * (-distance_m / np.minimum(scan.points[:, :1], -1e-6))
        hidden = (np.abs(behind[:, 1]) < 0.3 * distance_m) & (scan.points[:, 0] < -distance_m)
        return replace(scan, points=np.where(hidden[:, None], behind + rng.normal(0, 0.01, behind.shape), scan.points))

    drive = with_scans(trial, carried).drive()
    assert end_error_m(drive) < 0.02 * trial.simulation.length_m


@both_ways
def test_pulling_away_in_a_hallway_follows_its_door_frames(has_imu):
    trial = small(**WALK, lidar="spin32")
    assert end_error_m((trial if has_imu else trial.without_imu()).drive()) < 0.02 * trial.simulation.length_m


def test_people_walking_by_do_not_pull_the_pose():
    assert end_error_m(small("warehouse", traffic=8).without_imu().drive()) < 0.04


@both_ways
def test_precision_holds_50_km_from_the_origin(has_imu, monkeypatch):
    near = street(has_imu).drive()
    T_far = np.eye(4)
    T_far[:3, 3] = 30_000, -40_000, 512
    monkeypatch.setattr(tracker, "first_state", lambda stamp_ns: replace(first_state(stamp_ns), T_map_lidar=T_far))
    far = street(has_imu).drive()
    assert np.linalg.norm(far.poses[0, :3, 3]) > 49_000
    assert np.mean(step_errors(far)[0]) < 1.2 * np.mean(step_errors(near)[0])


@pytest.mark.parametrize(("lidar", "columns"), [("spin16", 1024), ("spin64", 512)])
def test_a_bare_corridor_at_an_angle_to_the_lidar_is_admitted_and_invents_no_speed(lidar, columns):
    trial = small("corridor", seed=1, lidar=lidar, columns=columns, lidar_rpy_deg=(0, 0, 50), rest_s=1, duration_s=3)
    drive = trial.without_imu().drive()
    assert drive.statuses.count("degenerate") > 20
    assert end_error_m(drive) < 3
