"""Localising in the cloud that `map` names: /initialpose in; the pose, `map -> odom` and the cloud itself out."""

import logging
import math
from collections import deque
from pathlib import Path

import numpy as np
from geometry_msgs.msg import PoseWithCovarianceStamped
from rclpy.node import Node
from rclpy.qos import DurabilityPolicy, QoSProfile

from mola_lo_py.config import Config
from mola_lo_py.errors import InputError
from mola_lo_py.estimate import Estimate
from mola_lo_py.files.clouds import read_cloud
from mola_lo_py.mapping import Fix, Localizer, PoseGuess
from mola_lo_py.odometry import LidarOdometry
from mola_lo_py.ros.clouds import CloudPublisher
from mola_lo_py.ros.frames import Frames
from mola_lo_py.ros.messages import header, pose_with_covariance
from mola_lo_py.sensors.mounts import frame_name

log = logging.getLogger(__name__)

_MOST_SHOWN_POINTS = 500_000


class Localization:
    def __init__(self, node: Node, config: Config, frames: Frames) -> None:
        self._frames, self._map_frame = frames, frame_name(config.map_frame)
        if self._map_frame in ("", frame_name(config.odom_frame), frame_name(config.base_frame)):
            raise InputError("map_frame must name a frame other than odom_frame and base_frame")
        points = read_cloud(Path(config.map).expanduser()).points
        self._localizer = Localizer(points, config)
        self._guesses: deque[PoseGuess] = deque(maxlen=1)  # From the receiving thread to the worker.
        self.latest: Fix | None = None
        self._pose = node.create_publisher(PoseWithCovarianceStamped, "~/map_pose", 100)
        self._cloud = CloudPublisher(node, "~/map", QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL))
        self._unshown = points[:: math.ceil(len(points) / _MOST_SHOWN_POINTS)].astype(np.float32)
        topic = node.create_subscription(PoseWithCovarianceStamped, "initialpose", self._on_guess, 1).topic_name
        if not config.localization.initial_pose:
            log.warning("Not localised until a pose comes on %s, as from RViz's 2D Pose Estimate.", topic)

    def update(self, odometry: LidarOdometry, estimate: Estimate) -> Fix:
        if self._guesses:
            self._localizer.set_pose(self._guesses.popleft())
        self.latest = self._localizer.update(odometry, estimate)
        return self.latest

    def publish(self, stamp_ns: int, fix: Fix) -> None:
        """A mere guess is never passed on as a pose."""
        if fix.state != "searching":
            pose = pose_with_covariance(fix.pose, fix.covariance)
            self._pose.publish(PoseWithCovarianceStamped(header=header(stamp_ns, self._map_frame), pose=pose))
            self._frames.broadcast_map(stamp_ns, self._map_frame, fix.T_map_odom)

    def show_map(self) -> None:
        """Once, when somebody first listens. Later listeners get the same message."""
        if len(self._unshown) and self._cloud.is_wanted:
            self._cloud.publish(header(0, self._map_frame), self._unshown)
            self._unshown = np.empty((0, 3), np.float32)

    def _on_guess(self, message: PoseWithCovarianceStamped) -> None:
        p, q = message.pose.pose.position, message.pose.pose.orientation
        if (frame := frame_name(message.header.frame_id)) not in ("", self._map_frame):
            log.warning("Ignoring an initial pose in %r. Make %r RViz's fixed frame.", frame, self._map_frame)
            return
        yaw = math.atan2(2 * (q.w * q.z + q.x * q.y), q.w * q.w + q.x * q.x - q.y * q.y - q.z * q.z)
        try:
            # RViz always sends a height of zero, which says nothing.
            self._guesses.append(PoseGuess(p.x, p.y, p.z or None, math.degrees(yaw)))
        except InputError as error:
            log.warning("Ignoring an initial pose: %s.", error)
        else:
            log.info("Searching the map around x %.2f, y %.2f, yaw %.0f degrees.", p.x, p.y, math.degrees(yaw))
