"""All use of sensor_msgs_py, which rclpy's wheels lack."""

import importlib.util
import logging

import numpy as np
from rclpy.node import Node
from rclpy.qos import QoSProfile
from sensor_msgs.msg import PointCloud2
from std_msgs.msg import Header

from mola_lo_py.geometry import Array
from mola_lo_py.notices import Notices


class CloudPublisher:
    def __init__(self, node: Node, topic: str, qos: QoSProfile | int = 1) -> None:
        self._publisher = node.create_publisher(PointCloud2, topic, qos)
        self._is_possible = importlib.util.find_spec("sensor_msgs_py") is not None
        self._notices = Notices(logging.getLogger(__name__))

    @property
    def is_wanted(self) -> bool:
        """Whether `publish` would reach anybody."""
        if not self._publisher.get_subscription_count():
            return False
        if not self._is_possible:
            self._notices.warning("sensor_msgs_py is not installed, so %s stays silent.", self._publisher.topic_name)
        return self._is_possible

    def publish(self, header: Header, points: Array) -> None:
        from sensor_msgs_py.point_cloud2 import create_cloud_xyz32

        self._publisher.publish(create_cloud_xyz32(header, np.ascontiguousarray(points, np.float32)))
