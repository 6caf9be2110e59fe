"""A run's estimates as arrays, from memory or from odometry.csv."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import get_args

import numpy as np
from scipy.spatial.transform import Rotation

from mola_lo_py.estimate import Estimate, Status
from mola_lo_py.files.results import COLUMNS
from mola_lo_py.files.tables import read_table
from mola_lo_py.files.trajectories import poses_from
from mola_lo_py.geometry import Array


@dataclass(frozen=True)
class Estimates:
    """The fields of `Estimate`, each with one more axis in front, in the order of the run."""

    stamp_ns: Array
    pose: Array
    covariance: Array
    twist: Array
    twist_covariance: Array
    failure_probability: Array
    status: Array

    @staticmethod
    def of(estimates: Sequence[Estimate]) -> "Estimates":
        return Estimates(*(np.array([getattr(each, field.name) for each in estimates]) for field in fields(Estimates)))

    @property
    def tracking(self) -> Array:
        """Which covariances claim to describe the error. The others are bounds, or belong to the start."""
        return np.isin(self.status, ("ok", "degenerate"))


def elapsed_s(stamps_ns: Array) -> Array:
    """Seconds since the first stamp, on a clock that stops where time goes back."""
    return np.asarray(np.diff(stamps_ns, prepend=stamps_ns[:1]).clip(0).cumsum() * 1e-9)


def read_estimates(path: Path) -> Estimates | None:
    """None if the table lacks any column of odometry.csv."""
    table = read_table(path)
    names = [name.lower() for name in table.names]
    if not set(COLUMNS) <= set(names):
        return None
    stamp_column, *number_columns, status_column = map(names.index, COLUMNS)
    position, quaternion, twist, pose_cov, twist_cov, probability = np.hsplit(
        table.numbers(number_columns), [3, 7, 13, 49, 85]
    )
    covariances = np.stack([pose_cov, twist_cov], axis=1).reshape(-1, 2, 6, 6)
    status = np.array([row[status_column].lower() for row in table.rows])
    for problem, sound in {
        "qx qy qz qw is not a unit quaternion": abs(np.linalg.norm(quaternion, axis=1) - 1) < 0.02,
        "a covariance is not positive definite": np.linalg.eigvalsh(covariances).min(axis=(1, 2)) > 0,
        "the status is unknown": np.isin(status, get_args(Status)),
    }.items():
        if not sound.all():
            raise table.error(int(sound.argmin()), problem)
    pose = poses_from(position, Rotation.from_quat(quaternion).as_matrix())
    stamps_ns = table.stamps_ns(stamp_column)
    return Estimates(stamps_ns, pose, covariances[:, 0], twist, covariances[:, 1], probability[:, 0], status)
