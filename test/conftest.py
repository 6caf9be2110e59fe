"""Shared fixtures. Real data is not in the repository: MOLA_LO_DATA names its folder."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

# For `benchmarks`. Last, so that an installed mola_lo_py and ROS's `launch` come first.
sys.path.append(str(Path(__file__).parents[1]))


@pytest.fixture(scope="session")
def data_dir():
    if not os.environ.get("MOLA_LO_DATA"):
        pytest.skip("needs real data: MOLA_LO_DATA is unset")
    return Path(os.environ["MOLA_LO_DATA"])


@pytest.fixture(scope="session")
def kitti_dir(data_dir, tmp_path_factory):
    """Holds kitti-odom-01 and kitti-raw-0009."""
    folder = tmp_path_factory.mktemp("kitti")
    subprocess.run([sys.executable, data_dir / "unpack-kitti", folder], check=True, capture_output=True)
    yield folder
    shutil.rmtree(folder)  # 270 MB, which pytest would keep for three runs.


@pytest.fixture
def robot(tmp_path, monkeypatch):
    """For the node's tests, in a ROS domain of its own."""
    from robot import Robot, enter_own_domain

    enter_own_domain(tmp_path, monkeypatch)
    robot = Robot(tmp_path)
    yield robot
    robot.close()
