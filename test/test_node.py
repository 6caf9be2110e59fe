"""The node as a process, on real rclpy. Nothing here needs more of ROS than its wheels."""

import itertools
from dataclasses import replace

import pytest

pytest.importorskip("rclpy", reason="needs rclpy: source ROS 2, or run `make test-node`")

import numpy as np
from rcl_interfaces.srv import DescribeParameters, GetParameters, SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import ReliabilityPolicy
from robot import NO_TF, PATIENCE_S, assert_published, library_estimates, message_of, warehouse_scans
from sensor_msgs.msg import Imu, PointCloud2

from mola_lo_py import Config
from mola_lo_py.files.kitti import open_kitti
from mola_lo_py.simulation import Scenario, Simulation


@pytest.fixture(scope="module")
def scans():
    return warehouse_scans()


def test_large_real_scans_all_arrive_and_give_the_librarys_result(kitti_dir, robot):
    robot.start(*NO_TF, "-p", "node.shift_uptime_stamps:=false")
    scans = list(itertools.islice(open_kitti(kitti_dir / "kitti-odom-01").scans(), 15))
    messages = [message_of(scan) for scan in scans]
    assert min(len(message.data) for message in messages) > 1e6  # Best effort would lose these.
    expected = library_estimates(scans)
    robot.play(messages, expected, robot.connect(PointCloud2, "points"))
    assert_published(robot.odometry, expected)
    assert robot.odometry[-1].pose.pose.position.x > 10


def test_scans_and_sound_imu_samples_give_the_librarys_result_without_compiling_and_sigint_exits_with_zero(robot):
    robot.start(*NO_TF)
    together = {"lidar_xyz": (0, 0, 0.5), "imu_xyz": (0, 0, 0.5), "imu_rpy_deg": (0, 0, 0)}
    simulation = Simulation(Scenario("warehouse", lidar="spin16", columns=512, duration_s=4, rest_s=1, **together))
    measurements = list(simulation.measurements())
    expected = library_estimates(measurements)
    points, imu = robot.connect(PointCloud2, "points"), robot.connect(Imu, "imu")
    messages = list(map(message_of, measurements))
    messages[500:500] = [Imu(), message_of(measurements[0]._replace(acceleration=np.full(3, np.nan)))]
    robot.play(messages, expected, points, imu)
    robot.wait_for_diagnostic("input", lambda report: report["malformed_messages"] == "2")
    assert robot.interrupt() == 0
    assert_published(robot.odometry, expected)
    before, _, after = robot.raw_output.partition("Ready")
    assert "[cache]" in before and "[cache]" not in after


def test_sigint_ends_a_node_that_is_still_compiling(robot, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(robot.folder / "empty"))
    robot.start(*NO_TF)
    robot.wait_for_output("Compiling kernels")
    assert robot.interrupt() == 0 and "Ready" not in robot.output


def test_a_best_effort_publisher_is_heard_and_a_reliable_one_after_it_is_matched_again(robot, scans):
    robot.start(*NO_TF, "-p", "use_imu:=false")
    points = robot.connect(PointCloud2, "points", ReliabilityPolicy.BEST_EFFORT)
    robot.stream(map(message_of, scans), points, until=lambda: len(robot.odometry) >= 5)
    robot.node.destroy_publisher(points)
    robot.connect(PointCloud2, "points")

    def subscribed():
        return [info.qos_profile.reliability for info in robot.node.get_subscriptions_info_by_topic("points")]

    robot.wait_until(lambda: subscribed() == [ReliabilityPolicy.RELIABLE])


def test_malformed_repeated_foreign_and_missing_clouds_are_counted_and_the_node_lives(robot, scans):
    robot.start(*NO_TF, "-r", "points:=/front/cloud")
    truncated, without_z, oversized = (message_of(scans[12]) for _ in range(3))
    truncated.data = truncated.data[:1000]
    without_z.fields = without_z.fields[:2]
    oversized.height = oversized.width = 2**32 - 1
    repeated, foreign = message_of(scans[11]), message_of(scans[0], lidar_frame="rear_lidar")
    sound = scans[:16] + scans[17:]
    messages, expected = [message_of(scan) for scan in sound], library_estimates(sound)
    messages[12:12] = [truncated, without_z, oversized, PointCloud2(), repeated, foreign]
    robot.play([PointCloud2(), *messages], expected, robot.connect(PointCloud2, "/front/cloud"))
    assert_published(robot.odometry, expected)
    assert "malformed" in robot.output and "rear_lidar" in robot.output
    counts = {"malformed_messages": "5", "foreign_frame_messages": "1", "misstamped_scans": "1", "scan_gaps": "1"}
    robot.wait_for_diagnostic("input", lambda report: counts.items() <= report.items())


def test_livox_custom_messages_are_found_and_read(robot):
    livox = pytest.importorskip("livox_ros_driver2.msg", reason="needs the messages of Livox's driver")
    robot.start(*NO_TF, "-p", "use_imu:=false")
    scans, messages = [], []
    for scan in Simulation(Scenario("room", lidar="mid360", duration_s=0.8)).scans():
        points, offsets_ns = scan.points[::4].astype(np.float32), np.rint(scan.time_offsets[::4] * 1e9).astype(int)
        rows = zip(offsets_ns.tolist(), points.tolist(), strict=True)
        listed = [livox.CustomPoint(offset_time=offset_ns, x=x, y=y, z=z) for offset_ns, (x, y, z) in rows]
        header = message_of(scan).header
        messages.append(livox.CustomMsg(header=header, timebase=scan.stamp_ns, point_num=len(listed), points=listed))
        scans.append(replace(scan, points=points, time_offsets=offsets_ns * 1e-9))
    expected = library_estimates(scans)
    robot.play(messages, expected, robot.connect(livox.CustomMsg, "/livox/lidar"))
    assert_published(robot.odometry, expected)


def test_an_imu_that_starts_late_in_an_unknown_frame_is_named_and_left_out(robot, scans):
    robot.start(*NO_TF)
    expected = library_estimates(scans)
    points, imu = robot.connect(PointCloud2, "points"), robot.connect(Imu, "imu")
    robot.play(map(message_of, scans[:10]), [each for each in expected if each.stamp_ns <= scans[9].end_ns], points)
    sample = Imu(header=message_of(scans[9], lidar_frame="imu_link").header)
    sample.angular_velocity.z = 3.0
    imu.publish(sample)
    robot.wait_for_output("'imu_link'")
    robot.play(map(message_of, scans[10:]), expected, points)
    assert_published(robot.odometry, expected)


def test_a_parameter_file_takes_effect_and_every_setting_is_declared(robot, scans):
    file = robot.folder / "robot.yaml"
    file.write_text(
        "lidar_odometry:\n  ros__parameters:\n    odom_frame: start\n    lidar_topic: /ouster/points\n"
        "    threads: 1\n    registration:\n      method: vgicp\n"
    )
    robot.start(*NO_TF, "--params-file", file)
    config = Config().update({"threads": 1, "registration.method": "vgicp"})
    expected = library_estimates(scans, config)
    robot.play(map(message_of, scans), expected, robot.connect(PointCloud2, "/ouster/points"))
    assert_published(robot.odometry, expected, frames=("start", "lidar"))
    assert "registration.method=vgicp" in robot.output

    settings = list(config.settings())
    described = robot.call(DescribeParameters, "describe_parameters", names=[leaf.key for leaf in settings])
    assert [each.description for each in described.descriptors] == [leaf.description for leaf in settings]
    assert robot.call(GetParameters, "get_parameters", names=["threads"]).values[0].integer_value == 1
    change = Parameter("odom_frame", value="elsewhere").to_parameter_msg()
    assert not robot.call(SetParameters, "set_parameters", parameters=[change]).results[0].successful


@pytest.mark.parametrize(
    ("arguments", "named"),
    [
        (["-p", "registration.metod:=gicp"], "'registration.method'"),
        (["-p", "lidar_topic:=my cloud"], "my cloud"),
        (["--params-file", "absent.yaml"], "absent.yaml"),
        (["-p", "odom_frame:=lidar"], "two different frames"),
        (["-p", "map:=absent.pcd"], "absent.pcd"),
        (["threads:=1"], "needs -p"),
        (["--", "-p", "threads:=1"], "after --ros-args"),
    ],
)
def test_a_mistake_ends_the_node_with_a_line_that_names_it(robot, arguments, named):
    robot.start(*NO_TF, *arguments)
    assert robot.process.wait(PATIENCE_S) == 1
    ours = [line for line in robot.output.splitlines() if line.startswith("lidar_odometry: ")]
    assert len(ours) == 1 and named in ours[0]
