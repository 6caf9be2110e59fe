"""The recordings that systems are compared on, held wholly in memory."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from mola_lo_py.errors import InputError
from mola_lo_py.files.kitti import open_kitti
from mola_lo_py.geometry import Array
from mola_lo_py.sensors.measurements import ImuSample, Scan
from mola_lo_py.simulation import Scenario
from mola_lo_py.training.driving import Trial

KITTI = {"kitti-01": "kitti-odom-01", "kitti-0009": "kitti-raw-0009", "kitti-0009-imu": "kitti-raw-0009"}
# Every run opens at rest. RKO-LIO needs that to find its biases, and no peer can deskew a first scan taken at speed.
SIMULATED = {
    "street": Scenario("street", "car", "spin64", duration_s=25, rest_s=1),
    "warehouse": Scenario("warehouse", "robot", "spin32", duration_s=30, rest_s=1),
    "street-imu": Scenario("street", "car", "spin64", duration_s=25, rest_s=1),
    "street-128-imu": Scenario("street", "car", "spin128", duration_s=15, rest_s=1),
    "handheld-imu": Scenario("warehouse", "handheld", "mid360", duration_s=30, rest_s=1, turn_rate_deg_s=450),
    "legged-imu": Scenario("street", "legged", "spin16", duration_s=40, rest_s=1),
}
NAMES = [*KITTI, *SIMULATED]


@dataclass(frozen=True)
class Recording:
    scans: list[Scan]
    imu: list[ImuSample]
    T_lidar_imu: Array | None
    T_world_lidar: Callable[[Array], Array]
    """The truth at any stamps."""


def has_imu(name: str) -> bool:
    return name.endswith("-imu")


def load(name: str, seed: int, duration_s: float | None = None) -> Recording:
    """`seed` and `duration_s` apply to simulated recordings."""
    if name in KITTI:
        recording = _kitti(KITTI[name])
    else:
        recording = _simulated(replace(SIMULATED[name], seed=seed, duration_s=duration_s or SIMULATED[name].duration_s))
    return recording if has_imu(name) else replace(recording, imu=[], T_lidar_imu=None)


def data_folder() -> Path | None:
    return Path(os.environ["MOLA_LO_DATA"]) if os.environ.get("MOLA_LO_DATA") else None


def _kitti(drive_name: str) -> Recording:
    data = data_folder()
    if data is None or not (data / "unpack-kitti").is_file():
        raise InputError("the KITTI drives need MOLA_LO_DATA to name the folder that holds them and unpack-kitti")
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([sys.executable, data / "unpack-kitti", folder], check=True, stdout=subprocess.DEVNULL)
        drive = open_kitti(Path(folder, drive_name))
        return Recording(list(drive.scans()), list(drive.imu_samples()), drive.T_lidar_imu, drive.truth().at)


def _simulated(scenario: Scenario) -> Recording:
    trial = Trial.of(scenario)
    simulation = trial.simulation
    return Recording(
        list(trial.scans),
        list(trial.imu),
        np.linalg.inv(simulation.T_base_lidar) @ simulation.T_base_imu,
        lambda stamps_ns: simulation.T_world_base(stamps_ns) @ simulation.T_base_lidar,
    )
