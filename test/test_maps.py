"""Keeping a map and localising in it, against the simulator's truth."""

import math
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial import cKDTree
from scipy.spatial.transform import Rotation

from benchmarks import maps
from mola_lo_py import Config, LidarOdometry
from mola_lo_py.errors import InputError
from mola_lo_py.files.kitti import open_kitti
from mola_lo_py.geometry import lie
from mola_lo_py.mapping import Localizer, PoseGuess, WholeMap, prior_map
from mola_lo_py.mapping.anchors import Anchors
from mola_lo_py.mapping.occupancy import are_touching, occupancy_of
from mola_lo_py.mapping.voxels import Voxels
from mola_lo_py.simulation import Scenario, Simulation
from mola_lo_py.threads import Threads

CONFIG = Config().update({"threads": 1})
FIRST = Scenario("warehouse", lidar="spin32", columns=400, lidar_rate_hz=5, speed=3, duration_s=6, imu_rate_hz=50)
SECOND = replace(FIRST, lidar="spin16", columns=500, lidar_rate_hz=10, speed=1.5, duration_s=2.5)
SECOND = replace(SECOND, visit=1, return_from_m=14, moved_share=0.1)
ROOM = Scenario("room", "robot", "spin32", columns=200, lidar_rate_hz=5, speed=1.5, duration_s=4, imu_rate_hz=50)
OFF = (1.2, -1.6, 20)


@cache
def recorded(scenario):
    simulation = Simulation(scenario)
    return simulation, list(simulation.measurements())


def driven(scenario, config=CONFIG):
    simulation, measurements = recorded(scenario)
    return maps.drive(measurements, LidarOdometry(config, simulation.T_base_lidar, simulation.T_base_imu))


@cache
def world_map(scenario):
    """In the world's frame."""
    surveyed = maps.survey(driven(scenario), CONFIG)
    return lie.transform_points(lie.inverse(surveyed.T_map_world(recorded(scenario)[0])), surveyed.points)


def start_of(scenario):
    simulation = recorded(scenario)[0]
    return simulation.T_world_base(simulation.start_ns + 10**8)


def errors_m(fixes, scenario=SECOND, T_map_world=None):
    truth = recorded(scenario)[0].T_world_base([fix.stamp_ns for fix in fixes])
    return maps.errors_m(fixes, truth if T_map_world is None else T_map_world @ truth)


def test_a_voxel_keeps_the_mean_of_its_points_while_the_table_grows():
    points = np.random.default_rng(0).uniform(-25, 25, (150_000, 3))
    voxels = Voxels(1.0)
    for part in np.array_split(points, 5):
        voxels.add(part, part[:, 0].astype(np.float32))
    _, cells = np.unique((np.floor(points) + 25) @ (1, 50, 2500), return_inverse=True)
    expected = np.column_stack([np.bincount(cells, column) / np.bincount(cells) for column in points.T])
    means = voxels.views()[1]
    assert len(means) == len(expected) > 2**16 and cKDTree(means[:, :3]).query(expected)[0].max() < 1e-4
    np.testing.assert_allclose(means[:, 3], means[:, 0], atol=1e-4)


def test_occupancy_agrees_with_a_set_of_eighths():
    points, queries = np.random.default_rng(0).uniform(-2, 2, (2, 9000, 3))
    occupied = set(map(tuple, np.floor(points * 8)))
    expected = [tuple(query) in occupied for query in np.floor(queries * 8)]
    assert are_touching(*occupancy_of(points, 0.5), queries, 0.0).tolist() == expected


def test_walls_are_thinner_than_one_and_a_half_times_the_noise():
    walls = maps.hall_walls(world_map(FIRST), recorded(FIRST)[0], (0.5, 6.0))
    thicknesses = [maps.wall_thickness_m(wall) for wall in walls if len(wall) > 500]
    assert thicknesses and max(thicknesses) < 1.5 * FIRST.range_noise_m


def test_planar_poses_do_not_flatten_the_map():
    swinging = replace(ROOM, motion="handheld", duration_s=2)
    flat = Config().update({"threads": 1, "planar": True})
    assert np.array_equal(*(maps.survey(driven(swinging, config), config).points for config in (CONFIG, flat)))


def test_a_parked_map_stops_growing_and_a_reset_hands_it_over():
    scan, earlier = recorded(ROOM)[0].scan(0), []
    odometry, whole_map, rng = LidarOdometry(CONFIG), WholeMap(CONFIG, earlier.append), np.random.default_rng(0)
    sizes = []
    for index in range(115):
        dusty = np.vstack([scan.points[::3], rng.uniform(-1, 1, (5, 3))])
        odometry.add_scan(index * 10**8, dusty, intensities=np.full(len(dusty), 7.0))
        whole_map.add(odometry)
        sizes.append(len(whole_map))
        if index == 5:
            snapshot = whole_map.snapshot()
    assert sizes[5] == len(snapshot) < sizes[105] == sizes[-1]
    assert np.all(snapshot.cloud()[1] == 7.0)
    odometry.reset()
    odometry.add_scan(0, scan.points)
    whole_map.add(odometry)
    assert [len(each) for each in earlier] == [sizes[-1]] and len(whole_map.snapshot().cloud()[0]) == 0


def test_a_levelled_map_follows_its_trajectory_without_seams():
    """The odometry's frame curls by 4 degrees a kilometre, and levelling takes that out."""
    anchors, along = Anchors(), np.arange(0.0, 1000.0, 0.5)
    curled = lie.exp_along(np.array((1.0, 0, 0, 0, math.radians(0.004), 0)), along)
    for metres, T_local_base in zip(along, curled, strict=True):
        anchors.note(T_local_base[:3, 3], lie.exp(np.array((metres, 0, 0, 0, 0, 0))) @ lie.inverse(T_local_base))
    heights = anchors.carried(curled[:, :3, 3])[:, 2]
    assert abs(curled[-1, 2, 3]) > 30 and np.abs(heights[200:-200]).max() < 0.15
    assert np.abs(np.diff(heights)).max() < 0.005


@pytest.mark.parametrize("method", ["ndt_blend", "gicp", "vgicp"])
def test_another_route_and_lidar_lock_on_from_two_metres_and_twenty_degrees(method):
    config = Config().update({"threads": 1, "registration.method": method})
    (outcome,) = maps.localize(driven(SECOND, config), [maps.guessing(world_map(FIRST), config, start_of(SECOND), OFF)])
    errors = errors_m(outcome.locked)
    assert outcome.lock_s <= 2 and outcome.locked == outcome.fixes[-len(errors) :] and len(errors) > 15
    assert math.sqrt(np.mean(errors**2)) < 0.03
    sigmas = np.sqrt([fix.covariance[:3, :3].trace() for fix in outcome.locked])
    assert np.all(errors < 3 * sigmas) and sigmas.max() < 0.1


def test_maps_that_are_tilted_far_out_sparse_or_clicked_on():
    points, T_start = world_map(FIRST), start_of(SECOND)
    frames = [np.eye(4) for _ in range(4)]
    frames[0][:3, :3] = Rotation.from_euler("xy", (15, -18), degrees=True).as_matrix()
    frames[1][:3, :3] = Rotation.from_euler("x", 90, degrees=True).as_matrix()
    frames[2][:3, 3] = 5e5, 5.4e6, 312
    sparse = points[np.unique(np.floor(points / 0.4) @ (1, 1e3, 1e6), return_index=True)[1]]
    localizers = [Localizer(lie.transform_points(T, points), CONFIG) for T in frames[:3]] + [Localizer(sparse, CONFIG)]
    for index, (localizer, T) in enumerate(zip(localizers, frames, strict=True)):
        x, y, z = (T @ T_start)[:3, 3] + 1.0
        roll, pitch, yaw = Rotation.from_matrix((T @ T_start)[:3, :3]).as_euler("xyz", degrees=True)
        localizer.set_pose(PoseGuess(x, y, None if index == 2 else z, yaw + 10, (roll, pitch) if index == 1 else None))
    for outcome, T in zip(maps.localize(driven(SECOND), localizers), frames, strict=True):
        assert len(outcome.locked) > 10 and errors_m(outcome.locked, T_map_world=T).max() < 0.05


def test_a_far_off_pose_or_a_wrong_map_is_not_localised():
    """The racks repeat, and so do the room's corners."""
    short, back = replace(SECOND, duration_s=1.5), replace(ROOM, visit=1, duration_s=2)
    localizers = [maps.guessing(world_map(FIRST), CONFIG, start_of(short), each) for each in ((0, 0, 180), (8.4, 0, 0))]
    localizers.append(
        maps.guessing(world_map(replace(FIRST, seed=1, duration_s=2)), CONFIG, start_of(short), (0, 0, 0))
    )
    outcomes = maps.localize(driven(short), localizers)
    mirrored = np.diag((-1.0, -1, 1, 1)) @ start_of(back)
    outcomes += maps.localize(driven(back), [maps.guessing(world_map(ROOM), CONFIG, mirrored, (0, 0, 0))])
    for outcome in outcomes:
        assert {fix.state for fix in outcome.fixes} == {"searching"} and "not finished" not in outcome.fixes[-1].reason
        assert min(fix.covariance[0, 0] for fix in outcome.fixes) > 1
    assert "better elsewhere" in outcomes[-1].fixes[-1].reason


def test_it_goes_on_by_odometry_through_a_gap_in_the_map_and_locks_on_again(caplog):
    street = Scenario("street", lidar="spin16", columns=300, lidar_rate_hz=5, max_range_m=25, speed=15, duration_s=10)
    street = replace(street, imu_rate_hz=50)
    simulation, points = recorded(street)[0], world_map(street)
    middle = simulation.T_world_base(simulation.start_ns + 45 * 10**8)[:3, 3]
    points = points[np.linalg.norm(points - middle, axis=1) > 35]
    (outcome,) = maps.localize(driven(street), [maps.guessing(points, CONFIG, start_of(street), (0, 0, 0))])
    states = [fix.state for fix in outcome.fixes]
    assert [state for state, after in zip(states, [*states[1:], ""], strict=True) if state != after] == [
        *("searching", "localized", "odometry", "localized")
    ]
    blind = [fix for fix in outcome.fixes if fix.state == "odometry"]
    assert blind[-1].covariance[0, 0] > 2 * blind[0].covariance[0, 0] and "Going on by odometry" in caplog.text
    assert errors_m(blind + outcome.locked, street).max() < 0.2


def test_map_to_odom_leads_to_the_pose_in_the_plane_and_across_a_reset():
    flat = Config().update({"threads": 1, "planar": True, "use_imu": False})
    localizer, states = maps.guessing(world_map(FIRST), flat, start_of(SECOND), OFF), []
    for index, (odometry, estimate, _) in enumerate(driven(SECOND, flat)):
        fix = localizer.update(odometry, estimate)
        states.append(fix.state)
        np.testing.assert_allclose(fix.T_map_odom @ estimate.pose, fix.pose, atol=1e-9)
        np.testing.assert_allclose(fix.T_map_odom[2], (0, 0, 1, 0), atol=1e-9)
        if index == 10:
            odometry.reset()
    assert (states[10], states[11], states[-1]) == ("localized", "searching", "localized")
    assert math.dist(fix.pose[:2, 3], recorded(SECOND)[0].T_world_base(fix.stamp_ns)[:2, 3]) < 0.03


def test_a_repeated_scan_changes_neither_the_fix_nor_the_map():
    scan, odometry, whole_map = recorded(ROOM)[0].scan(0), LidarOdometry(CONFIG), WholeMap(CONFIG)
    localizer, seen = Localizer(scan.points, CONFIG), []
    localizer.set_pose(PoseGuess(0.5, 0, 0, 10))
    for index in (*range(10), 9):
        fix = localizer.update(odometry, odometry.add_scan(index * 10**8, scan.points))
        whole_map.add(odometry, fix)
        seen.append((fix.state, fix.pose.round(9).tolist(), len(whole_map)))
    assert seen[-1] == seen[-2] and fix.is_localized


def test_cells_that_were_left_behind_make_room(monkeypatch):
    monkeypatch.setattr(prior_map, "_CAPACITY", 30_000)
    monkeypatch.setattr(prior_map, "_POINTS_AT_ONCE", 2000)
    road = np.random.default_rng(0).uniform((0, -4, 0.2), (1200, 4, 0.21), (400_000, 3))
    prior = prior_map.PriorMap(road, CONFIG.registration, Threads())
    for x in [*range(0, 1200, 6), *range(1200, 600, -6)]:
        prior.approach(np.array((x, 0.0, 0.0)), all_at_once=True)
    centroids = prior._cells.centroids(0)
    assert np.count_nonzero(np.abs(centroids[:, 0] - 606) < 50) == 200 * 16


def test_kitti_odd_scans_in_the_even_ones_map(kitti_dir):
    outcome, mapping = maps.kitti_halves(list(open_kitti(kitti_dir / "kitti-odom-01", "auto").scans()), CONFIG)
    errors = maps.errors_m(outcome.locked, mapping.at(np.array([fix.stamp_ns for fix in outcome.locked])))
    # Of 43. The search takes four, and over the last five the odometry is 0.3 m a step off at half its rate.
    assert len(errors) >= 32 and math.sqrt(np.mean(errors**2)) < 0.1


@pytest.mark.parametrize(
    "text", ["-1,2.5,0,-90", " -1, 2.5, 0, -90 ", "[-1, 2.5, 0, -9e1]", "\N{MINUS SIGN}1 2.5 0 -90"]
)
def test_a_pose_as_people_type_it(text):
    assert PoseGuess.parse(text) == PoseGuess(-1, 2.5, 0, -90)


@pytest.mark.parametrize("text", ["1,2,3", "1,5 2,5 0 90", "1,2,,4", "1,2,nan,4", "1,2,3,90deg", "0,0,0,0,0,0,1"])
def test_a_bad_pose_is_refused(text):
    with pytest.raises(InputError, match="pose"):
        PoseGuess.parse(text)


@settings(max_examples=30, derandomize=True, deadline=None)
@given(st.floats(-179, 179), st.floats(-89, 89), st.floats(-179, 179))
def test_a_guess_has_the_angles_of_ros(roll, pitch, yaw):
    expected = Rotation.from_euler("xyz", (roll, pitch, yaw), degrees=True).as_matrix()
    np.testing.assert_allclose(PoseGuess(0, 0, 0, yaw, (roll, pitch)).rotation(np.zeros(3)), expected, atol=1e-9)
    np.testing.assert_allclose(PoseGuess(0, 0, 0, yaw).rotation(up_base=expected[2]), expected, atol=1e-9)
