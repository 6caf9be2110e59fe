"""Everything that the node publishes about its estimates."""

import logging
import math
from collections import deque

from geometry_msgs.msg import PoseStamped
from nav_msgs.msg import Odometry, Path
from rclpy.node import Node

from mola_lo_py.config import Config
from mola_lo_py.estimate import Estimate
from mola_lo_py.geometry import Array
from mola_lo_py.notices import Notices
from mola_lo_py.odometry import LidarOdometry
from mola_lo_py.ros.clock_shift import ClockShift, is_uptime
from mola_lo_py.ros.clouds import CloudPublisher
from mola_lo_py.ros.frames import Frames
from mola_lo_py.ros.intake import MOST_HELD_CLOUDS
from mola_lo_py.ros.messages import header, odometry_message
from mola_lo_py.sensors.mounts import frame_name

_ROS_TIME_LIMIT_NS = 2**31 * 10**9
_PATH_STEP_M = 0.1
_OVERVIEW_PERIOD_NS = 10**9


class Outputs:
    def __init__(self, node: Node, config: Config, frames: Frames) -> None:
        self._node, self._frames = node, frames
        self._odom_frame = frame_name(config.odom_frame)
        self._may_shift = config.node.shift_uptime_stamps
        self._notices = Notices(logging.getLogger(__name__))
        self.shift = ClockShift()
        # Deep enough for the estimates of all held clouds at once.
        self.odometry = node.create_publisher(Odometry, "~/odom", MOST_HELD_CLOUDS)
        self._fast = node.create_publisher(Odometry, "~/odom_imu_rate", 100) if config.node.imu_rate_output else None
        self._scan = CloudPublisher(node, "~/deskewed_scan")
        self._map = CloudPublisher(node, "~/local_map")
        self._path = node.create_publisher(Path, "~/path", 1)
        self._trail: deque[PoseStamped] = deque(maxlen=config.node.path_poses)
        self.reset()

    def reset(self) -> None:
        """A new `odom` begins."""
        self._trail.clear()
        self._trail_end: Array | None = None
        self._scan_ns = self._newest_ns = self._overview_due_ns = -_ROS_TIME_LIMIT_NS

    def publish(self, estimate: Estimate, pose_frame: str, received_ns: int) -> bool:
        """A scan's estimate. False if it is not for consumers."""
        if estimate.stamp_ns == self._scan_ns:  # From a stale scan; a filter would fuse it twice.
            return False
        if estimate.stamp_ns < self._scan_ns:
            self.reset()
        self._scan_ns = estimate.stamp_ns
        if self._may_shift and not self._is_on_sim_time(estimate.stamp_ns, received_ns):
            self.shift.observe(estimate.stamp_ns, received_ns)
        if not _is_for_consumers(estimate):
            return False
        message = odometry_message(self.stamp_ns(estimate), self._odom_frame, pose_frame, estimate)
        self.odometry.publish(message)
        self.publish_if_newest(estimate, pose_frame)
        position = estimate.pose[:3, 3]
        if self._trail_end is None or math.dist(position, self._trail_end) >= _PATH_STEP_M:
            self._trail.append(PoseStamped(header=message.header, pose=message.pose.pose))
            self._trail_end = position
        return True

    def publish_if_newest(self, estimate: Estimate, pose_frame: str) -> None:
        """On TF and at the IMU's rate, where a prediction may have overtaken a scan."""
        stamp_ns = self.stamp_ns(estimate)
        if stamp_ns > self._newest_ns and _is_for_consumers(estimate):
            self._newest_ns = stamp_ns
            self._frames.broadcast(stamp_ns, pose_frame, estimate.pose)
            if self._fast is not None and self._fast.get_subscription_count():
                self._fast.publish(odometry_message(stamp_ns, self._odom_frame, pose_frame, estimate))

    def publish_views(self, odometry: LidarOdometry, latest: Estimate) -> None:
        """What only a viewer wants, if there is one."""
        heading = header(self.stamp_ns(latest), self._odom_frame)
        if self._scan.is_wanted:
            self._scan.publish(heading, odometry.deskewed_scan())
        if latest.stamp_ns >= self._overview_due_ns:
            self._overview_due_ns = latest.stamp_ns + _OVERVIEW_PERIOD_NS
            if self._map.is_wanted:
                self._map.publish(heading, odometry.local_map())
            if self._path.get_subscription_count():
                self._path.publish(Path(header=heading, poses=list(self._trail)))

    def stamp_ns(self, estimate: Estimate) -> int:
        """As it is published."""
        return estimate.stamp_ns + self.shift.offset_ns

    def _is_on_sim_time(self, stamp_ns: int, wall_ns: int) -> bool:
        if self._node.get_parameter("use_sim_time").value:
            return True
        if is_uptime(stamp_ns, wall_ns) and not self.shift.offset_ns and self._node.count_publishers("/clock"):
            self._notices.warning("/clock is published, so stamps are left as they are. Set use_sim_time to true.")
            return True
        return False


def _is_for_consumers(estimate: Estimate) -> bool:
    provisional = estimate.status == "initializing"  # Its frame will jump.
    return not provisional and abs(estimate.stamp_ns) < _ROS_TIME_LIMIT_NS
