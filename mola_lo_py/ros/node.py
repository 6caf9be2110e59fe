"""The node: topics in, odometry out."""

import logging

from nav_msgs.msg import Odometry
from rclpy.clock import Clock, ClockType
from rclpy.node import Node
from sensor_msgs.msg import Imu, PointCloud2

from mola_lo_py.estimate import Estimate
from mola_lo_py.ros.frames import Frames
from mola_lo_py.ros.intake import MOST_HELD_CLOUDS, Intake
from mola_lo_py.ros.logs import show_package_logs
from mola_lo_py.ros.messages import odometry_message
from mola_lo_py.ros.parameters import declare_config
from mola_lo_py.ros.subscription import MatchedSubscription
from mola_lo_py.sensors.mounts import frame_name
from mola_lo_py.warmup import warm_up

log = logging.getLogger(__name__)

_CLOUD_QUEUE = 20
_IMU_QUEUE = 1000
_TICK_S = 0.1
_ROS_TIME_LIMIT_NS = 2**31 * 10**9


class LidarOdometryNode(Node):
    """Making one checks its parameters and compiles its kernels, which may take a while."""

    def __init__(self) -> None:
        super().__init__("lidar_odometry", automatically_declare_parameters_from_overrides=True)
        show_package_logs(self)
        self._config = declare_config(self)
        if self._config.imu_gravity_correction.odometry_attitude.enabled:
            log.warning("odometry_attitude is enabled, but the node reads no external odometry.")
        warm_up(self._config)
        self._frames = Frames(self, self._config)
        self._intake = Intake(self._config, self._frames.mounts)
        # Deep enough for the estimates of all held clouds at once.
        self._odometry = self.create_publisher(Odometry, "~/odom", MOST_HELD_CLOUDS)
        self._inputs: list[MatchedSubscription] = []
        self._published_ns: int | None = None

    def start(self) -> None:
        """Subscribe, and say that the node is ready."""
        points = "points" if self._config.lidar_topic == "auto" else self._config.lidar_topic
        self._inputs.append(MatchedSubscription(self, PointCloud2, points, _CLOUD_QUEUE, self._on_cloud))
        if self._config.use_imu:
            imu = "imu" if self._config.imu_topic == "auto" else self._config.imu_topic
            self._inputs.append(MatchedSubscription(self, Imu, imu, _IMU_QUEUE, self._on_imu))
        # The node's own clock stands still under use_sim_time until /clock is published.
        self.create_timer(_TICK_S, self._on_tick, clock=Clock(clock_type=ClockType.STEADY_TIME))
        topics = " and ".join(subscription.topic for subscription in self._inputs)
        log.info("Ready: reading %s, publishing %s.", topics, self._odometry.topic_name)

    def _on_cloud(self, message: PointCloud2) -> None:
        self._publish(self._intake.add_cloud(message))

    def _on_imu(self, message: Imu) -> None:
        self._publish(self._intake.add_imu(message))

    def _on_tick(self) -> None:
        for subscription in self._inputs:
            subscription.match_publishers()
        self._publish(self._intake.try_to_start())

    def _publish(self, estimates: list[Estimate]) -> None:
        for estimate in estimates:
            if self._is_for_consumers(estimate):
                self._published_ns = estimate.stamp_ns
                message = odometry_message(estimate, frame_name(self._config.odom_frame), self._intake.pose_frame)
                self._odometry.publish(message)
                self._frames.broadcast(message)

    def _is_for_consumers(self, estimate: Estimate) -> bool:
        provisional = estimate.status == "initializing"  # Its frame will jump.
        repeated = estimate.stamp_ns == self._published_ns  # From a stale scan; a filter would fuse it twice.
        return not (provisional or repeated) and abs(estimate.stamp_ns) < _ROS_TIME_LIMIT_NS
