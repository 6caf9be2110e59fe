"""For the node's tests: the node as a process, and a robot that talks to it over real DDS."""

import array
import functools
import itertools
import os
import runpy
import signal
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import rclpy
from ament_index_python import get_package_share_path, get_packages_with_prefixes
from builtin_interfaces.msg import Time
from diagnostic_msgs.msg import DiagnosticArray
from geometry_msgs.msg import Quaternion, Transform, TransformStamped, Vector3
from nav_msgs.msg import Odometry
from rclpy.executors import SingleThreadedExecutor
from rclpy.qos import QoSProfile, ReliabilityPolicy
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import Imu, PointCloud2, PointField
from std_msgs.msg import Header

from mola_lo_py import Config, LidarOdometry
from mola_lo_py.simulation import Scenario, Simulation

NODE = (sys.executable, "-m", "mola_lo_py.ros", "--ros-args")
NO_TF = ("-p", "base_frame:=lidar", "-p", "publish_tf:=false")
UNHURRIED = ("-p", "node.queued_scans:=100")  # So that a busy machine drops nothing.
PATIENCE_S = 120  # Only a failing test waits this long. It covers compiling on a busy machine.

large_cloud_environment = runpy.run_path(str(Path(__file__).parents[1] / "launch/large_clouds.py"))["environment"]
_domains = itertools.count(os.getpid())


def needs_colcon_build():
    """Never at a module's level: launch_testing imports each module, and a skip there ends the whole collection."""
    if "mola_lo_py" not in get_packages_with_prefixes():
        pytest.skip("needs `colcon build` and its install/setup.bash")


def unhurried(folder):
    """A parameter file that does what `UNHURRIED` does."""
    file = Path(folder, "unhurried.yaml")
    file.write_text("/**:\n  ros__parameters:\n    node.queued_scans: 100\n")
    return str(file)


def enter_own_domain(folder, monkeypatch):
    monkeypatch.setenv("ROS_DOMAIN_ID", str(1 + next(_domains) % 100))
    monkeypatch.setenv("ROS_AUTOMATIC_DISCOVERY_RANGE", "LOCALHOST")
    if os.environ.get("ROS_DISTRO") == "humble":
        monkeypatch.setenv("ROS_LOCALHOST_ONLY", "1")
    for name in ("ROS_STATIC_PEERS", "ROS_DISCOVERY_SERVER"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("ROS_LOG_DIR", str(folder))
    monkeypatch.setenv("AMENT_PREFIX_PATH", os.environ.get("AMENT_PREFIX_PATH", sys.prefix))


@functools.cache
def warehouse_scans():
    return list(Simulation(Scenario("warehouse", lidar="spin16", columns=512, duration_s=2)).scans())


@functools.cache
def surveyed_room():
    """A walk's simulation, its scans, and a map in the world's frame, made from the true poses of a denser lidar."""
    walk = Scenario("room", "robot", "spin32", columns=256, duration_s=4, room_size_m=12, traffic=0)
    simulation, survey = Simulation(walk), Simulation(replace(walk, lidar="spin128", columns=512, instant_sweep=True))
    surfaces = []
    for scan in map(survey.scan, range(0, survey.num_scans, 8)):
        T_world_lidar = survey.T_world_base(scan.end_ns) @ survey.T_base_lidar
        surfaces.append(scan.points @ T_world_lidar[:3, :3].T + T_world_lidar[:3, 3])
    return simulation, list(simulation.scans()), np.concatenate(surfaces)


def included(name, **arguments):
    """One of the installed launch files, for launch_testing."""
    from launch.actions import IncludeLaunchDescription
    from launch.launch_description_sources import PythonLaunchDescriptionSource

    source = PythonLaunchDescriptionSource(str(get_package_share_path("mola_lo_py") / "launch" / name))
    return IncludeLaunchDescription(source, launch_arguments=arguments.items())


def quick_to_discover(profile, folder):
    """A copy of a Fast DDS profile that announces itself five times a second. Every 3 s would double a test's time."""
    period = "<leaseAnnouncement><sec>0</sec><nanosec>200000000</nanosec></leaseAnnouncement>"
    builtin = f"<builtin><discovery_config>{period}</discovery_config></builtin>"
    copy = folder / "fastdds.xml"
    copy.write_text(Path(profile).read_text().replace("<rtps>", f"<rtps>{builtin}"))
    return str(copy)


class Robot:
    def __init__(self, folder):
        self.folder = folder
        self.process = None
        self._context = rclpy.Context()
        self._context.init(args=[])
        with pytest.MonkeyPatch.context() as patch:  # As the manual advises for a driver. The node gets none from here.
            for name, value in large_cloud_environment().items():
                patch.setenv(name, quick_to_discover(value, folder))
            self.node = rclpy.create_node("robot", context=self._context)
        self._executor = SingleThreadedExecutor(context=self._context)
        self._executor.add_node(self.node)
        self.odometry = self.listen(Odometry, "/lidar_odometry/odom")
        self._diagnostics = self.listen(DiagnosticArray, "/diagnostics")

    def listen(self, message_type, topic):
        """A list that fills while the robot waits."""
        messages = []
        self.node.create_subscription(message_type, topic, messages.append, 1000)
        return messages

    def start(self, *arguments, command=(*NODE, *UNHURRIED)):
        # Numba then prints a line for each kernel that it loads or compiles.
        environment = os.environ | {"NUMBA_DEBUG_CACHE": "1", "PYTHONUNBUFFERED": "1"}
        environment.pop("PYTHONDONTWRITEBYTECODE", None)  # It would add half a second to every start.
        with (self.folder / "output").open("w") as output:
            options = {"cwd": self.folder, "env": environment, "stdout": output, "stderr": output}
            self.process = subprocess.Popen([*command, *arguments], start_new_session=True, **options)

    @property
    def output(self):
        """Without Numba's lines."""
        return "\n".join(line for line in self.raw_output.splitlines() if "[cache]" not in line)

    @property
    def raw_output(self):
        return (self.folder / "output").read_text() if self.process else ""

    def wait_until(self, condition):
        deadline = time.monotonic() + PATIENCE_S
        while not condition():
            assert (self.process is None or self.process.poll() is None) and time.monotonic() < deadline, self.output
            self._executor.spin_once(timeout_sec=0.01)

    def wait_for_output(self, text):
        self.wait_until(lambda: text in self.output)

    def wait_for_diagnostic(self, subject, condition):
        """The first report on `subject` that meets the condition: its values, with `level` and `message`."""

        def matching():
            statuses = [each for array in self._diagnostics for each in array.status if each.name.endswith(subject)]
            reports = [
                {"level": each.level, "message": each.message} | {pair.key: pair.value for pair in each.values}
                for each in statuses
            ]
            return next(filter(condition, reports), None)

        self.wait_until(matching)
        return matching()

    def connect(self, message_type, topic, reliability=ReliabilityPolicy.RELIABLE):
        """A publisher that the node hears, once the robot hears the node too."""
        publisher = self.node.create_publisher(message_type, topic, QoSProfile(depth=1000, reliability=reliability))
        self.wait_until(lambda: publisher.get_subscription_count() and self._diagnostics)
        if self.process:
            self.wait_for_output(f"Reading {publisher.topic_name},")
        return publisher

    def play(self, messages, expected, points, imu=None):
        """As fast as the node answers. Clouds get no farther ahead than it would wait for the IMU."""
        for message in messages:
            if isinstance(message, Imu):
                imu.publish(message)
                continue
            points.publish(message)
            due_ns = stamp_ns(message) - (3 * 10**8 if imu else 10**9)
            self.wait_for_odometry(sum(estimate.stamp_ns < due_ns for estimate in expected))
        self.wait_for_odometry(len(expected))

    def stream(self, messages, points, imu=None, *, until):
        """At a lidar's rate, whatever the node does, and over again until the condition holds."""
        endless = itertools.cycle(messages)

        def send_sweep():
            while isinstance(message := next(endless), Imu):
                imu.publish(message)
            points.publish(message)

        timer = self.node.create_timer(0.1, send_sweep)
        self.wait_until(until)
        self.node.destroy_timer(timer)

    def wait_for_odometry(self, count):
        self.wait_until(lambda: len(self.odometry) >= count)

    def call(self, service_type, name, **request):
        client = self.node.create_client(service_type, f"/lidar_odometry/{name}")
        self.wait_until(client.service_is_ready)
        future = client.call_async(service_type.Request(**request))
        self.wait_until(future.done)
        return future.result()

    def interrupt(self):
        """As Ctrl-C does. Returns the exit status."""
        os.killpg(self.process.pid, signal.SIGINT)
        return self.process.wait(PATIENCE_S)

    def close(self):
        """Whatever a test has sent, the node must not have failed, nor compiled once it was ready."""
        if self.process is not None and self.process.poll() is None:
            with suppress(subprocess.TimeoutExpired):
                self.interrupt()  # A killed node would leave its shared memory behind.
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()
        self._executor.shutdown()
        self.node.destroy_node()
        self._context.shutdown()
        assert "Traceback" not in self.output, self.output
        assert "[cache]" not in (later := self.raw_output.partition("Ready")[2]), later


def stamp_ns(message):
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec


def message_of(measurement, lidar_frame="lidar", imu_frame="lidar"):
    stamp = Time(sec=measurement.stamp_ns // 10**9, nanosec=measurement.stamp_ns % 10**9)
    if hasattr(measurement, "acceleration"):
        return Imu(
            header=Header(stamp=stamp, frame_id=imu_frame),
            linear_acceleration=vector(measurement.acceleration),
            angular_velocity=vector(measurement.angular_velocity),
        )
    fields = [PointField(name=axis, offset=4 * i, datatype=PointField.FLOAT32, count=1) for i, axis in enumerate("xyz")]
    columns = [np.ascontiguousarray(measurement.points, "<f4").view(np.uint8)]
    if measurement.time_offsets is not None:
        fields.append(PointField(name="time", offset=12, datatype=PointField.FLOAT64, count=1))
        columns.append(measurement.time_offsets.astype("<f8")[:, None].view(np.uint8))
    rows = np.hstack(columns)
    return PointCloud2(
        header=Header(stamp=stamp, frame_id=lidar_frame),
        height=1,
        width=len(rows),
        fields=fields,
        point_step=rows.shape[1],
        row_step=rows.size,
        data=array.array("B", rows.tobytes()),
    )


def vector(values):
    return Vector3(**dict(zip("xyz", values.tolist(), strict=True)))


def link(parent, child, T_parent_child):
    x, y, z, w = Rotation.from_matrix(T_parent_child[:3, :3]).as_quat().tolist()
    transform = Transform(translation=vector(T_parent_child[:3, 3]), rotation=Quaternion(x=x, y=y, z=z, w=w))
    return TransformStamped(header=Header(frame_id=parent), child_frame_id=child, transform=transform)


def mount_parameters(simulation):
    def text(pose):
        return " ".join(map(str, [*pose[:3, 3], *Rotation.from_matrix(pose[:3, :3]).as_euler("xyz", degrees=True)]))

    mounts = {"lidar": simulation.T_base_lidar, "imu": simulation.T_base_imu}
    return [word for name, pose in mounts.items() for word in ("-p", f"mounts.{name}_xyz_rpy_deg:={text(pose)}")]


def library_estimates(measurements, config=None, **mounts):
    """What the node must publish, with no message and no pipeline in between."""
    odometry, estimates = LidarOdometry(config or Config(), **mounts), []
    for each in measurements:
        if hasattr(each, "acceleration"):
            odometry.add_imu(each.stamp_ns, each.acceleration, each.angular_velocity)
        else:
            estimates.append(odometry.add_scan(each.stamp_ns, each.points, each.time_offsets))
    return [estimate for estimate in estimates if estimate.status != "initializing"]


def matrix(position, orientation):
    pose = np.eye(4)
    pose[:3, :3] = Rotation.from_quat([orientation.x, orientation.y, orientation.z, orientation.w]).as_matrix()
    pose[:3, 3] = position.x, position.y, position.z
    return pose


def pose_of(odometry):
    return matrix(odometry.pose.pose.position, odometry.pose.pose.orientation)


def twist_of(odometry):
    v, w = odometry.twist.twist.linear, odometry.twist.twist.angular
    return [v.x, v.y, v.z, w.x, w.y, w.z]


def assert_published(messages, estimates, frames=("odom", "lidar")):
    assert len(estimates) >= 5
    np.testing.assert_equal([stamp_ns(message) for message in messages], [estimate.stamp_ns for estimate in estimates])
    for message, estimate in zip(messages, estimates, strict=True):
        assert (message.header.frame_id, message.child_frame_id) == frames
        np.testing.assert_allclose(pose_of(message), estimate.pose, atol=1e-6)
        np.testing.assert_allclose(twist_of(message), estimate.twist, atol=1e-5)
        for sent, wanted in ((message.pose, estimate.covariance), (message.twist, estimate.twist_covariance)):
            np.testing.assert_allclose(sent.covariance.reshape(6, 6), wanted, atol=1e-4 * wanted.max())
