"""The node's mounts and its transform, on the real tf2_ros."""

import pytest

pytest.importorskip("tf2_ros", reason="needs tf2_ros, which rclpy's wheels lack: source ROS 2")

import numpy as np
from geometry_msgs.msg import Quaternion, Transform, TransformStamped
from robot import assert_published, library_estimates, matrix, message_of, robot_in_own_domain, vector
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import Imu, PointCloud2
from std_msgs.msg import Header
from tf2_msgs.msg import TFMessage
from tf2_ros import StaticTransformBroadcaster

from mola_lo_py.simulation import Scenario, Simulation


@pytest.fixture
def robot(tmp_path, monkeypatch):
    with robot_in_own_domain(tmp_path, monkeypatch) as robot:
        robot.transforms = []
        robot.node.create_subscription(TFMessage, "/tf", lambda tf: robot.transforms.extend(tf.transforms), 100)
        yield robot


@pytest.fixture(scope="module")
def simulation():
    mount = {"lidar_xyz": (0.4, -0.2, 0.6), "lidar_rpy_deg": (0, 10, 90)}
    return Simulation(Scenario("warehouse", lidar="spin16", columns=512, duration_s=4, rest_s=1, **mount))


@pytest.fixture(scope="module")
def scans(simulation):
    return [simulation.scan(index) for index in range(20, 35)]


def announce(robot, *links):
    """Static transforms, each as (parent, child, T_parent_child)."""
    transforms = []
    for parent, child, pose in links:
        x, y, z, w = Rotation.from_matrix(pose[:3, :3]).as_quat().tolist()
        transform = Transform(translation=vector(pose[:3, 3]), rotation=Quaternion(x=x, y=y, z=z, w=w))
        transforms.append(TransformStamped(header=Header(frame_id=parent), child_frame_id=child, transform=transform))
    StaticTransformBroadcaster(robot.node).sendTransform(transforms)


def assert_broadcast(robot):
    robot.wait_until(lambda: len(robot.transforms) == len(robot.odometry))
    for sent, odometry in zip(robot.transforms, robot.odometry, strict=True):
        assert (sent.header, sent.child_frame_id) == (odometry.header, odometry.child_frame_id)
        pose = odometry.pose.pose
        assert (
            matrix(sent.transform.translation, sent.transform.rotation) == matrix(pose.position, pose.orientation)
        ).all()


def test_both_mounts_are_looked_up_and_the_base_is_broadcast(robot, simulation):
    robot.start()
    T_lidar_imu = np.linalg.inv(simulation.T_base_lidar) @ simulation.T_base_imu
    announce(robot, ("base_link", "lidar", simulation.T_base_lidar), ("lidar", "imu", T_lidar_imu))
    measurements = list(simulation.measurements())
    expected = library_estimates(measurements, T_base_lidar=simulation.T_base_lidar, T_base_imu=simulation.T_base_imu)
    points, imu = robot.connect(PointCloud2, "points"), robot.connect(Imu, "imu")
    robot.play((message_of(each, imu_frame="imu") for each in measurements), expected, points, imu)
    assert_published(robot.odometry, expected, frames=("odom", "base_link"))
    assert_broadcast(robot)
    assert robot.interrupt() == 0
    assert "Traceback" not in robot.output


def test_a_missing_mount_is_named_and_awaited_and_no_scan_is_lost(robot, simulation, scans):
    robot.start()
    announce(robot, ("base_link", "camera", np.eye(4)))
    robot.play(map(message_of, scans), [], robot.connect(PointCloud2, "points"))
    robot.wait_for_output("Waiting for a transform from 'base_link' to the lidar's 'lidar'")
    assert not robot.odometry
    announce(robot, ("base_link", "lidar", simulation.T_base_lidar))
    expected = library_estimates(scans, T_base_lidar=simulation.T_base_lidar)
    robot.wait_for_odometry(len(expected))
    assert_published(robot.odometry, expected, frames=("odom", "base_link"))


def test_with_no_word_of_the_base_the_lidars_frame_is_used(robot, scans):
    robot.start()
    expected = library_estimates(scans)
    robot.play(map(message_of, scans), expected, robot.connect(PointCloud2, "points"))
    assert_published(robot.odometry, expected)
    assert_broadcast(robot)
    assert "no frame 'base_link'" in robot.output


@pytest.mark.parametrize("already_has_a_parent", [True, False])
def test_nothing_is_broadcast_when_turned_off_or_to_a_frame_with_a_parent(robot, scans, already_has_a_parent):
    robot.start("-p", f"publish_tf:={already_has_a_parent}")
    announce(robot, ("base_footprint", "base_link", np.eye(4)), ("base_link", "lidar", np.eye(4)))
    robot.play(map(message_of, scans), library_estimates(scans), robot.connect(PointCloud2, "points"))
    assert robot.odometry[-1].child_frame_id == "base_link"
    assert not robot.transforms
    assert ("already has the parent 'base_footprint'" in robot.output) == already_has_a_parent
