"""Starting in a hallway, where two sweeps hardly tell the speed."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from trials import end_error_m, small, step_errors

from mola_lo_py.estimation.speed_check import SHIFTS_M, votes_along_x

both_ways = pytest.mark.parametrize("has_imu", [False, True])


def hallway_drive(has_imu, world="hallway", **choices):
    trial = small(world, "robot", **{"lidar": "spin32", "duration_s": 4} | choices)
    return (trial if has_imu else trial.without_imu()).drive()


@both_ways
@pytest.mark.parametrize("seed", [23, 24, 25])
def test_a_speed_missed_at_the_start_is_found_within_a_second_and_without_a_jump(seed, has_imu):
    drive = hallway_drive(has_imu, speed=2, seed=seed)
    assert end_error_m(drive, first=10) < 0.1  # Of 6 m.
    assert step_errors(drive)[0].max() < 0.4


def test_the_distance_missed_shows_in_the_covariance():
    drive = hallway_drive(False, speed=2, seed=24)
    restart = drive.estimates[list(drive.statuses).index("lost")]
    assert restart.failure_probability == 1
    assert np.sqrt(restart.covariance[:3, :3].trace()) == pytest.approx(end_error_m(drive), rel=0.3)


@both_ways
def test_a_parked_robot_stops_following_a_passer_by(has_imu):
    assert end_error_m(hallway_drive(has_imu, speed=2, rest_s=5, seed=43), first=10) < 0.1


@both_ways
def test_a_start_that_was_right_is_left_alone(has_imu):
    assert end_error_m(hallway_drive(has_imu, speed=2, seed=20)) < 0.05


def test_a_lidar_that_sees_far_along_a_bare_corridor_does_not_start_at_a_car_s_speed():
    drive = hallway_drive(False, "corridor", lidar="spin64", speed=1, rest_s=1, seed=43)
    assert np.linalg.norm(drive.poses[5, :3, 3]) < 0.5


def rings_and_posts(posts):
    """The floor's rings and the walls' points move with the lidar, and so say that nothing has moved."""
    x, across = (grid.ravel() for grid in np.meshgrid(np.arange(-12, 12, 0.7), np.arange(-1.5, 1.5, 0.05)))
    floor, wall = np.column_stack((x, across, 0 * x - 1.5)), np.column_stack((x, 0 * x + 1.5, across))
    return np.vstack((floor, wall, [(post, 1.0, z) for post in posts for z in np.arange(-1, 1, 0.1)]))


@settings(max_examples=20, deadline=None, derandomize=True)
@given(st.floats(-2.9, 2.9))
def test_three_posts_outvote_floor_and_walls(shift_m):
    posts = np.array((-8.3, -1.1, 7.4))
    votes = votes_along_x(rings_and_posts(posts), rings_and_posts(posts + shift_m))
    assert SHIFTS_M[votes.argmax()] == pytest.approx(shift_m, abs=0.08)


def test_a_bare_corridor_gives_no_votes():
    bare = rings_and_posts([0.0])[:-20]
    assert not votes_along_x(bare, bare).any()
