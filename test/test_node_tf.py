"""The node's mounts and its transform, on the real tf2_ros."""

import pytest

pytest.importorskip("tf2_ros", reason="needs tf2_ros, which rclpy's wheels lack: source ROS 2")

import numpy as np
from diagnostic_msgs.msg import DiagnosticStatus
from robot import assert_published, library_estimates, link, matrix, message_of, pose_of, stamp_ns
from scipy.spatial import cKDTree
from sensor_msgs.msg import Imu, PointCloud2
from std_srvs.srv import Trigger
from tf2_msgs.msg import TFMessage
from tf2_ros import StaticTransformBroadcaster, TransformBroadcaster

from mola_lo_py.simulation import Scenario, Simulation


@pytest.fixture
def robot(robot):
    robot.transforms = []
    robot.node.create_subscription(TFMessage, "/tf", lambda tf: robot.transforms.extend(tf.transforms), 100)
    return robot


@pytest.fixture(scope="module")
def simulation():
    mount = {"lidar_xyz": (0.4, -0.2, 0.6), "lidar_rpy_deg": (0, 10, 90)}
    return Simulation(Scenario("warehouse", lidar="spin16", columns=512, duration_s=4, rest_s=1, **mount))


@pytest.fixture(scope="module")
def scans(simulation):
    return [simulation.scan(index) for index in range(20, 35)]


def announce(robot, *links):
    """Static transforms, each as (parent, child, T_parent_child)."""
    StaticTransformBroadcaster(robot.node).sendTransform([link(*each) for each in links])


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


def test_the_transform_can_come_at_the_imus_rate(robot, simulation):
    robot.start("-p", "node.imu_rate_output:=true")
    announce(robot, ("base_link", "lidar", simulation.T_base_lidar), ("base_link", "imu", simulation.T_base_imu))
    measurements = list(simulation.measurements())
    messages, last_sweep = [message_of(each, imu_frame="imu") for each in measurements], -20
    expected = library_estimates(measurements, T_base_lidar=simulation.T_base_lidar, T_base_imu=simulation.T_base_imu)
    points, imu = robot.connect(PointCloud2, "points"), robot.connect(Imu, "imu")
    robot.play(messages[:last_sweep], expected[:-1], points, imu)
    for sample in (each for each in messages[last_sweep:] if isinstance(each, Imu)):
        imu.publish(sample)
        robot.wait_until(lambda sample=sample: robot.transforms[-1].header.stamp == sample.header.stamp)
    assert (np.diff(list(map(stamp_ns, robot.transforms))) > 0).all()
    last = robot.transforms[-1].transform
    np.testing.assert_allclose(matrix(last.translation, last.rotation), expected[-1].pose, atol=0.03)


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


def test_both_frames_can_be_named_and_the_map_is_left_to_a_slam_node(robot, simulation, scans):
    robot.start("-p", "base_frame:=base_footprint", "-p", "odom_frame:=lidar_odom")
    T_footprint_base = np.eye(4)
    T_footprint_base[2, 3] = 0.2
    mounts = ("base_footprint", "base_link", T_footprint_base), ("base_link", "lidar", simulation.T_base_lidar)
    announce(robot, ("map", "lidar_odom", np.eye(4)), *mounts)
    expected = library_estimates(scans, T_base_lidar=T_footprint_base @ simulation.T_base_lidar)
    robot.play(map(message_of, scans), expected, robot.connect(PointCloud2, "points"))
    assert_published(robot.odometry, expected, frames=("lidar_odom", "base_footprint"))
    assert_broadcast(robot)


@pytest.mark.parametrize("already_has_a_parent", [True, False])
def test_nothing_is_broadcast_when_turned_off_or_to_a_frame_with_a_parent(robot, scans, already_has_a_parent):
    robot.start("-p", f"publish_tf:={already_has_a_parent}")
    announce(robot, ("base_footprint", "base_link", np.eye(4)), ("base_link", "lidar", np.eye(4)))
    robot.play(map(message_of, scans), library_estimates(scans), robot.connect(PointCloud2, "points"))
    assert robot.odometry[-1].child_frame_id == "base_link"
    assert not robot.transforms
    assert ("already has the parent 'base_footprint'" in robot.output) == already_has_a_parent


def test_a_parent_that_appears_later_stops_the_broadcast_until_a_reset(robot, scans):
    robot.start("-p", "use_imu:=false")
    announce(robot, ("base_link", "lidar", np.eye(4)))
    points, wheels = robot.connect(PointCloud2, "points"), TransformBroadcaster(robot.node)
    robot.wait_until(lambda: wheels.pub_tf.get_subscription_count() == 2)
    robot.play(map(message_of, scans[:5]), library_estimates(scans[:5]), points)
    assert_broadcast(robot)

    wheels.sendTransform(link("odom", "base_link", np.eye(4)))  # The very names that the node uses.
    robot.wait_until(lambda: len(robot.transforms) == 6)
    robot.play(map(message_of, scans[5:10]), library_estimates(scans[:10]), points)
    report = robot.wait_for_diagnostic("frames", lambda report: report["level"] == DiagnosticStatus.WARN)
    assert "'base_link' already has the parent 'odom'" in report["message"]
    assert len(robot.transforms) <= 7  # One scan may have overtaken the news.

    robot.call(Trigger, "reset")
    robot.play(map(message_of, scans[10:]), [], points)
    robot.wait_until(lambda: len(robot.transforms) >= 11)


@pytest.mark.parametrize("odom_frame", ["lidar_odom", "odom"])
def test_the_inverted_transform_hangs_below_the_base_unless_it_closes_a_loop(robot, scans, odom_frame):
    robot.start("-p", "node.invert_tf:=true", "-p", f"odom_frame:={odom_frame}")
    announce(robot, ("odom", "base_link", np.eye(4)), ("base_link", "lidar", np.eye(4)))
    robot.play(map(message_of, scans), library_estimates(scans), robot.connect(PointCloud2, "points"))
    if odom_frame == "odom":
        assert "close a loop" in robot.output and not robot.transforms
        return
    robot.wait_until(lambda: len(robot.transforms) == len(robot.odometry))
    last = robot.transforms[-1]
    assert (last.header.frame_id, last.child_frame_id) == ("base_link", "lidar_odom")
    T_base_odom = matrix(last.transform.translation, last.transform.rotation)
    np.testing.assert_allclose(T_base_odom @ pose_of(robot.odometry[-1]), np.eye(4), atol=1e-9)


def test_an_imu_that_starts_late_is_used_once_its_mount_is_known(robot, simulation):
    robot.start()
    announce(robot, ("base_link", "lidar", simulation.T_base_lidar), ("base_link", "imu", simulation.T_base_imu))
    points, imu = robot.connect(PointCloud2, "points"), robot.connect(Imu, "imu")
    early = [simulation.scan(index) for index in range(10)]
    robot.play(map(message_of, early), library_estimates(early), points)
    later = [each for each in simulation.measurements() if each.stamp_ns >= simulation.start_ns + 10**9]
    expected = library_estimates([*early, *later], T_base_lidar=simulation.T_base_lidar)
    robot.play((message_of(each, imu_frame="imu") for each in later), expected, points, imu)
    robot.wait_for_diagnostic("estimate", lambda report: report["gravity_sigma_deg"] != "unknown")
    truth = np.linalg.inv(simulation.T_world_base(early[0].end_ns)) @ simulation.T_world_base(expected[-1].stamp_ns)
    np.testing.assert_allclose(pose_of(robot.odometry[-1]), truth, atol=0.05)
    assert "disagrees" not in robot.output


def test_the_scan_and_the_map_are_in_odom(robot, simulation, scans):
    point_cloud2 = pytest.importorskip("sensor_msgs_py.point_cloud2", reason="needs sensor_msgs_py")
    sweeps, maps = (robot.listen(PointCloud2, f"/lidar_odometry/{name}") for name in ("deskewed_scan", "local_map"))
    robot.start("-p", "use_imu:=false")
    announce(robot, ("base_link", "lidar", simulation.T_base_lidar))
    expected = library_estimates(scans, T_base_lidar=simulation.T_base_lidar)
    robot.play(map(message_of, scans), expected, robot.connect(PointCloud2, "points"))
    robot.wait_until(lambda: maps and sweeps and sweeps[-1].header == robot.odometry[-1].header)
    poses = [estimate.pose @ simulation.T_base_lidar for estimate in expected]
    seen = [scan.points @ pose[:3, :3].T + pose[:3, 3] for scan, pose in zip(scans, poses, strict=True)]
    for cloud, source in ((sweeps[-1], seen[-1]), (maps[-1], np.concatenate(seen))):
        points = point_cloud2.read_points_numpy(cloud)
        assert cloud.header.frame_id == "odom" and len(points) > 500
        assert np.median(cKDTree(source).query(points)[0]) < 0.3
