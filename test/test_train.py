"""Training: its loss against SciPy, its examples against the published errors, and the command."""

import numpy as np
import pytest
from scipy.stats import multivariate_normal
from trials import small

from mola_lo_py import LearnedCovariance
from mola_lo_py.cli.main import main
from mola_lo_py.files.calibration import step_errors
from mola_lo_py.training.examples import Recorder, joined

needs_torch = "needs the extra train"


def test_an_example_is_the_published_step_error_in_whitened_space():
    trial, recorder = small(lidar_xyz=(0, 0, 0), rig_rpy_deg=(0, 0, 0), motion="drone").without_imu(), Recorder()
    drive = trial.drive({"uncertainty.model": "analytic"}, lambda each: recorder.add(each.last_step()))
    examples = joined(recorder.examples("ndt_blend", trial.simulation.T_base_lidar, trial.truth)[2::2])
    published = step_errors(drive.poses, np.array([each.covariance for each in drive.estimates]), drive.truth)[1:]
    covariances = np.eye(6) + examples.coupling @ examples.coupling.transpose(0, 2, 1)
    squares = np.sum(examples.error * np.linalg.solve(covariances, examples.error[..., None])[..., 0], axis=1)
    assert squares == pytest.approx(published.squared_mahalanobis(), rel=1e-3)


def test_the_loss_is_the_gaussians_negative_log_density():
    torch = pytest.importorskip("torch", reason=needs_torch)
    from mola_lo_py.training.fitting import _surprisal

    rng = np.random.default_rng(0)
    outputs, coupling, error = rng.normal(0, 0.3, (2, 22)), rng.normal(size=(6, 6)), rng.normal(size=6)
    factors = [np.diag(np.exp(each[:6])) for each in outputs]
    for factor, each in zip(factors, outputs, strict=True):
        factor[np.tril_indices(6, -1)] = each[6:21]
    covariance = factors[0] @ factors[0].T + coupling @ factors[1] @ factors[1].T @ coupling.T
    expected = -multivariate_normal(cov=covariance).logpdf(error) - 3 * np.log(2 * np.pi)
    assert float(_surprisal(*map(torch.from_numpy, (outputs, coupling, error)))) == pytest.approx(expected)


def test_a_model_from_a_simulated_world_and_a_recording_is_repeatable_and_fits_that_recording(tmp_path, capsys):
    pytest.importorskip("torch", reason=needs_torch)
    bag = tmp_path / "bag"
    assert main(["simulate", "--out", str(bag), "--lidar", "spin16", "--duration-s", "6"]) == 0
    own = ["--recording", str(bag), str(bag / "truth.tum"), "--steps", "150"]
    for name, worlds in (("mixed", 1), ("own", 0), ("again", 0)):
        assert main(["train", "--out", str(tmp_path / name), *own, "--worlds", str(worlds)]) == 0
    assert (tmp_path / "own").read_bytes() == (tmp_path / "again").read_bytes()
    model = LearnedCovariance()
    model.load(tmp_path / "mixed")
    assert "1 simulated worlds and 1 recordings" in model.note

    def log_likelihood(setting):
        drive = small(duration_s=6).drive({"uncertainty.model": setting})
        return step_errors(drive.poses, np.array([e.covariance for e in drive.estimates]), drive.truth).log_likelihood()

    assert log_likelihood(str(tmp_path / "own")) > log_likelihood("analytic") + 1


@pytest.mark.parametrize(
    ("options", "cause"), [(["--worlds", "0"], "nothing to train on"), (["--steps", "1"], "--steps must be")]
)
def test_mistakes_are_named_before_the_work_begins(tmp_path, capsys, options, cause):
    assert main(["train", "--out", str(tmp_path / "model.bin"), *options]) == 1
    assert cause in capsys.readouterr().err
