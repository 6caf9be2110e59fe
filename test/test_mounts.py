import numpy as np
from bag_builder import pose, transform

from mola_lo_py.sensors.mounts import TransformTree, find_mounts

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


def test_loops_and_invalid_transforms_do_no_harm(caplog):
    tree = tree_of(("a", "b", A), ("b", "a", B), ("base_link", "c", A), ("base_link", "a", pose([np.nan, 0, 0])))
    assert find_mounts(tree, "base_link", "a", None).pose_frame == "a"
    assert "not a valid pose" in caplog.text
    assert "No static transform joins" in caplog.text
