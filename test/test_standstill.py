"""A parked pose is held, and holding loses no motion."""

import numpy as np
import pytest
from trials import small

from mola_lo_py.estimation.standstill import Standstill
from mola_lo_py.geometry import lie


def shown(tangents):
    standstill, poses = Standstill(), []
    for index, tangent in enumerate(tangents):
        standstill.follow(index * 10**8, lie.exp(tangent))
        poses.append(lie.log(standstill.shown(lie.exp(tangent))))
    return np.array(poses)


@pytest.mark.parametrize("speed", [0.0005, 0.003, 0.01, 1.0])
@pytest.mark.parametrize(("axis", "band"), [(0, 0.012), (5, np.radians(0.2))])
def test_no_creep_is_too_slow_to_be_followed(speed, axis, band):
    truth = np.outer(np.arange(2000) * 0.1 * speed, np.eye(6)[axis]).clip(max=3)
    lag = np.abs(shown(truth) - truth).max(axis=1)
    assert lag.max() <= 1.001 * band
    assert speed < 0.01 or lag[40:60].max() < 1e-9


def test_jitter_is_hidden_two_seconds_after_a_stop():
    truth = np.outer(np.arange(100).clip(max=30) * 0.1, np.eye(6)[0])
    poses = shown(truth + np.random.default_rng(0).normal(size=truth.shape) * np.repeat((1e-3, 1e-4), 3))
    assert np.ptp(poses[32:48], axis=0).min() > 0 and np.ptp(poses[52:], axis=0).max() == 0


@pytest.mark.parametrize("has_imu", [False, True])
def test_parked_among_people_the_pose_stays_the_first(has_imu):
    trial = small("warehouse", speed=0)
    poses = (trial if has_imu else trial.without_imu()).drive().poses
    assert poses == pytest.approx(np.broadcast_to(poses[0], poses.shape), abs=1e-9)
