"""Trajectories, and their TUM and KITTI text files.

SciPy's rotations are imported where they are used: they are slow to load, and writing a pose does not need them.
"""

import math
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mola_lo_py.errors import InputError
from mola_lo_py.files.tables import Table, read_table
from mola_lo_py.geometry import Array, lie

# What headers call the TUM columns, once lower-cased and rid of units: "tx", "pos_x", "q_RS_w", "orientation.w".
_COLUMN_NAMES = [
    r".*(time|stamp|sec).*|t",
    *(rf"(t|p|p_.*|.*(pos|trans).*)?{axis}" for axis in "xyz"),
    *(rf"(q|.*(quat|orient|rot)).*{axis}" for axis in "xyzw"),
]
_ROTATION_TOLERANCE = 0.02  # Two decimals are enough; another kind of column is not.


@dataclass(frozen=True)
class Trajectory:
    stamps_ns: Array
    """(N,) int64, ascending."""
    poses: Array
    """(N, 4, 4) `T_world_body`."""

    def covers(self, stamps_ns: Array) -> Array:
        """Which stamps `at` can be trusted for: not in a gap of five periods, nor half a period beyond an end."""
        if len(self.stamps_ns) < 2:
            return np.isin(stamps_ns, self.stamps_ns)
        period = np.median(np.diff(np.unique(self.stamps_ns)) if np.ptp(self.stamps_ns) else 0)
        before = self._before(stamps_ns)
        since, until = stamps_ns - self.stamps_ns[before], self.stamps_ns[before + 1] - stamps_ns
        between = (since >= 0) & (until >= 0) & (since + until <= 5 * period)
        return np.asarray(between | (np.minimum(abs(since), abs(until)) <= period / 2))

    def at(self, stamps_ns: Array) -> Array:
        """(M, 4, 4) poses, at constant velocity between the neighbours of each stamp, and beyond the ends."""
        from scipy.spatial.transform import Rotation

        if len(self.stamps_ns) < 2:
            return np.repeat(self.poses, len(stamps_ns), axis=0)
        before = self._before(stamps_ns)
        interval = np.maximum(self.stamps_ns[before + 1] - self.stamps_ns[before], 1)
        share = ((stamps_ns - self.stamps_ns[before]) / interval)[:, None]
        first, second = self.poses[before], self.poses[before + 1]
        start = Rotation.from_matrix(first[:, :3, :3])
        turn = (start.inv() * Rotation.from_matrix(second[:, :3, :3])).as_rotvec()
        positions = first[:, :3, 3] + share * (second[:, :3, 3] - first[:, :3, 3])
        return poses_from(positions, (start * Rotation.from_rotvec(share * turn)).as_matrix())

    def _before(self, stamps_ns: Array) -> Array:
        return np.asarray(np.clip(np.searchsorted(self.stamps_ns, stamps_ns) - 1, 0, len(self.stamps_ns) - 2))


def poses_from(positions: Array, rotations: Array) -> Array:
    """(N, 4, 4) from (N, 3) and (N, 3, 3)."""
    poses = np.tile(np.eye(4), (len(positions), 1, 1))
    poses[:, :3, :3], poses[:, :3, 3] = rotations, positions
    return poses


def read_poses(path: Path) -> Trajectory | Array:
    """A TUM file's trajectory or, as a KITTI file has no stamps, its (N, 4, 4) poses."""
    table = read_table(path)
    if columns := _named_columns(table):
        return _tum(table, columns)
    if table.width == 8:
        if table.names and table.names[4].lower().endswith(("w", "0")):
            raise InputError(f"{path}: the header is not in TUM's order; name the columns time x y z qx qy qz qw")
        return _tum(table, list(range(8)))
    if table.width == 12:
        return _kitti(table)
    raise table.error(0, f"{table.width} values; a TUM file has 8 (seconds x y z qx qy qz qw) and a KITTI file 12")


def read_tum(path: Path) -> Trajectory:
    trajectory = read_poses(path)
    if not isinstance(trajectory, Trajectory):
        raise InputError(f"{path} has KITTI's 12 columns, not TUM's 8")
    return trajectory


def read_kitti(path: Path) -> Array:
    """(N, 4, 4) poses, in whatever frame the file has them."""
    poses = read_poses(path)
    if isinstance(poses, Trajectory):
        raise InputError(f"{path} has TUM's 8 columns, not KITTI's 12")
    return poses


def position_and_quaternion(pose: Array) -> list[float]:
    """x y z qx qy qz qw, with qw >= 0."""
    turn = lie.log_rotation(np.array(pose, dtype=float, order="C")).tolist()
    angle = math.hypot(*turn)
    scale = math.sin(angle / 2) / angle if angle else 0.5
    return [*pose[:3, 3].tolist(), *(scale * value for value in turn), math.cos(angle / 2)]


def tum_line(stamp_ns: int, position_quaternion: list[float]) -> str:
    seconds, nanoseconds = divmod(abs(stamp_ns), 10**9)
    values = " ".join(f"{value:.9f}" for value in position_quaternion)
    return f"{'-' if stamp_ns < 0 else ''}{seconds}.{nanoseconds:09d} {values}\n"


def _named_columns(table: Table) -> list[int] | None:
    names = [re.sub(r"\s*[\[(].*", "", name.lower()) for name in table.names]
    matches = [[i for i, name in enumerate(names) if re.fullmatch(pattern, name)] for pattern in _COLUMN_NAMES]
    return [found[0] for found in matches] if all(matches) else None


def _tum(table: Table, columns: list[int]) -> Trajectory:
    from scipy.spatial.transform import Rotation

    stamps_ns, values = table.stamps_ns(columns[0]), table.numbers(columns[1:])
    unit = abs(np.linalg.norm(values[:, 3:], axis=1) - 1) < _ROTATION_TOLERANCE
    if not unit.all():
        raise table.error(int(unit.argmin()), "qx qy qz qw is not a unit quaternion")
    order = np.argsort(stamps_ns, kind="stable")
    return Trajectory(stamps_ns[order], poses_from(values[:, :3], Rotation.from_quat(values[:, 3:]).as_matrix())[order])


def _kitti(table: Table) -> Array:
    from scipy.spatial.transform import Rotation

    matrices = table.numbers(range(12)).reshape(-1, 3, 4)
    rotations = matrices[:, :, :3]
    proper = are_rotations(rotations)
    if not proper.all():
        raise table.error(int(proper.argmin()), "the 12 values are not a rigid 3x4 transform, row by row")
    return poses_from(matrices[:, :, 3], Rotation.from_matrix(rotations).as_matrix())


def are_rotations(matrices: Array) -> Array:
    """Which of (N, 3, 3) are rotations, to the precision of a text file."""
    misfit = abs(matrices @ matrices.transpose(0, 2, 1) - np.eye(3)).max(axis=(1, 2))
    return np.asarray((misfit < _ROTATION_TOLERANCE) & (np.linalg.det(matrices) > 0))
