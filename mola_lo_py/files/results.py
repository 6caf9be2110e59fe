"""The files that a run leaves in its folder."""

import json
from collections import Counter
from contextlib import ExitStack, suppress
from io import FileIO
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
_HEADER = ",".join(COLUMNS) + "\n"


class Results:
    """Open until `stack` closes. Each row reaches its file at once, so that even a killed run leaves its poses.

    A write that fails, as on a full disk, is taken back, so the files hold whole rows and the same ones.
    """

    def __init__(self, folder: Path, stack: ExitStack) -> None:
        self.folder = folder
        self.statuses: Counter[str] = Counter()
        self.first_ns = self.last_ns = 0
        _refuse_foreign_files(folder)
        folder.mkdir(parents=True, exist_ok=True)
        (folder / SUMMARY).unlink(missing_ok=True)  # An earlier run's must not outlive its poses.
        self._trajectory = stack.enter_context(FileIO(folder / TRAJECTORY, "w"))
        self._odometry = stack.enter_context(FileIO(folder / ODOMETRY, "w"))
        _append({self._odometry: _HEADER})

    def add(self, estimates: list[Estimate]) -> None:
        for estimate in estimates:
            pose = position_and_quaternion(estimate.pose)
            arrays = (estimate.twist, estimate.covariance, estimate.twist_covariance)
            numbers = [*pose, *(value for array in arrays for value in array.ravel().tolist())]
            cells = [estimate.stamp_ns, *numbers, float(estimate.failure_probability), estimate.status]
            row = ",".join(map(str, cells)) + "\n"
            _append({self._odometry: row, self._trajectory: tum_line(estimate.stamp_ns, pose)})
            self.first_ns = self.first_ns if self.statuses else estimate.stamp_ns
            self.last_ns = estimate.stamp_ns
            self.statuses[estimate.status] += 1

    def write_summary(self, summary: dict[str, Any]) -> None:
        with FileIO(self.folder / SUMMARY, "w") as file:
            _append({file: json.dumps(summary, indent=2) + "\n"})


def _append(texts: dict[FileIO, str]) -> None:
    """To all of the files, or to none."""
    sizes: dict[FileIO, int] = {}
    for file, text in texts.items():
        left = text.encode()
        try:
            sizes[file] = file.tell()
            while left:
                left = left[file.write(left) :]
        except OSError as error:
            for each, size in sizes.items():
                with suppress(OSError):
                    each.truncate(each.seek(size))
            raise OSError(error.errno, error.strerror, str(file.name)) from None


def _refuse_foreign_files(folder: Path) -> None:
    """An earlier run's files are replaced. Others of the same names are somebody's data, even among a run's."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file, and --out must name a folder")
    for name, is_ours in ((ODOMETRY, _is_our_table), (TRAJECTORY, _is_our_trajectory), (SUMMARY, _is_our_summary)):
        path = folder / name
        if path.is_file() and path.stat().st_size and not is_ours(path):
            raise InputError(f"{path} does not belong to an earlier run; move it, or choose another --out")


def _is_our_table(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(len(_HEADER)) == _HEADER.encode()


def _is_our_trajectory(path: Path) -> bool:
    """TUM's format has no header to tell by. Ours repeats the poses of the table beside it."""
    with suppress(OSError, ValueError), path.open("rb") as lines, path.with_name(ODOMETRY).open("rb") as rows:
        rows.readline()
        for line in lines:
            stamp_ns, *pose = rows.readline().split(b",", 8)[:8]
            if line != tum_line(int(stamp_ns), list(map(float, pose))).encode():
                return False
        return True
    return False


def _is_our_summary(path: Path) -> bool:
    with suppress(ValueError, TypeError, KeyError, RecursionError), path.open("rb") as file:
        summary = json.loads(file.read(1 << 24))
        return "scans_in_input" in summary["counts"] and "outcome" in summary
    return False
