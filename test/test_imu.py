"""The odometry with an IMU: tracking, the vertical, degeneracy, and an IMU that is wrong."""

import logging
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation
from trials import end_error_m, small, step_errors, with_imu

from benchmarks import mechanisms
from mola_lo_py import LidarOdometry
from mola_lo_py.files.kitti import open_kitti
from mola_lo_py.files.metrics import ate, height_errors
from mola_lo_py.sensors.measurements import Attitude


def swinging():
    return small("warehouse", "handheld", lidar="spin32", columns=512, duration_s=6)


def warnings_in(caplog):
    return [record.getMessage() for record in caplog.records if record.levelno >= logging.WARNING]


@pytest.mark.parametrize("method", ["ndt_blend", "gicp", "vgicp"])
def test_a_violent_swing_just_after_the_start_is_tracked(method):
    trial = small("warehouse", "handheld", lidar="mid360", turn_rate_deg_s=450)
    drive = trial.drive({"registration.method": method})
    assert end_error_m(drive) < 0.03
    assert step_errors(drive)[1].max() < 0.5


def test_a_real_drive_with_a_10_hz_imu(kitti_dir):
    drive = open_kitti(kitti_dir / "kitti-raw-0009")
    odometry, estimates = LidarOdometry(T_base_imu=drive.T_lidar_imu), []
    for sample in drive.imu_samples():
        odometry.add_imu(sample.stamp_ns, sample.acceleration, sample.angular_velocity)
    estimates = [odometry.add_scan(scan.stamp_ns, scan.points) for scan in drive.scans()]
    truth = drive.truth().at(np.array([estimate.stamp_ns for estimate in estimates]))
    assert ate(np.array([odometry.finalized(each).pose for each in estimates]), truth) < 0.11
    assert odometry.diagnostics()["imu"]["scans_predicted"] > 45


@pytest.mark.parametrize(
    ("choices", "limit_deg"),
    [
        ({"rest_s": 2}, 0.5),
        ({"start_speed": 0}, 1.5),
        ({"motion": "legged"}, 1.5),
        ({"rig_rpy_deg": (15, -25, 0)}, 1.5),
        ({"rig_rpy_deg": (180, 0, 0)}, 1.5),
        ({"imu_rate_hz": 10}, 1.5),
        ({"imu_rate_hz": 1000}, 1.5),
    ],
)
def test_odom_is_level_however_it_starts(choices, limit_deg):
    drive = small(duration_s=4, **choices).drive()
    assert drive.statuses[0] == "initializing" and drive.statuses[-1] == "ok"
    assert drive.tilts_deg().max() < limit_deg
    assert drive.poses[0, :3, 3] == pytest.approx(0, abs=1e-9)


def test_beams_that_read_low_do_not_tilt_odom_and_levelling_is_gradual():
    trial = small(duration_s=40, speed=15, elevation_error_deg=-0.25, columns=512)
    level, free = trial.drive(), trial.drive({"imu_gravity_correction.enabled": False})
    assert level.tilts_deg().max() < 1
    worst = np.abs(height_errors(level.poses, level.truth)).max()
    assert worst < 0.3 * np.abs(height_errors(free.poses, free.truth, level=False)).max()
    assert step_errors(level)[1][5:].max() < 0.05 + 0.03


def test_a_tunnel_is_coasted_along_its_axis_only():
    drive = small("tunnel", lidar="spin32", speed=20, duration_s=10).drive()
    assert drive.statuses.count("degenerate") > 40 and drive.statuses[-1] == "ok"
    assert drive.drift_percent() < 1
    inside = drive.estimates[55]
    along, across, up = np.sqrt((inside.pose[:3, :3].T @ inside.covariance[:3, :3] @ inside.pose[:3, :3]).diagonal())
    assert inside.status == "degenerate" and along > 5 * max(across, up)


def test_roll_holds_in_a_round_pipe_with_the_lidar_off_its_axis():
    assert small("pipe", "robot", rest_s=1, duration_s=8, columns=512).drive().tilts_deg().max() < 2


@pytest.mark.parametrize("experiment", mechanisms.EXPERIMENTS, ids=lambda each: each.__name__)
def test_each_mechanism_earns_its_place(experiment):
    with_it, without = experiment(seed=1)
    assert with_it < 0.75 * without


def test_the_prediction_reaches_the_newest_sample():
    trial = swinging()
    ahead = replace(trial, scans=trial.scans[:40], imu=trial.imu[: 40 * 20 + 16]).drive()
    predicted, last = ahead.odometry.predicted(), ahead.estimates[-1]
    assert predicted.stamp_ns == trial.imu[40 * 20 + 15].stamp_ns > last.stamp_ns
    true_step = np.linalg.inv(ahead.truth[-1]) @ trial.simulation.T_world_base(predicted.stamp_ns)
    assert np.linalg.inv(last.pose) @ predicted.pose == pytest.approx(true_step, abs=3e-3)
    assert predicted.twist == pytest.approx(trial.simulation.twist(predicted.stamp_ns), abs=0.03)
    assert predicted.covariance.trace() > last.covariance.trace()


@pytest.mark.parametrize(
    ("force_scale", "rate_scale", "units"),
    [
        (1 / 9.80665, 1, ("g", "rad/s")),
        (1, 180 / np.pi, ("m/s^2", "deg/s")),
        (1 / 9.80665, 180 / np.pi, ("g", "deg/s")),
    ],
)
def test_g_and_degrees_are_recognised(force_scale, rate_scale, units):
    def converted(sample, _):
        acceleration, rates = sample.acceleration * force_scale, sample.angular_velocity * rate_scale
        return replace(sample, acceleration=acceleration, angular_velocity=rates)

    trial = with_imu(swinging(), converted)
    for settings in ({}, dict(zip(("imu.acceleration_unit", "imu.angular_velocity_unit"), units, strict=True))):
        drive = trial.drive(settings)
        found = drive.odometry.diagnostics()["imu"]
        assert (found["acceleration_unit"], found["angular_velocity_unit"]) == units
        assert step_errors(drive)[1].max() < 0.1 and drive.tilts_deg()[-1] < 1.5


def test_an_imu_on_another_clock_is_left_out_and_its_offset_is_offered(caplog):
    trial = with_imu(small(), lambda sample, _: replace(sample, stamp_ns=sample.stamp_ns - 270_000_000 * 10**9))
    odometry = LidarOdometry(None, trial.simulation.T_base_lidar, trial.simulation.T_base_imu)
    for index, scan in enumerate(trial.scans[:10]):
        for sample in trial.imu[20 * index : 20 * index + 20]:
            odometry.add_imu(sample.stamp_ns, sample.acceleration, sample.angular_velocity)
        estimate = odometry.add_scan(scan.stamp_ns, scan.points, scan.time_offsets)
    (warning,) = warnings_in(caplog)
    assert estimate.status == "ok" and float(warning.split()[-1]) == pytest.approx(2.7e8, abs=0.02)
    assert trial.drive({"imu.time_offset": 2.7e8}).poses == pytest.approx(small().drive().poses, abs=0.02)


def test_an_imu_with_other_axes_is_left_out_and_taken_back_when_sound(caplog):
    def airy(sample, seconds):
        swap = -np.eye(3)[[1, 0, 2]] if seconds < 3 else np.eye(3)
        return replace(sample, acceleration=swap @ sample.acceleration, angular_velocity=swap @ sample.angular_velocity)

    refuted = []
    drive = with_imu(swinging(), airy).drive(
        observer=lambda each: refuted.append(each.diagnostics()["imu"]["disagrees_with_lidar"])
    )
    assert all(refuted[8:30]) and not refuted[-1]
    assert ["disagrees" in warning for warning in warnings_in(caplog)] == [True]
    assert end_error_m(drive, first=10) < 0.1


def test_a_stalled_imu_is_missed_once_and_costs_nothing_after(caplog):
    trial = small(duration_s=14)
    clean = trial.drive()
    stalled = with_imu(trial, lambda sample, seconds: None if 3 < seconds < 8 else sample).drive()
    assert len(warnings_in(caplog)) == 1 and set(stalled.statuses[30:]) == {"ok"}
    assert stalled.drift_percent(first=81) < 2 * clean.drift_percent(first=81)
    assert stalled.odometry.diagnostics()["imu"]["scans_predicted"] == pytest.approx(90, abs=3)


def test_an_imu_without_rates_still_levels():
    tilted = small("warehouse", rig_rpy_deg=(10, 20, 0), rest_s=1, duration_s=2)
    drive = with_imu(tilted, lambda sample, _: replace(sample, angular_velocity=None)).drive()
    assert drive.odometry.diagnostics()["gravity"]["capture"]["source"] == "accelerometer"
    assert drive.tilts_deg().max() < 0.6


def test_turned_off_odom_is_the_first_pose_and_the_imu_still_predicts():
    drive = swinging().drive({"imu_gravity_correction.enabled": False})
    assert drive.poses[0] == pytest.approx(np.eye(4), abs=1e-9) and drive.statuses[0] == "ok"
    assert step_errors(drive)[1][5:].max() < 0.1


@pytest.mark.parametrize(("attitude_until_s", "source"), [(0, "accelerometer"), (1, "odometry_attitude")])
def test_the_capture_and_the_prior_share_one_source(attitude_until_s, source):
    trial = small("warehouse", speed=0, duration_s=4, columns=512)
    stamps_ns = [each.stamp_ns for each in trial.imu[: 200 * attitude_until_s]]
    offset = Rotation.from_matrix(trial.simulation.T_world_base(trial.imu[0].stamp_ns)[:3, :3])
    quaternion = (Rotation.from_euler("x", 3, degrees=True) * offset).as_quat()
    settings = {"imu_gravity_correction.odometry_attitude": True, "imu_gravity_correction.map_gravity": False}
    drive = replace(trial, attitudes=[Attitude(stamp_ns, quaternion) for stamp_ns in stamps_ns]).drive(settings)
    capture = drive.odometry.diagnostics()["gravity"]["capture"]
    assert (capture["source"], capture["timed_out"]) == (source, source == "accelerometer")
    assert drive.tilts_deg()[-1] == pytest.approx(3 if attitude_until_s else 0, abs=0.5)


def test_a_start_in_a_bend_is_levelled_by_the_filter_not_by_the_accelerometer():
    trial = small("warehouse", seed=21, speed=2.5, lidar="spin64", columns=512, duration_s=3)
    drive = trial.drive()
    assert drive.odometry.diagnostics()["gravity"]["capture"]["source"] == "map_gravity"
    assert drive.tilts_deg().max() < 1
