import numpy as np
import pytest
from bag_builder import pose, transform

from mola_lo_py import InputError
from mola_lo_py.node_config import MountsConfig
from mola_lo_py.sensors.mounts import GivenMounts, TransformTree, find_mounts

A, B, C = pose([1, 2, 3], [0.1, 0.2, 0.3]), pose([0, 1, 0], [1, 0, 0]), pose([0.5, 0, 0], [0, 0, 2])


def tree_of(*links):
    tree = TransformTree()
    for link in links:
        tree.add(transform(*link))
    return tree


def test_chains_run_up_and_down():
    tree = tree_of(("/root", "base_link", A), ("root", "/mast", B), ("mast", "lidar", C), ("lidar", "imu", A))
    mounts = find_mounts(tree, "base_link", "/lidar", "imu")
    assert mounts.pose_frame == "base_link"
    np.testing.assert_allclose(mounts.T_base_lidar, np.linalg.inv(A) @ B @ C, atol=1e-12)
    np.testing.assert_allclose(mounts.T_base_imu, np.linalg.inv(A) @ B @ C @ A, atol=1e-12)


def test_without_a_base_the_pose_is_the_lidars():
    mounts = find_mounts(tree_of(("sensor", "lidar", A), ("sensor", "imu", B)), "base_link", "lidar", "imu")
    assert mounts.pose_frame == "lidar"
    np.testing.assert_array_equal(mounts.T_base_lidar, np.eye(4))
    np.testing.assert_allclose(mounts.T_base_imu, np.linalg.inv(A) @ B, atol=1e-12)


def test_an_imu_in_the_lidars_frame_shares_its_mount():
    for tree in (tree_of(), tree_of(("base_link", "lidar", A))):
        mounts = find_mounts(tree, "base_link", "lidar", "lidar")
        np.testing.assert_array_equal(mounts.T_base_imu, mounts.T_base_lidar)


def test_an_imu_of_unknown_mount_is_left_out(caplog):
    assert find_mounts(tree_of(("base_link", "lidar", A)), "base_link", "lidar", "imu").T_base_imu is None
    assert "without the IMU" in caplog.text


@pytest.mark.parametrize("text", ["1 2 3 90 0 90", "1,2,3,90,0,90", "[1, 2, 3.0, 90, 0, 9e1]"])
def test_a_given_lidar_mount_overrules_tf_and_carries_the_lidars_imu(text):
    T_base_lidar = [[0, 0, 1, 1], [1, 0, 0, 2], [0, 1, 0, 3], [0, 0, 0, 1]]  # Roll first, then yaw, about fixed axes.
    given = GivenMounts.parse(MountsConfig(lidar_xyz_rpy_deg=text))
    mounts = find_mounts(tree_of(("lidar", "imu", B)), "base_link", "lidar", "imu", given)
    assert mounts.pose_frame == "base_link"
    np.testing.assert_allclose(mounts.T_base_imu, T_base_lidar @ B, atol=1e-12)
    mounts = find_mounts(tree_of(("base_link", "lidar", A)), "base_link", "lidar", "lidar", given)
    np.testing.assert_allclose([mounts.T_base_lidar, mounts.T_base_imu], [T_base_lidar] * 2, atol=1e-12)


@pytest.mark.parametrize("text", ["", "1 2 3", "0,5 0 0 0 0", "0 0 0 0 0 nan", "0 0 0 0 0 0 1", "a b c d e f"])
def test_a_mount_that_is_not_six_numbers_is_refused(text):
    with pytest.raises(InputError, match=r"mounts\.imu_xyz_rpy_deg"):
        GivenMounts.parse(MountsConfig(imu_xyz_rpy_deg=text))


def test_loops_and_invalid_transforms_do_no_harm(caplog):
    tree = tree_of(("a", "b", A), ("b", "a", B), ("base_link", "c", A), ("base_link", "a", pose([np.nan, 0, 0])))
    assert find_mounts(tree, "base_link", "a", None).pose_frame == "a"
    assert "not a valid pose" in caplog.text
    assert "No static transform joins" in caplog.text
