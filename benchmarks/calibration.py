"""How honest the covariances are, on worlds, a sensor and noise levels that the shipped model was not trained on."""

import argparse
import logging
import math
from collections.abc import Iterable
from dataclasses import replace
from typing import get_args

import numpy as np

from benchmarks import recordings
from mola_lo_py import Config, LidarOdometry
from mola_lo_py.config import Method
from mola_lo_py.files.calibration import LOW_PROBABILITY, PARTS, Calibration, Errors, auroc, calibration, step_errors
from mola_lo_py.files.estimates import Estimates
from mola_lo_py.simulation import Scenario
from mola_lo_py.training import trials
from mola_lo_py.training.driving import Drive, Trial

SCENES = ("street", "motorway", "open", "tunnel", "warehouse", "room", "hallway")
_NOISES = (
    {"range_noise_m": 0.015, "beam_angle_error_deg": 0.015, "beam_range_error_m": 0.004},
    {"range_noise_m": 0.028, "beam_angle_error_deg": 0.035, "beam_range_error_m": 0.008},
)
_UNSEEN_TRIALS_SEED = 1


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.calibration", description=__doc__)
    parser.add_argument("--model", default="learned")
    parser.add_argument("--method", choices=get_args(Method), default=Config().registration.method)
    parser.add_argument("--scenes", nargs="*", choices=SCENES, default=SCENES)
    parser.add_argument("--seeds", nargs="+", type=int, default=range(100, 104))
    parser.add_argument("--mishaps", type=int, default=40, metavar="N", help="runs for the failure probability")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    settings = {"uncertainty.model": args.model, "registration.method": args.method}
    print(
        "NNE and 95 % coverage of translation and rotation; then log-likelihoods: learned, analytic, scaled, constant"
    )
    for scene in args.scenes:
        _scene(scene, args.seeds, settings)
    if args.mishaps:
        _failures(args.mishaps, settings)
    if recordings.data_folder():
        for name in ("kitti-01", "kitti-0009"):
            _odd_and_even_beams(name, settings)


def _scene(scene: str, seeds: Iterable[int], settings: dict[str, str]) -> None:
    duration_s = 18 if scene == "tunnel" else 12
    runs = [
        Trial.of(Scenario(scene, lidar="spin32", seed=seed, duration_s=duration_s, **_NOISES[seed % 2]))
        for seed in seeds
    ]
    for label, chosen in (("IMU", runs), ("no IMU", [run.without_imu() for run in runs])):
        learned, analytic = (
            [_calibration(run, run.drive(each)) for run in chosen]
            for each in (settings, settings | {"uncertainty.model": "analytic"})
        )
        for kind in ("steps", "twists"):
            ours, plain = (_joined(getattr(each, kind) for each in found) for found in (learned, analytic))
            figures = [f"{ours.part(part).nne():5.2f} {ours.part(part).coverage():4.0%}" for part in PARTS]
            likelihoods = [f"{each.log_likelihood():8.2f}" for each in (ours, plain, _scaled(plain), _constant(plain))]
            print(f"{scene:10} {label:7} {kind:7}", *figures, "|", *likelihoods, sep="  ", end="")
            low = np.mean(np.concatenate([each.failure_probability for each in learned]) < LOW_PROBABILITY)
            print(f"  | failure probability low on {low:.1%}" if kind == "steps" else "", flush=True)


def _failures(count: int, settings: dict[str, str]) -> None:
    """Runs as in training, mishaps and all, but in other worlds."""
    found = []
    for index in range(count):
        run = trials.trial(_UNSEEN_TRIALS_SEED, index)
        found += [_calibration(each, each.drive(settings)) for each in (run, run.without_imu())]
    failed = np.concatenate([each.failed for each in found])
    area = auroc(np.concatenate([each.failure_probability for each in found]), failed)
    print(f"\nAUROC {area:.3f}, over {len(failed)} steps of which {failed.sum()} failed")


def _odd_and_even_beams(name: str, settings: dict[str, str]) -> None:
    """Two sensors that move alike, so that their disagreement needs no truth."""
    halves = [LidarOdometry(Config().update(settings)) for _ in range(2)], [[], []]
    for scan in recordings.load(name, 0).scans:
        # KITTI lists one beam after another, each a full turn that begins straight ahead.
        azimuths = np.arctan2(scan.points[:, 1], scan.points[:, 0]) % (2 * math.pi)
        beams = np.cumsum(np.diff(azimuths, prepend=0) < -math.pi)
        for parity, (odometry, estimates) in enumerate(zip(*halves, strict=True)):
            estimates.append(odometry.add_scan(scan.stamp_ns, scan.points[beams % 2 == parity]))
    odd, even = map(Estimates.of, halves[1])
    steps = step_errors(odd.pose, odd.covariance + even.covariance, even.pose)
    statuses = sorted({*odd.status.tolist(), *even.status.tolist()})
    print(f"{name}, odd against even of {beams[-1] + 1} beams:", end=" ")
    print(*(f"{part} NNE {steps.part(part).nne():.2f}," for part in PARTS), "status", *statuses)


def _calibration(run: Trial, drive: Drive) -> Calibration:
    estimates = Estimates.of(drive.estimates)
    return calibration(estimates, *run.truth(estimates.stamp_ns))


def _joined(parts: Iterable[Errors]) -> Errors:
    return Errors(*map(np.concatenate, zip(*((part.errors, part.covariances) for part in parts), strict=True)))


def _scaled(errors: Errors) -> Errors:
    """By the factor that is best for these very errors."""
    return replace(errors, covariances=errors.covariances * errors.squared_mahalanobis().mean() / 6)


def _constant(errors: Errors) -> Errors:
    best = errors.errors.T @ errors.errors / len(errors)
    return replace(errors, covariances=np.broadcast_to(best, errors.covariances.shape))


if __name__ == "__main__":
    main()
