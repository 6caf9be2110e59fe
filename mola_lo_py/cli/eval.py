"""Measure a trajectory's error, and the honesty of its covariances, against the truth."""

import argparse
import dataclasses
import json
import logging
from pathlib import Path
from typing import Any

import numpy as np

from mola_lo_py.errors import InputError
from mola_lo_py.files import kitti, metrics
from mola_lo_py.files.calibration import against_samples
from mola_lo_py.files.estimates import Estimates, elapsed_s, read_estimates
from mola_lo_py.files.results import ODOMETRY, TRAJECTORY
from mola_lo_py.files.trajectories import Trajectory, read_poses
from mola_lo_py.geometry import Array
from mola_lo_py.report import comparison, page

log = logging.getLogger(__name__)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("estimate", type=Path, metavar="ESTIMATE", help="a run's folder, or a TUM or KITTI file")
    parser.add_argument("truth", type=Path, metavar="TRUTH", help="a TUM or KITTI file, or a KITTI folder")
    frames = parser.add_mutually_exclusive_group()
    frames.add_argument("--calib", type=Path, metavar="FILE", help="KITTI's calib.txt, for a truth of camera poses")
    frames.add_argument("--same-frame", action="store_true", help="both are poses of the same sensor; apply no Tr")
    parser.add_argument(
        "--height",
        choices=["auto", "level", "first-pose"],
        default="auto",
        help="level: z is up in both; first-pose: align the first attitude too; auto: that, if it is the identity",
    )
    parser.add_argument("--report", type=Path, metavar="FILE", help="a page for the pictures; default: the run's own")
    parser.add_argument("--json", action="store_true", help="print JSON")


def main(args: argparse.Namespace) -> int:
    estimate = read_poses(args.estimate / TRAJECTORY if args.estimate.is_dir() else args.estimate)
    if not isinstance(estimate, Trajectory) and not (args.calib or args.same_frame):
        raise InputError(
            f"{args.estimate} may hold camera or lidar poses; pass --same-frame if the truth has the same, "
            "or --calib FILE if these are the lidar's and the truth has the camera's"
        )
    if args.report:
        page.refuse_foreign(args.report)
    figures, sections = compare(estimate, _read_estimates(args.estimate), _read_truth(args), args.height)
    print(json.dumps(figures, indent=2) if args.json else _as_text(figures))
    if (written := _write_page(args, sections)) and not args.json:
        print(f"\nPictures       {written}")
    return 0


def compare(
    estimate: Trajectory | Array, estimates: Estimates | None, truth: Trajectory | Array, height: str = "auto"
) -> tuple[dict[str, Any], dict[str, str]]:
    """The figures, and their sections of the page. `estimates` are the same poses with their covariances."""
    poses = _poses(estimate)
    # Without an IMU, odom is the first pose, and knows nothing of the vertical.
    unlevelled = np.allclose(poses[0, :3, :3], np.eye(3), rtol=0, atol=1e-8)
    rows, true_poses = _paired(estimate, truth)
    level = height == "level" or (height == "auto" and not unlevelled)
    figures = {"poses": len(poses), **evaluate(poses[rows], true_poses, level), "calibration": None}
    seconds = calibration = None
    if isinstance(estimate, Trajectory):
        seconds = elapsed_s(estimate.stamps_ns)[rows]
        if estimates:
            stamped = truth if isinstance(truth, Trajectory) else Trajectory(estimate.stamps_ns, truth)
            calibration, doubts = against_samples(estimates, stamped)
            figures["calibration"] = {**calibration.summary(), "truth_too_coarse_for": doubts}
    return figures, comparison.comparison_sections(figures, poses[rows], true_poses, seconds, calibration)


def _write_page(args: argparse.Namespace, sections: dict[str, str]) -> Path | None:
    """Into the run's own page, or into a new one that shows only the comparison."""
    own = args.estimate / page.REPORT
    path: Path = args.report or own
    if page.is_ours(own) and path.resolve() == own.resolve():
        try:
            page.update(path, sections)
        except OSError as error:  # A read-only run can still be measured.
            log.warning("%s is left as it was: %s.", path, error.strerror)
            return None
    elif args.report:
        page.write(path, {"name": page.text(args.estimate.resolve().name), **sections})
    else:
        return None
    return path


def evaluate(estimate: Array, truth: Array, level: bool) -> dict[str, Any]:
    heights = metrics.height_errors(estimate, truth, level)
    drifts = {
        "kitti_drift": metrics.kitti_drift(estimate, truth),
        "quarter_drift": metrics.quarter_drift(estimate, truth),
    }
    return {
        "compared": len(truth),
        "route_m": float(metrics.distances(truth)[-1]),
        "ate_m": metrics.ate(estimate, truth),
        **{name: dataclasses.asdict(drift) if drift else None for name, drift in drifts.items()},
        "height_error": {
            "alignment": "level" if level else "first-pose",
            "rms_m": float(np.sqrt(np.mean(heights**2))),
            "max_m": float(abs(heights).max()),
            "final_m": float(heights[-1]),
        },
    }


def _poses(trajectory: Trajectory | Array) -> Array:
    return trajectory.poses if isinstance(trajectory, Trajectory) else trajectory


def _read_estimates(source: Path) -> Estimates | None:
    table = source / ODOMETRY if source.is_dir() else source
    estimates = read_estimates(table) if table.suffix.lower() == ".csv" and table.is_file() else None
    if estimates is None and table.name == ODOMETRY:
        log.warning("%s is absent or lacks some of a run's columns, so calibration is not measured.", table)
    return estimates


def _read_truth(args: argparse.Namespace) -> Trajectory | Array:
    if args.truth.is_dir():
        if not kitti.is_kitti(args.truth):
            raise InputError(f"{args.truth} is a folder, and no KITTI drive; name the file that holds the truth")
        if args.calib:
            raise InputError("--calib is for a truth file; a KITTI folder gives lidar poses, for --same-frame")
        return kitti.open_kitti(args.truth).truth()
    truth = read_poses(args.truth)
    if isinstance(truth, Trajectory):
        return Trajectory(truth.stamps_ns, kitti.lidar_poses(truth.poses, args.calib)) if args.calib else truth
    if args.same_frame:
        return truth
    calibration = args.calib or kitti.find_calibration(args.truth)
    if calibration is None:
        raise InputError(
            f"{args.truth} is in KITTI's format, whose poses are the camera's, and no calib.txt is near it; "
            "pass --calib FILE, or --same-frame if they are poses of the same sensor as the estimate's"
        )
    return kitti.lidar_poses(truth, calibration)


def _paired(estimate: Trajectory | Array, truth: Trajectory | Array) -> tuple[Array | slice, Array]:
    """The rows of the estimate that have a truth, and their true poses."""
    if not (isinstance(estimate, Trajectory) and isinstance(truth, Trajectory)):
        pair = _poses(estimate), _poses(truth)
        if len(pair[0]) != len(pair[1]):
            raise InputError(
                f"the estimate has {len(pair[0])} poses and the truth {len(pair[1])}, and a KITTI file has no stamps "
                "to pair them by; compare a TUM file with the KITTI folder instead"
            )
        return slice(None), pair[1]
    covered = truth.covers(estimate.stamps_ns)
    if covered.sum() < 2:
        spans = (f"{each.stamps_ns[0] * 1e-9:.3f} to {each.stamps_ns[-1] * 1e-9:.3f} s" for each in (estimate, truth))
        raise InputError("the estimate ({}) and the truth ({}) share fewer than two instants".format(*spans))
    return covered, truth.at(estimate.stamps_ns[covered])


def _as_text(figures: dict[str, Any]) -> str:
    lines = [f"{name:15}{text}" for name, text in comparison.accuracy_rows(figures)]
    if calibration := figures["calibration"]:
        table = ["{:17}{:>7}{:>10}{:>15}{:>15}".format(*row) for row in comparison.calibration_rows(calibration)]
        lines += ["", *table, *comparison.calibration_notes(calibration)]
    return "\n".join(lines)
