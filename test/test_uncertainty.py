"""The shipped model in the odometry and in `register`, on a sensor and worlds that it was not trained on."""

from dataclasses import replace

import numpy as np
import pytest
from trials import small, step_errors, with_scans

from mola_lo_py import Config, InputError, LearnedCovariance, LidarOdometry, register
from mola_lo_py.files.calibration import Errors, calibration
from mola_lo_py.files.estimates import Estimates
from mola_lo_py.geometry import lie
from mola_lo_py.uncertainty.choice import SHIPPED
from mola_lo_py.uncertainty.features import FEATURES

ANALYTIC = {"uncertainty.model": "analytic"}


def unseen(world):
    return small(world, lidar="spin32", seed=200, duration_s=10, range_noise_m=0.015)


def calibrated(trial, settings):
    estimates = Estimates.of(trial.drive(settings).estimates)
    return calibration(estimates, *trial.truth(estimates.stamp_ns))


def test_the_shipped_model_is_small_and_says_what_it_learnt_from():
    model = LearnedCovariance()
    model.load(SHIPPED)
    assert SHIPPED.stat().st_size < 1e6 and model.num_members > 1
    assert "simulated worlds and 0 recordings" in model.note


@pytest.mark.parametrize("has_imu", [False, True])
@pytest.mark.parametrize(("world", "method"), [("street", "ndt_blend"), ("warehouse", "gicp"), ("street", "vgicp")])
def test_steps_and_twists_are_calibrated_and_likelier_than_by_the_analytic_covariance(world, method, has_imu):
    """One short run each, so the bounds are wider than those that many runs together meet."""
    trial, settings = unseen(world) if has_imu else unseen(world).without_imu(), {"registration.method": method}
    learned, analytic = calibrated(trial, settings), calibrated(trial, settings | ANALYTIC)
    for ours, plain in ((learned.steps, analytic.steps), (learned.twists, analytic.twists)):
        assert ours.log_likelihood() > plain.log_likelihood()
        for part in map(ours.part, ("translation", "rotation")):
            assert 0.5 < part.nne() < 1.7 and part.coverage() > 0.8
    assert np.mean(learned.failure_probability < 0.05) > 0.97


def test_the_model_never_moves_a_pose_that_it_trusts():
    assert np.array_equal(small().drive().poses, small().drive(ANALYTIC).poses)


def test_features_do_not_depend_on_the_heading():
    trial = small(duration_s=2).without_imu()
    turned = lie.exp(np.array([0, 0, 0, 0, 0, 1.0])) @ trial.simulation.T_base_lidar
    values = []
    for T_base_lidar in (trial.simulation.T_base_lidar, turned):
        odometry = LidarOdometry(T_base_lidar=T_base_lidar)
        for scan in trial.scans:
            odometry.add_scan(scan.stamp_ns, scan.points, scan.time_offsets)
        values.append(odometry.last_step().rating.evaluations[0].values)
    np.testing.assert_array_equal(*values)


def test_an_evaluation_holds_its_covariances_factor_and_spectrum():
    evaluation = small().drive().odometry.last_step().rating.evaluations[0]
    factor, covariance = np.linalg.cholesky(evaluation.covariance), evaluation.covariance
    assert evaluation.features.version == 1001 and np.isfinite(evaluation.values).all()
    assert len(set(FEATURES.names)) == len(evaluation.values)
    assert evaluation.cholesky == pytest.approx(factor)
    assert evaluation["log_factor_ry"] == pytest.approx(np.log(factor[4, 4]), abs=1e-3)
    assert evaluation["factor_share_y"] == pytest.approx(np.sum(factor[:3, 1] ** 2) / covariance[:3, :3].trace())
    sigmas = [evaluation[f"log_angular_sigma_{rank}"] for rank in (3, 2, 1)]
    assert sigmas == pytest.approx(np.log(np.linalg.eigvalsh(covariance[3:, 3:])) / 2, abs=1e-3)


@pytest.mark.parametrize("has_imu", [False, True])
def test_in_a_corridor_the_doubt_lies_along_it(has_imu):
    trial = small("corridor", rest_s=1, lidar_rpy_deg=(0, 0, 50))
    last = (trial if has_imu else trial.without_imu()).drive().estimates[-1]
    assert last.status == "degenerate"
    for covariance in (last.covariance, last.twist_covariance):
        least, across, along = np.sqrt(np.linalg.eigvalsh(covariance[:3, :3]))
        assert along > 5 * across >= least > 0
    assert abs(np.linalg.eigh(last.twist_covariance[:3, :3])[1][0, -1]) > 0.9


def test_a_lost_track_is_admitted_and_its_scans_stay_out_of_the_map():
    trial, maps = small("warehouse", "handheld", lidar="mid360", turn_rate_deg_s=450).without_imu(), []
    drive = trial.drive(observer=lambda each: maps.append((each.local_map(), each.registered_scan())))
    wrong = np.flatnonzero(step_errors(drive)[1] > 5) + 1
    assert len(wrong) > 10 and np.mean([drive.statuses[index] != "ok" for index in wrong]) > 0.8
    kept_out = [i for i in wrong if drive.statuses[i] == "lost" and np.array_equal(maps[i][0], maps[i - 1][0])]
    assert len(kept_out) > 5 and all(maps[index][1] is None for index in kept_out)


def test_a_scan_of_another_place_gets_a_high_failure_probability():
    other = small("street", seed=5).scans[30]
    swapped = with_scans(small(), lambda scan, i: replace(other, stamp_ns=scan.stamp_ns) if i == 30 else scan)
    estimates = swapped.without_imu().drive().estimates
    assert estimates[30].failure_probability > 10 * max(each.failure_probability for each in estimates[10:30])


def test_registers_covariance_describes_its_errors():
    errors = []
    for seed, world in enumerate(("street", "warehouse", "open", "room")):
        trial = small(world, lidar="spin32", seed=200 + seed, duration_s=1, instant_sweep=True)
        poses = trial.truth([scan.stamp_ns for scan in trial.scans])[0] @ trial.simulation.T_base_lidar
        for index, method in enumerate(["gicp", "vgicp", "ndt_blend"] * 2):
            T_true = np.linalg.inv(poses[index]) @ poses[index + 2]
            result = register(trial.scans[index + 2].points, trial.scans[index].points, method, T_true)
            errors.append((lie.log(np.linalg.inv(T_true) @ result.T_target_source), result.covariance))
    for part in map(Errors(*map(np.array, zip(*errors, strict=True))).part, ("translation", "rotation")):
        assert 0.4 < part.nne() < 1.8


@pytest.mark.parametrize(("content", "cause"), [(None, "No such file"), (b"MP2PLCOV\x02", "model.bin")])
def test_a_model_that_does_not_load_stops_the_start(tmp_path, content, cause):
    path = tmp_path / "model.bin"
    if content:
        path.write_bytes(content)
    with pytest.raises(InputError, match=cause):
        LidarOdometry(Config().update({"uncertainty.model": str(path)}))
