"""Play a simulated drive to the node in real time, over DDS, and report what came back."""

import argparse
import array
import os
import runpy
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import rclpy
from diagnostic_msgs.msg import DiagnosticArray
from nav_msgs.msg import Odometry
from rclpy.qos import QoSProfile, ReliabilityPolicy
from scipy.spatial.transform import Rotation
from sensor_msgs.msg import Imu, PointCloud2, PointField
from tqdm import tqdm

from mola_lo_py import InputError
from mola_lo_py.files import metrics
from mola_lo_py.ros.messages import header
from mola_lo_py.ros.node import cheapest_executor
from mola_lo_py.sensors.memory import keep_freed_memory
from mola_lo_py.sensors.timing import header_stamp_ns
from mola_lo_py.simulation import Scenario, Simulation

LARGE_CLOUDS = runpy.run_path(str(Path(__file__).parents[1] / "launch/large_clouds.py"))["environment"]()
PERIOD_NS = 10**8
POINT_STEP = 48  # As an Ouster's driver sends them, like the offsets below.
FIELDS = [
    *(PointField(name=name, offset=4 * i, datatype=PointField.FLOAT32, count=1) for i, name in enumerate("xyz")),
    PointField(name="intensity", offset=16, datatype=PointField.FLOAT32, count=1),
    PointField(name="t", offset=20, datatype=PointField.UINT32, count=1),
]
STORED_WORDS = [0, 1, 2, 4, 5]  # The 4-byte words of a point that those fields fill.
PATIENCE_S = 300


def main():
    parser = argparse.ArgumentParser(prog="python -m benchmarks.live", description=__doc__)
    parser.add_argument("--seconds", type=int, default=20, help="default: 20; a minute of 64x1024 takes 0.8 GB of disk")
    parser.add_argument("--beams", type=int, choices=(16, 32, 64, 128), default=64)
    parser.add_argument("--columns", type=int, default=1024)
    parser.add_argument("--imu-hz", type=int, default=400)
    parser.add_argument("--best-effort", action="store_true", help="publish best effort instead of reliable")
    parser.add_argument("--no-profile", action="store_true", help="leave Fast DDS at its defaults")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="a setting of the node")
    args = parser.parse_args()
    if args.seconds < 5:
        parser.error("--seconds must be at least 5")
    choices = {"duration_s": args.seconds, "columns": args.columns, "imu_rate_hz": args.imu_hz}
    try:
        simulation = Simulation(Scenario("street", lidar=f"spin{args.beams}", **choices))
    except InputError as error:
        parser.error(str(error))

    with tempfile.TemporaryDirectory() as folder:
        keep_to_this_machine(folder)
        os.environ.update({} if args.no_profile else LARGE_CLOUDS)
        drive = Drive(simulation, args.beams, Path(folder, "scans"))
        keep_freed_memory()
        rclpy.init(args=[])
        robot = Robot(node_command(simulation, args.set), args.best_effort)
        try:
            robot.play(drive)
        finally:
            status = robot.close()
    return report(args, drive, robot, status)


def keep_to_this_machine(log_folder):
    os.environ.update(ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST", ROS_DOMAIN_ID=str(1 + os.getpid() % 100))
    os.environ.update(ROS_STATIC_PEERS="", ROS_DISCOVERY_SERVER="", ROS_LOG_DIR=log_folder)
    if os.environ.get("ROS_DISTRO") == "humble":
        os.environ["ROS_LOCALHOST_ONLY"] = "1"
    os.environ.setdefault("AMENT_PREFIX_PATH", sys.prefix)


def node_command(simulation, settings):
    parameters = ["publish_tf=false"]
    for name, pose in (("lidar", simulation.T_base_lidar), ("imu", simulation.T_base_imu)):
        values = [*pose[:3, 3], *Rotation.from_matrix(pose[:3, :3]).as_euler("xyz", degrees=True)]
        parameters.append(f"mounts.{name}_xyz_rpy_deg={' '.join(map(str, values))}")
    options = [word for each in [*parameters, *settings] for word in ("-p", each.replace("=", ":=", 1))]
    return [sys.executable, "-m", "mola_lo_py.ros", "--ros-args", *options]


class Drive:
    """Simulated beforehand, into a file, so that ray tracing does not compete with the node."""

    def __init__(self, simulation, beams, file):
        self.simulation = simulation
        self.samples = list(simulation.imu())
        self.shape = beams, simulation.scenario.columns
        self._words = np.memmap(file, np.uint32, "w+", shape=(simulation.num_scans, *self.shape, len(STORED_WORDS)))
        offsets_ns = np.arange(self.shape[1]) * PERIOD_NS // self.shape[1]
        for index in tqdm(range(simulation.num_scans), "Simulating", unit="scan", disable=None):
            scan, words = simulation.scan(index), self._words[index]
            floats = np.full((*self.shape, 4), np.nan, np.float32)  # A miss is NaN.
            columns = np.rint(scan.time_offsets * 1e9 / PERIOD_NS * self.shape[1]).astype(int)
            floats[scan.rings, columns] = np.column_stack([scan.points, scan.intensities])
            words[..., :4], words[..., 4] = floats.view(np.uint32), offsets_ns
        self._words.flush()
        self._data = array.array("B", bytes(beams * self.shape[1] * POINT_STEP))

    def cloud(self, index):
        """It is valid until the next call."""
        height, width = self.shape
        np.frombuffer(self._data, np.uint32).reshape(height, width, -1)[..., STORED_WORDS] = self._words[index]
        sizes = {"height": height, "width": width, "point_step": POINT_STEP, "row_step": width * POINT_STEP}
        stamp_ns = self.simulation.start_ns + index * PERIOD_NS
        return PointCloud2(header=header(stamp_ns, "lidar"), fields=FIELDS, data=self._data, **sizes)


class Robot:
    """Publishes the sensors, listens to the node, and watches its process."""

    def __init__(self, command, best_effort):
        self._node, self._executor = rclpy.create_node("robot"), cheapest_executor()
        reliability = ReliabilityPolicy.BEST_EFFORT if best_effort else ReliabilityPolicy.RELIABLE
        self._points = self._node.create_publisher(PointCloud2, "points", QoSProfile(depth=10, reliability=reliability))
        self._imu = self._node.create_publisher(Imu, "imu", QoSProfile(depth=1000, reliability=reliability))
        self._node.create_subscription(Odometry, "lidar_odometry/odom", self._on_odometry, 100)
        self._node.create_subscription(DiagnosticArray, "diagnostics", self._on_diagnostics, 10)
        self._executor.add_node(self._node)
        self.sent, self.received, self.poses, self.usage, self.diagnostics = [], [], [], [], {}
        self._process = subprocess.Popen(command)

    def play(self, drive):
        deadline = time.monotonic() + PATIENCE_S
        while not (self.diagnostics and self._points.get_subscription_count()):
            if time.monotonic() > deadline:
                raise SystemExit("The node did not connect.")
            self._spin_until(time.monotonic() + 0.1)
        self._spin_until(time.monotonic() + 1)
        started, start_ns = time.monotonic(), drive.simulation.start_ns
        for sample in tqdm(drive.samples, "Playing", unit="sample", disable=None):
            self._spin_until(started + (sample.stamp_ns - start_ns) * 1e-9)
            message = Imu(header=header(sample.stamp_ns, "imu"))
            a, w = message.linear_acceleration, message.angular_velocity
            a.x, a.y, a.z, w.x, w.y, w.z = *sample.acceleration.tolist(), *sample.angular_velocity.tolist()
            self._imu.publish(message)
            if sample.stamp_ns >= start_ns + (len(self.sent) + 1) * PERIOD_NS:
                cloud = drive.cloud(len(self.sent))
                self.usage.append(usage(self._process.pid))
                self.sent.append(time.monotonic())
                self._points.publish(cloud)
        self._spin_until(time.monotonic() + 2.5)

    def close(self):
        self._process.send_signal(signal.SIGINT)
        status = self._process.wait(PATIENCE_S)
        self._executor.shutdown()
        self._node.destroy_node()
        rclpy.try_shutdown()
        return status

    def _spin_until(self, deadline):
        if self._process.poll() is not None:
            raise SystemExit("The node has ended.")
        while (left_s := deadline - time.monotonic()) > 0:
            self._executor.spin_once(timeout_sec=left_s)

    def _on_odometry(self, message):
        self.received.append((header_stamp_ns(message), time.monotonic()))
        p, q = message.pose.pose.position, message.pose.pose.orientation
        self.poses.append((p.x, p.y, p.z, q.x, q.y, q.z, q.w))

    def _on_diagnostics(self, message):
        self.diagnostics = {pair.key: pair.value for status in message.status for pair in status.values}


def usage(pid):
    """The time now, and the process's CPU seconds and resident megabytes."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    cpu_s = (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")
    return time.monotonic(), cpu_s, int(fields[21]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def report(args, drive, robot, status):
    if not robot.received:
        print("No odometry came.")
        return 1
    simulation = drive.simulation
    stamps_ns, times = map(np.array, zip(*robot.received, strict=True))
    scans = (stamps_ns - simulation.start_ns) // PERIOD_NS
    median, p99, worst = 1e3 * np.percentile(times - np.array(robot.sent)[scans], (50, 99, 100))
    poses, values = np.tile(np.eye(4), (len(scans), 1, 1)), np.array(robot.poses)
    poses[:, :3, 3], poses[:, :3, :3] = values[:, :3], Rotation.from_quat(values[:, 3:]).as_matrix()
    ate_m = metrics.ate(poses, simulation.T_world_base(stamps_ns))
    seconds, cpu_s, megabytes = np.transpose(robot.usage)
    fifths = ", ".join(f"{part.max():.0f}" for part in np.array_split(megabytes, 5))
    size_mb, kind = np.prod(drive.shape) * POINT_STEP / 1e6, "best effort" if args.best_effort else "reliable"
    lost = len(robot.sent) - scans[0] - len(scans)
    counted = ", ".join(f"{name} {robot.diagnostics[name]}" for name in ("dropped_scans", "scan_gaps"))
    print(f"Input     {args.beams}x{args.columns} clouds of {size_mb:.1f} MB at 10 Hz, IMU at {args.imu_hz} Hz, {kind}")
    print(f"Scans     {len(robot.sent)} sent, {scans[0]} before the first odometry, {lost} lost after it ({counted})")
    print(f"Latency   median {median:.1f} ms, p99 {p99:.1f} ms, worst {worst:.1f} ms")
    print(f"          of which in the node: median {float(robot.diagnostics['latency_median_ms']):.1f} ms, at the end")
    print(f"CPU       {100 * np.ptp(cpu_s) / np.ptp(seconds):.0f} % of one core, over {np.ptp(seconds):.1f} s")
    print(f"Memory    {fifths} MB at most in each fifth of the run")
    print(f"Accuracy  ATE {ate_m:.3f} m over {simulation.length_m:.0f} m")
    print(f"Exit      status {status} on SIGINT")
    return int(status != 0)


if __name__ == "__main__":
    sys.exit(main())
