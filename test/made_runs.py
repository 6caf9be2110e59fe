"""Estimates made from the simulator's truth, with errors drawn from their own covariances."""

import numpy as np
from scipy.spatial.transform import Rotation

from mola_lo_py.files.estimates import Estimates
from mola_lo_py.files.trajectories import Trajectory
from mola_lo_py.simulation import Scenario, Simulation

MOTION = Simulation(Scenario("room", "handheld", "spin16", seed=1, duration_s=41))
STAMPS_NS = MOTION.start_ns + 103_456_789 + 10**8 * np.arange(400)


def sampled_truth(rate_hz):
    stamps_ns = np.arange(MOTION.start_ns, MOTION.end_ns, round(1e9 / rate_hz))
    return Trajectory(stamps_ns, MOTION.T_world_base(stamps_ns))


def honest_estimates():
    rng, count = np.random.default_rng(0), len(STAMPS_NS)
    pose_sigmas, twist_sigmas = np.array([[5, 1, 1, 0.1, 0.1, 0.3], [10, 5, 5, 2, 2, 3]]) * 1e-3
    poses, errors = MOTION.T_world_base(STAMPS_NS), rng.normal(size=(count, 6)) * pose_sigmas
    poses[:, :3, 3] += errors[:, :3]
    poses[:, :3, :3] = Rotation.from_rotvec(errors[:, 3:]).as_matrix() @ poses[:, :3, :3]
    return Estimates(
        STAMPS_NS.copy(),
        poses,
        np.tile(np.diag(pose_sigmas**2), (count, 1, 1)),
        MOTION.twist(STAMPS_NS) + rng.normal(size=(count, 6)) * twist_sigmas,
        np.tile(np.diag(twist_sigmas**2), (count, 1, 1)),
        np.full(count, 0.01),
        np.full(count, "ok", dtype="U12"),
    )
