"""`LidarOdometry` with a lidar alone, against the simulator's truth and real drives."""

from dataclasses import replace
from itertools import islice

import numpy as np
import pytest
from scipy.optimize import least_squares
from scipy.spatial.transform import Rotation
from trials import emptied, end_error_m, small, step_errors, with_scans

from mola_lo_py import Config, InputError, LidarOdometry
from mola_lo_py.estimation.motion import ConstantTwist
from mola_lo_py.estimation.state import first_state
from mola_lo_py.estimation.sweep import Sampler, raw_scan
from mola_lo_py.files.kitti import open_kitti
from mola_lo_py.files.metrics import ate

METHODS = ["ndt_blend", "gicp", "vgicp"]


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("name", "limit_m"), [("kitti-odom-01", 0.45), ("kitti-raw-0009", 0.11)])
def test_real_drives(kitti_dir, name, limit_m, method):
    drive, odometry = open_kitti(kitti_dir / name), LidarOdometry(Config().update({"registration.method": method}))
    estimates = [odometry.add_scan(scan.stamp_ns, scan.points) for scan in drive.scans()]
    truth = drive.truth().at(np.array([estimate.stamp_ns for estimate in estimates]))
    assert ate(np.array([each.pose for each in estimates]), truth) < limit_m * (1 if method == METHODS[0] else 2)
    assert {estimate.status for estimate in estimates} == {"ok"}


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(("world", "limit_percent"), [("street", 0.3), ("warehouse", 1.0)])
def test_each_method_follows_the_truth(world, limit_percent, method):
    assert small(world).without_imu().drive({"registration.method": method}).drift_percent() < limit_percent


def test_cells_follow_the_scene_from_a_small_room_to_a_motorway():
    room = small("room", "robot", room_size_m=5, lidar="spin32", duration_s=3).without_imu().drive()
    motorway = small("motorway", speed=35, lidar="spin32", duration_s=3).without_imu().drive()
    assert 2 * room.odometry.diagnostics()["cell_size_m"] <= motorway.odometry.diagnostics()["cell_size_m"]
    assert end_error_m(room) < 0.02
    assert end_error_m(motorway) < 0.005 * 105
    assert step_errors(motorway)[0].max() < 0.1, "it is at speed from the first step"


def test_twist_is_in_the_axes_of_the_base():
    trial = small(lidar_rpy_deg=(180, 10, 70), duration_s=2).without_imu()
    last = trial.drive().estimates[-1]
    assert last.twist == pytest.approx(trial.simulation.twist(last.stamp_ns), abs=0.15)
    assert last.twist[0] > 8


def test_the_pose_is_stamped_at_the_end_of_the_sweep_however_times_are_counted():
    trial = small(duration_s=2).without_imu()

    def from_end(scan, _):
        offsets = scan.time_offsets - scan.end_offset_ns * 1e-9
        return replace(scan, stamp_ns=scan.end_ns, time_offsets=offsets, end_offset_ns=0)

    usual, other = trial.drive(), with_scans(trial, from_end).drive()
    assert [each.stamp_ns for each in other.estimates] == [scan.end_ns for scan in trial.scans]
    assert other.poses == pytest.approx(usual.poses, abs=1e-3)


@pytest.mark.parametrize("threads", [1, 2])
def test_two_runs_are_identical(threads):
    first, second = (small(duration_s=2).drive({"threads": threads}) for _ in range(2))
    assert np.array_equal(first.poses, second.poses)
    assert np.array_equal(first.estimates[-1].covariance, second.estimates[-1].covariance)


@pytest.mark.parametrize("has_imu", [False, True])
def test_parked_it_stays_still_leaves_the_map_alone_and_then_pulls_away(has_imu):
    trial, sizes = small(rest_s=8, duration_s=12, traffic=0, columns=512), []
    drive = (trial if has_imu else trial.without_imu()).drive(observer=lambda each: sizes.append(len(each.local_map())))
    parked = np.linalg.inv(drive.poses[30]) @ drive.poses[30:80]
    assert np.linalg.norm(parked[:, :3, 3], axis=1).max() < 0.01
    assert np.degrees(Rotation.from_matrix(parked[:, :3, :3]).magnitude()).max() < 0.05
    assert np.abs(drive.estimates[79].twist[:3]).max() < 0.05
    assert sizes[40] == sizes[79]
    assert end_error_m(drive) < 0.05


@pytest.mark.parametrize("nothing", [np.empty((0, 3)), np.full((500, 3), np.nan), np.zeros((500, 3))])
def test_a_scan_with_nothing_in_it_is_coasted_over(nothing):
    def blank(scan, index):
        return replace(scan, stamp_ns=scan.end_ns, points=nothing, time_offsets=None, end_offset_ns=0)

    drive = with_scans(small().without_imu(), lambda scan, i: blank(scan, i) if i == 20 else scan).drive()
    assert drive.statuses[19:22] == ["ok", "coasting", "ok"]
    assert drive.estimates[20].covariance.trace() > 4 * drive.estimates[19].covariance.trace()
    assert end_error_m(drive) < 0.15


def test_it_waits_for_the_first_usable_scan():
    drive = with_scans(small().without_imu(), lambda scan, i: emptied(scan) if i < 5 else scan).drive()
    assert drive.statuses[4:6] == ["coasting", "ok"]
    assert end_error_m(drive, first=5) < 0.15


def test_the_local_map_is_bounded_and_in_odom():
    trial, sizes = small("motorway", speed=35, duration_s=16, columns=512, traffic=0), []
    drive = trial.drive(observer=lambda each: sizes.append(len(each.local_map())))
    assert max(sizes[110:]) < 1.5 * max(sizes[:110])
    assert np.linalg.norm(drive.odometry.local_map() - drive.poses[-1, :3, 3], axis=1).max() < 350


def test_reset_and_a_jump_back_in_time_start_a_new_odom():
    trial = small(duration_s=2).without_imu()
    drive, first = trial.drive(), trial.scans[0]
    assert drive.odometry.add_scan(first.stamp_ns, first.points, first.time_offsets).pose == pytest.approx(np.eye(4))
    drive.odometry.reset()
    assert len(drive.odometry.local_map()) == 0 and drive.odometry.predicted() is None


def test_planar_mode_reports_the_shadow_on_the_floor():
    trial = small("warehouse", "legged", duration_s=4)
    free, flat = trial.drive().estimates[-1], trial.drive({"planar": True}).estimates[-1]
    assert np.array_equal(flat.pose[2], [0, 0, 1, 0]) and not flat.twist[2:5].any()
    assert flat.pose[:2, 3] == pytest.approx(free.pose[:2, 3])
    assert flat.pose[:2, 0] == pytest.approx(free.pose[:2, 0] / np.linalg.norm(free.pose[:2, 0]))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ((0, np.zeros((3, 100))), r"shape \(N, 3\)"),
        ((0, "cloud"), "real numbers"),
        ((0.5, np.ones((100, 3))), "whole nanoseconds"),
        ((0, np.ones((100, 3)), np.zeros(99)), "one value per point"),
        ((0, np.ones((100, 3)), np.linspace(0, 1e8, 100)), "must be seconds"),
    ],
)
def test_wrong_arguments_are_named(arguments, cause):
    with pytest.raises(InputError, match=cause):
        LidarOdometry().add_scan(*arguments)


@pytest.mark.parametrize("index", range(3))
def test_deskewing_agrees_with_real_reference_clouds(data_dir, index):
    raw, reference = (np.fromfile(data_dir / f"deskew/{name}_{index:02}.bin", "<f4") for name in ("raw", "deskewed"))
    raw, reference = raw.reshape(-1, 3) * (-1, -1, 1), reference.reshape(-1, 3)
    scan, sampler = (
        raw_scan(0, raw, np.fromfile(data_dir / f"deskew/times_{index:02}.bin", "<f4"), None),
        Sampler(Config()),
    )
    sweep = sampler.resampled(scan, 1e-3)

    def misses(unknowns):
        points = sweep.deskewed(ConstantTwist(), replace(first_state(0), twist=unknowns[:6])).points
        return (Rotation.from_rotvec(unknowns[6:9]).apply(points) + unknowns[9:] - reference[sweep.rows]).ravel()

    def rms(values):
        return np.sqrt(3 * np.mean(values**2))

    assert len(sweep.rows) > 0.95 * len(raw)
    assert rms(least_squares(misses, np.zeros(12), diff_step=None).fun) < 0.1 < 0.5 < rms(misses(np.zeros(12)))


@pytest.mark.parametrize("every", [2, 3])
def test_a_fast_start_in_a_real_bend_is_found(kitti_dir, every):
    """Leaving out scans makes it two or three times as fast."""
    drive, odometry = open_kitti(kitti_dir / "kitti-odom-01"), LidarOdometry()
    first, second = (
        odometry.add_scan(scan.stamp_ns, scan.points) for scan in islice(drive.scans(), 0, every + 1, every)
    )
    T_first, T_second = drive.truth().at(np.array([first.stamp_ns, second.stamp_ns]))
    assert second.pose[:3, 3] == pytest.approx((np.linalg.inv(T_first) @ T_second)[:3, 3], abs=0.2)
