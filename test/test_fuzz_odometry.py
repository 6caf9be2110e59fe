"""Whatever numbers go in, finite estimates or a named error come out. CI repeats this with bounds checked."""

from dataclasses import replace

import numpy as np
import pytest
from trials import small

from mola_lo_py import Config, InputError, LidarOdometry, register

POISONS = np.array([np.nan, np.inf, -np.inf, 1e30, -1e30, 1e-30, 0.0, 9e3])
METHODS = ["ndt_blend", "gicp", "vgicp"]


def poisoned(values, rng):
    share = rng.choice([0.001, 0.3, 1.0])
    return np.where(rng.random(np.shape(values)) < share, rng.choice(POISONS, np.shape(values)), values)


def spoiled_points(points, rng):
    return [
        lambda: poisoned(points, rng),
        lambda: points[: rng.choice([0, 1, 29, 31, 200])],
        lambda: np.repeat(points[: rng.choice([1, 40])], 50, axis=0),
        lambda: points * rng.choice([1e-3, 0.1, 10, 1e20]),
        lambda: points * (1, 1, 0) + (0, 0, rng.choice([0, -1])),
        lambda: points * (1, 0, 0),
        lambda: rng.normal(0, 10, points.shape),
    ][rng.integers(7)]()


def spoiled_scan(scan, rng):
    points, kind = spoiled_points(scan.points, rng), rng.integers(4)
    times = [None, np.zeros(len(points)), np.linspace(-1.9, 0, len(points)), poisoned(np.zeros(len(points)), rng)][kind]
    return replace(scan, points=points, time_offsets=times, intensities=poisoned(np.ones(len(points)), rng))


def assert_sound(estimate):
    assert np.isfinite(estimate.pose).all() and np.isfinite(estimate.twist).all()
    assert estimate.pose[:3, :3] @ estimate.pose[:3, :3].T == pytest.approx(np.eye(3), abs=1e-6)
    for covariance in (estimate.covariance, estimate.twist_covariance):
        assert np.isfinite(covariance).all() and (covariance.diagonal() > 0).all()
    assert 0 <= estimate.failure_probability <= 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("seed", range(24))
def test_the_odometry_outlives_any_input(seed):
    rng, trial = np.random.default_rng(seed), small("warehouse", columns=256)
    settings = {"registration.method": METHODS[seed % 3], "registration.accumulation": "additive_weighted"}
    odometry, shift_ns, spoiled_share = LidarOdometry(Config().update(settings)), 0, rng.choice([0.1, 0.5, 0.9])
    for index, scan in enumerate(trial.scans):
        if rng.random() < 0.08:
            shift_ns += int(rng.choice([-3e12, -5e7, -99_999_999, 4e9, 1e11, 1e17]))
        for sample in trial.imu[20 * index + 1 : 20 * index + 21] if seed % 4 else []:
            force, rate = (
                poisoned(each, rng) if rng.random() < spoiled_share / 10 else each
                for each in (sample.acceleration, sample.angular_velocity)
            )
            odometry.add_imu(sample.stamp_ns + shift_ns, force, rate)
        scan = spoiled_scan(scan, rng) if rng.random() < spoiled_share else scan
        try:
            estimate = odometry.add_scan(scan.stamp_ns + shift_ns, scan.points, scan.time_offsets, scan.intensities)
        except InputError as error:
            assert "time_offsets" in str(error)
            continue
        assert_sound(estimate)
        assert_sound(odometry.predicted())
    assert np.isfinite(odometry.local_map()).all()


@pytest.mark.parametrize("seed", range(30))
def test_register_outlives_any_input(seed):
    rng, points = np.random.default_rng(seed), small("warehouse", columns=256).scans[0].points
    source, target = (spoiled_points(points, rng) if rng.random() < 0.7 else points for _ in range(2))
    try:
        result = register(source, target, METHODS[seed % 3])
    except InputError as error:
        assert "finite points" in str(error)
    else:
        assert np.isfinite(result.T_target_source).all() and np.isfinite(result.covariance).all()
