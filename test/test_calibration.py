"""Calibration figures, on errors drawn from known distributions and on the simulator's exact truth."""

from dataclasses import replace

import numpy as np
import pytest
from made_runs import MOTION, STAMPS_NS, honest_estimates, sampled_truth
from scipy.linalg import expm
from scipy.spatial.transform import Rotation
from scipy.stats import mannwhitneyu, multivariate_normal

from mola_lo_py.files.calibration import PARTS, Errors, against_samples, auroc, calibration, step_errors
from mola_lo_py.files.trajectories import Trajectory, poses_from
from mola_lo_py.files.truth import motion_at

TRUTH = MOTION.T_world_base(STAMPS_NS), MOTION.twist(STAMPS_NS)


def test_figures_of_errors_drawn_from_their_covariances():
    rng = np.random.default_rng(0)
    factors = rng.normal(size=(4000, 6, 6)) * rng.lognormal(size=(4000, 1, 1))
    drawn = Errors((factors @ rng.normal(size=(4000, 6, 1)))[..., 0], factors @ factors.transpose(0, 2, 1))
    overconfident = replace(drawn, covariances=drawn.covariances / 4)
    levels = np.array([0.1, 0.5, 0.95])
    for part in PARTS:
        assert drawn.part(part).nne() == pytest.approx(1, abs=0.03)
        assert drawn.part(part).reliability(levels) == pytest.approx(levels, abs=0.02)
        assert overconfident.part(part).nne() == pytest.approx(2, abs=0.06)
        assert overconfident.part(part).coverage() == pytest.approx(0.418, abs=0.02)  # P(chi2(3) < 7.815 / 4)
    densities = [multivariate_normal(cov=drawn.covariances[i]).logpdf(drawn.errors[i]) for i in range(20)]
    assert drawn[:20].log_likelihood() == pytest.approx(np.mean(densities))


def test_auroc_counts_ties_as_half():
    rng = np.random.default_rng(1)
    positive = rng.random(200) < 0.2
    scores = np.round(rng.normal(size=200) + positive)
    pairs = positive.sum() * (~positive).sum()
    assert auroc(scores, positive) == pytest.approx(mannwhitneyu(scores[positive], scores[~positive])[0] / pairs)
    assert auroc(scores, np.zeros(200, bool)) is None


def test_a_step_error_and_its_covariance_are_in_the_body_axes():
    truth = poses_from([[5, 0, 0], [5, 2, 0]], Rotation.from_euler("z", [[60], [90]], degrees=True).as_matrix())
    miss = np.array([[0, -0.3, 0, 0.2], [0.3, 0, 0, 0], [0, 0, 0, 0], [0, 0, 0, 0]])
    poses = np.array([truth[0], truth[1] @ expm(miss)])
    poses = poses_from([[4e5, 5e6, 0]], Rotation.from_rotvec([0, 0, -0.3]).as_matrix()) @ poses
    steps = step_errors(poses, np.array([np.diag([1.0, 2, 3, 4, 5, 6]), 10 * np.eye(6)]), truth)
    np.testing.assert_allclose(steps.errors, [[0.2, 0, 0, 0, 0, 0.3]], atol=1e-8)
    np.testing.assert_allclose(steps.covariances, [np.diag([12, 11, 13, 15, 14, 16])], atol=1e-9)


def test_an_honest_run_is_calibrated():
    summary = calibration(honest_estimates(), *TRUTH).summary()
    for kind in ("steps", "twists"):
        for part in PARTS:
            assert 0.88 < summary[kind][part]["nne"] < 1.12
            assert 0.91 < summary[kind][part]["coverage_95"] < 0.99
    assert summary["failures"] == {"steps": len(STAMPS_NS) - 1, "failed": 0, "auroc": None, "share_below_0.05": 1.0}


def test_which_rows_count():
    estimates = honest_estimates()
    estimates.status[:5], estimates.status[20], estimates.status[30] = "initializing", "coasting", "degenerate"
    estimates.pose[20:, 0, 3] += 0.5
    estimates.failure_probability[20] = 0.9
    estimates.stamp_ns[40:] -= 10**10
    known = np.arange(len(STAMPS_NS)) != 50
    result = calibration(estimates, *TRUTH, known)
    steps = len(STAMPS_NS) - 1
    assert (len(result.steps), len(result.failed), len(result.twists)) == (steps - 10, steps - 8, steps + 1 - 7)
    assert result.steps.part("translation").nne() < 1.2
    assert (result.failed.sum(), result.summary()["failures"]["auroc"]) == (1, 1.0)
    estimates.status[:] = "initializing"
    assert calibration(estimates, *TRUTH).summary()["steps"] is None


def test_the_spline_finds_poses_and_twists_between_samples():
    truth = sampled_truth(200)
    # Samples a nanosecond apart, rounded as in a file, and a repeated one.
    stamps_ns = np.sort(np.concatenate([truth.stamps_ns, truth.stamps_ns[::7] + 1, truth.stamps_ns[50:51]]))
    poses, twists = motion_at(Trajectory(stamps_ns, MOTION.T_world_base(stamps_ns).round(9)), STAMPS_NS)
    np.testing.assert_allclose(poses, TRUTH[0], atol=1e-6)
    np.testing.assert_allclose(twists, TRUTH[1], atol=2e-4)


def test_a_truth_too_coarse_or_noisy_is_named():
    estimates, fine = honest_estimates(), sampled_truth(100)
    result, doubts = against_samples(estimates, fine)
    assert doubts == []
    assert result.twists.nne() == pytest.approx(calibration(estimates, *TRUTH).twists.nne(), rel=0.01)
    assert against_samples(estimates, sampled_truth(3))[1] == ["steps", "twists"]
    assert against_samples(estimates, Trajectory(STAMPS_NS, TRUTH[0]))[1] == ["twists"]
    fine.poses[:, :3, 3] += np.random.default_rng(2).normal(scale=2e-4, size=(len(fine.poses), 3))
    assert against_samples(estimates, fine)[1] == ["twists"]


@pytest.mark.parametrize("samples", [1, 2, 3, 5, 400])
def test_only_stamps_that_the_truth_covers_count(samples):
    truth = Trajectory(STAMPS_NS[:samples], TRUTH[0][:samples])
    assert len(against_samples(honest_estimates(), truth)[0].steps) == samples - 1
