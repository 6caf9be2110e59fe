"""Trajectories written as the text files that users bring."""

import numpy as np

from mola_lo_py.files.trajectories import position_and_quaternion, tum_line


def write_tum(path, trajectory):
    lines = map(tum_line, trajectory.stamps_ns.tolist(), map(position_and_quaternion, trajectory.poses))
    path.write_text("".join(lines))


def write_kitti(path, poses):
    np.savetxt(path, poses[:, :3].reshape(-1, 12), fmt="%.12e")
