"""The files that a run leaves in its folder."""

import json
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from mola_lo_py.errors import InputError
from mola_lo_py.estimate import Estimate
from mola_lo_py.files.trajectories import position_and_quaternion, tum_line

TRAJECTORY, ODOMETRY, SUMMARY = "trajectory.tum", "odometry.csv", "summary.json"
COLUMNS = [
    *("stamp_ns", "x", "y", "z", "qx", "qy", "qz", "qw", "vx", "vy", "vz", "wx", "wy", "wz"),
    *(f"{name}_cov_{entry:02d}" for name in ("pose", "twist") for entry in range(36)),
    *("failure_probability", "status"),
]


class Results:
    """Open until `stack` closes. Each row reaches its file at once, so that even a killed run leaves its poses."""

    def __init__(self, folder: Path, stack: ExitStack) -> None:
        self.folder = folder
        self.statuses: Counter[str] = Counter()
        self.first_ns = self.last_ns = 0
        _refuse_foreign_files(folder)
        folder.mkdir(parents=True, exist_ok=True)
        self._odometry = stack.enter_context((folder / ODOMETRY).open("w", buffering=1, encoding="utf-8"))
        self._odometry.write(",".join(COLUMNS) + "\n")
        self._trajectory = stack.enter_context((folder / TRAJECTORY).open("w", buffering=1, encoding="utf-8"))
        (folder / SUMMARY).unlink(missing_ok=True)  # An earlier run's must not outlive its poses.

    def add(self, estimates: list[Estimate]) -> None:
        for estimate in estimates:
            pose = position_and_quaternion(estimate.pose)
            arrays = (estimate.twist, estimate.covariance, estimate.twist_covariance)
            numbers = [*pose, *(value for array in arrays for value in array.ravel().tolist())]
            cells = [estimate.stamp_ns, *numbers, float(estimate.failure_probability), estimate.status]
            self._trajectory.write(tum_line(estimate.stamp_ns, pose))
            self._odometry.write(",".join(map(str, cells)) + "\n")
            self.first_ns = self.first_ns if self.statuses else estimate.stamp_ns
            self.last_ns = estimate.stamp_ns
            self.statuses[estimate.status] += 1

    def write_summary(self, summary: dict[str, Any]) -> None:
        (self.folder / SUMMARY).write_text(json.dumps(summary, indent=2) + "\n", encoding="utf-8")


def _refuse_foreign_files(folder: Path) -> None:
    """An earlier run's files are replaced. Others of the same names are somebody's data."""
    if (folder / ODOMETRY).is_file():
        with (folder / ODOMETRY).open("rb") as file:
            if file.readline(10_000).startswith(",".join(COLUMNS[:15]).encode()):
                return
    for name in (TRAJECTORY, ODOMETRY, SUMMARY):
        if (folder / name).is_file() and (folder / name).stat().st_size:
            raise InputError(f"{folder / name} does not belong to an earlier run; move it, or choose another --out")
