"""Small simulated runs, each made once."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy.spatial.transform import Rotation

from mola_lo_py.simulation import Scenario
from mola_lo_py.training.driving import Trial


@lru_cache(maxsize=12)
def small(world="street", motion=None, **choices):
    return Trial.of(Scenario(world, motion, **{"lidar": "spin16", "duration_s": 5} | choices))


def with_imu(trial, change):
    """`change` takes a sample and its time in seconds, and gives another or None."""
    samples = (change(each, (each.stamp_ns - trial.simulation.start_ns) * 1e-9) for each in trial.imu)
    return replace(trial, imu=[each for each in samples if each])


def with_scans(trial, change):
    """`change` takes a scan and its index, and gives another or None."""
    return replace(trial, scans=[changed for i, scan in enumerate(trial.scans) if (changed := change(scan, i))])


def emptied(scan):
    return replace(scan, points=np.full_like(scan.points, np.nan))


def step_errors(drive):
    """Metres and degrees by which each step is wrong."""
    poses, truth, inv = drive.poses, drive.truth, np.linalg.inv
    misses = inv(inv(truth[:-1]) @ truth[1:]) @ inv(poses[:-1]) @ poses[1:]
    return np.linalg.norm(misses[:, :3, 3], axis=1), np.degrees(Rotation.from_matrix(misses[:, :3, :3]).magnitude())


def end_error_m(drive, first=0):
    moved, truly = (np.linalg.inv(poses[first]) @ poses[-1] for poses in (drive.poses, drive.truth))
    return np.linalg.norm(moved[:3, 3] - truly[:3, 3])
