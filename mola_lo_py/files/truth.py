"""True poses and twists between the samples of a trajectory."""

import numpy as np
from scipy.interpolate import make_interp_spline
from scipy.spatial.transform import Rotation

from mola_lo_py.files.trajectories import Trajectory, poses_from
from mola_lo_py.geometry import Array


def motion_at(truth: Trajectory, stamps_ns: Array, stride: int = 1) -> tuple[Array, Array]:
    """(N, 4, 4) poses and (N, 6) twists in the body's axes, by a spline through every `stride`-th sample.

    Straight lines would not do: at 100 Hz and 2 m/s^2 their slope is up to 1 cm/s off, more than a twist's sigma.
    """
    rows = _distinct(truth.stamps_ns)
    rows = np.union1d(rows[::stride], rows[-1:])
    if len(rows) < 2:
        return truth.at(stamps_ns), np.zeros((len(stamps_ns), 6))
    quaternions = Rotation.from_matrix(truth.poses[rows, :3, :3]).as_quat()
    flips = np.where(np.sum(quaternions[1:] * quaternions[:-1], axis=1) < 0, -1, 1)
    quaternions[1:] *= np.cumprod(flips)[:, None]

    start_ns, origin = truth.stamps_ns[0], truth.poses[0, :3, 3]
    samples = np.hstack([truth.poses[rows, :3, 3] - origin, quaternions])
    degree = max(odd for odd in (1, 3, 5) if odd < len(rows))
    spline = make_interp_spline((truth.stamps_ns[rows] - start_ns) * 1e-9, samples, k=degree)
    values, rates = (spline((stamps_ns - start_ns) * 1e-9, nu=order) for order in (0, 1))

    q, dq = values[:, 3:], rates[:, 3:]
    rotations = Rotation.from_quat(q)
    turning = q[:, 3:] * dq[:, :3] - dq[:, 3:] * q[:, :3] - np.cross(q[:, :3], dq[:, :3])  # The vector part of q* dq.
    twists = np.hstack([rotations.inv().apply(rates[:, :3]), 2 * turning / np.sum(q * q, axis=1, keepdims=True)])
    return poses_from(values[:, :3] + origin, rotations.as_matrix()), twists


def _distinct(stamps_ns: Array) -> Array:
    """The rows that are not close behind another, since the slope between such a pair is mostly rounding."""
    gaps = np.diff(stamps_ns)
    return np.flatnonzero(np.append(True, gaps > np.median(gaps) / 20 if len(gaps) else gaps))
