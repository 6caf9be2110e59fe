"""Whether covariances can be believed: errors against the truth, and how well their covariances describe them."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import chdtr

from mola_lo_py.files.estimates import Estimates, elapsed_s
from mola_lo_py.files.trajectories import Trajectory
from mola_lo_py.files.truth import motion_at
from mola_lo_py.geometry import Array, lie
from mola_lo_py.uncertainty import has_failed

PARTS = {"translation": slice(0, 3), "rotation": slice(3, 6)}
LOW_PROBABILITY = 0.05
_MOST_TRUTH_SIGMAS = 0.5  # An error of the truth this large adds 12 % to an NNE of 1.


@dataclass(frozen=True)
class Errors:
    """(N, D) errors, and the (N, D, D) covariances claimed for them."""

    errors: Array
    covariances: Array

    def __len__(self) -> int:
        return len(self.errors)

    def __getitem__(self, rows: Array | slice) -> "Errors":
        return Errors(self.errors[rows], self.covariances[rows])

    def part(self, name: str) -> "Errors":
        """The `translation` or the `rotation` of errors over x y z rx ry rz."""
        return Errors(self.errors[:, PARTS[name]], self.covariances[:, PARTS[name], PARTS[name]])

    def lengths(self) -> Array:
        return np.asarray(np.linalg.norm(self.errors, axis=1))

    def sigmas(self) -> Array:
        """(N,) the RMS length that each covariance claims."""
        return np.asarray(np.sqrt(np.trace(self.covariances, axis1=1, axis2=2)))

    def nne(self) -> float:
        """The normalised norm error: 1 is right, and more is overconfident."""
        return _rms(self.lengths() / self.sigmas())

    def squared_mahalanobis(self) -> Array:
        return np.asarray(np.sum(self.errors * np.linalg.solve(self.covariances, self.errors[..., None])[..., 0], 1))

    def coverage(self, level: float = 0.95) -> float:
        """The share of errors inside the ellipsoid that should hold the share `level`."""
        return float(self.reliability(np.array([level]))[0])

    def reliability(self, levels: Array) -> Array:
        """The coverage at each level."""
        quantiles = np.sort(chdtr(self.errors.shape[1], self.squared_mahalanobis()))
        return np.asarray(np.searchsorted(quantiles, levels, side="right") / len(self))

    def log_likelihood(self) -> float:
        """The mean Gaussian log-density of an error, in nats and SI units. More is better."""
        log_volumes = np.linalg.slogdet(2 * np.pi * self.covariances)[1]
        return float(-np.mean(self.squared_mahalanobis() + log_volumes) / 2)


def step_errors(poses: Array, covariances: Array, truth: Array) -> Errors:
    """For each of the N - 1 steps, Log(ΔT_true⁻¹ ΔT) and the sum of the covariances at its ends.

    `covariances` are in the axes of the poses' frame. Both are turned into the later body's, as the error is.
    """
    misses = np.linalg.inv(np.linalg.inv(truth[:-1]) @ truth[1:]) @ np.linalg.inv(poses[:-1]) @ poses[1:]
    turns = np.zeros((len(misses), 6, 6))
    turns[:, :3, :3] = turns[:, 3:, 3:] = poses[1:, :3, :3]
    summed = turns.transpose(0, 2, 1) @ (covariances[:-1] + covariances[1:]) @ turns
    return Errors(np.array([lie.log(miss) for miss in misses]).reshape(-1, 6), summed)


def auroc(scores: Array, positive: Array) -> float | None:
    """The chance that a positive outscores a negative, with ties as half. None unless there are both."""
    positives, negatives = scores[positive], np.sort(scores[~positive])
    if not (len(positives) and len(negatives)):
        return None
    beaten = np.searchsorted(negatives, positives, side="left") + np.searchsorted(negatives, positives, side="right")
    return float(beaten.mean() / (2 * len(negatives)))


@dataclass(frozen=True)
class Calibration:
    """One run against its truth."""

    steps: Errors
    """Between consecutive estimates that are both `ok` or `degenerate`."""
    step_seconds: Array
    """When each ends, since the first estimate."""
    twists: Errors
    """Of the estimates that are `ok` or `degenerate`."""
    failed: Array
    """For every step after `initializing`, whatever its status."""
    failure_probability: Array
    """At the end of each of those steps."""

    def summary(self) -> dict[str, Any]:
        """Ready for JSON."""
        probability = self.failure_probability
        failures = {
            "steps": len(self.failed),
            "failed": int(self.failed.sum()),
            "auroc": auroc(probability, self.failed),
            "share_below_0.05": float(np.mean(probability < LOW_PROBABILITY)) if len(probability) else None,
        }
        return {"steps": _summary(self.steps), "twists": _summary(self.twists), "failures": failures}


def calibration(estimates: Estimates, poses: Array, twists: Array, known: Array | None = None) -> Calibration:
    """Against the true `poses` and `twists` at the estimates' stamps. `known` says which rows have a truth."""
    known = np.ones(len(poses), dtype=bool) if known is None else known
    # Time stands still at a repeated scan, and goes back at a reset.
    forward = np.diff(estimates.stamp_ns) > 0
    tracked, started = (
        forward & rows[:-1] & rows[1:]
        for rows in (known & estimates.tracking, known & (estimates.status != "initializing"))
    )
    steps = step_errors(estimates.pose, estimates.covariance, poses)
    return Calibration(
        steps[tracked],
        elapsed_s(estimates.stamp_ns)[1:][tracked],
        Errors(estimates.twist - twists, estimates.twist_covariance)[known & estimates.tracking],
        has_failed(steps[started].errors),
        estimates.failure_probability[1:][started],
    )


def against_samples(estimates: Estimates, truth: Trajectory) -> tuple[Calibration, list[str]]:
    """Against a sampled truth. The list names what it is too coarse or noisy to judge: `steps`, `twists` or neither.

    That shows in how far the result moves when every second sample is left out.
    """
    known = truth.covers(estimates.stamp_ns)
    stamps_ns = np.where(known, estimates.stamp_ns, truth.stamps_ns[0])
    full, halved = (calibration(estimates, *motion_at(truth, stamps_ns, stride), known) for stride in (1, 2))
    interpolated = not np.isin(stamps_ns, truth.stamps_ns).all()
    doubts = []
    for name in ("steps", "twists") if interpolated else ("twists",):
        first, second = getattr(full, name), getattr(halved, name)
        moved = Errors(first.errors - second.errors, first.covariances)
        if len(moved) and max(moved.part(part).nne() for part in PARTS) > _MOST_TRUTH_SIGMAS:
            doubts.append(name)
    return full, doubts


def _summary(errors: Errors) -> dict[str, Any] | None:
    def figures(part: Errors) -> dict[str, float]:
        sizes = {"rms_error": _rms(part.lengths()), "rms_sigma": _rms(part.sigmas())}
        return {"nne": part.nne(), "coverage_95": part.coverage(), **sizes}

    if not len(errors):
        return None
    parts = {name: figures(errors.part(name)) for name in PARTS}
    return {"count": len(errors), "log_likelihood": errors.log_likelihood(), **parts}


def _rms(values: Array) -> float:
    return float(np.sqrt(np.mean(values**2)))
