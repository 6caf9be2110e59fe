"""Play the sensor topics of any bag that `mola-lo run` reads, once the node is listening."""

import argparse
import itertools
import math
import threading
import time
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import rclpy
from rclpy.qos import DurabilityPolicy, QoSProfile
from rosgraph_msgs.msg import Clock

from mola_lo_py.errors import InputError
from mola_lo_py.files.bags import CLOUD, IMU, ODOMETRY, Bag, is_static_tf, to_cdr
from mola_lo_py.files.salvage import Topic
from mola_lo_py.files.settings import NODE_NAME
from mola_lo_py.ros.messages import header, message_class
from mola_lo_py.ros.process import run_process, stop_requests
from mola_lo_py.sensors.memory import keep_freed_memory
from mola_lo_py.sensors.timing import header_stamp_ns

_SETTLE_S = 1.0
_LONGEST_PAUSE_S = 5.0
_DEPTHS = {CLOUD: 20, IMU: 1000, ODOMETRY: 1000}


def main() -> int:
    return run_process("play_bag", _play)


def _play(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(prog="play_bag", description=__doc__)
    parser.add_argument("bag", type=Path)
    parser.add_argument("--rate", type=float, default=1.0, help="times real time")
    parser.add_argument("--loop", action="store_true")
    args = parser.parse_args(arguments)
    if not 0 < args.rate < math.inf:
        raise InputError(f"the rate must be above zero, not {args.rate}")
    args.bag.stat()
    keep_freed_memory()
    with ExitStack() as stack:
        bag = Bag(args.bag, stack)
        # A recording of the node's own output is no input.
        topics = [each for each in bag.counts if each.message_type in _DEPTHS and f"/{NODE_NAME}/" not in each.name]
        if not any(topic.message_type == CLOUD for topic in topics):
            raise InputError(f"{args.bag} has no PointCloud2 messages")
        player = _Player(topics, args.rate, stop_requests())
        player.announce(bag.messages(list(filter(is_static_tf, bag.counts))))
        heard = player.wait_for_listener()
        for _ in itertools.count() if args.loop else range(1):
            if not player.play(bag.messages(heard)):
                return
        player.pause(_SETTLE_S)  # For the node to take the last messages.


class _Player:
    def __init__(self, topics: list[Topic], rate: float, stop: threading.Event) -> None:
        self._rate, self._stop = rate, stop
        self._node = rclpy.create_node("play_bag")
        self._clock = self._node.create_publisher(Clock, "/clock", 1)
        self._publishers = {topic: self._publisher(topic, topic.name, _DEPTHS[topic.message_type]) for topic in topics}

    def announce(self, transforms: Iterable[tuple[Topic, Any]]) -> None:
        """All in one message, because a latched topic keeps only its last."""
        if found := list(transforms):
            topic, message = found[0]
            message.transforms = [link for _, each in found for link in each.transforms]
            latched = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
            self._publisher(topic, "/tf_static", latched).publish(to_cdr(topic, message))

    def wait_for_listener(self) -> list[Topic]:
        """The topics that have a subscriber, once a cloud topic is among them."""
        self._node.get_logger().info("Waiting for a subscriber to the bag's clouds.")
        while not any(topic.message_type == CLOUD for topic in self._heard()) and self.pause(0.1):
            pass
        self.pause(_SETTLE_S)
        return self._heard()

    def play(self, messages: Iterable[tuple[Topic, Any]]) -> bool:
        """Each topic is paced by its own stamps, since sensors may be on different clocks. False if stopped."""
        previous: dict[Topic, tuple[int, float]] = {}
        scan: tuple[int, float] | None = None
        clock_ns = 0
        for topic, message in messages:
            stamp_ns, data = header_stamp_ns(message), to_cdr(topic, message)
            previous_ns, due = previous.get(topic, (stamp_ns, time.monotonic()))
            step_s = (stamp_ns - previous_ns) * 1e-9
            due = due + step_s / self._rate if abs(step_s) < _LONGEST_PAUSE_S else time.monotonic()
            previous[topic] = stamp_ns, due
            if not self.pause(due - time.monotonic()):
                return False
            scan = previous[topic] if topic.message_type == CLOUD else scan
            if scan:  # The clock is the lidar's.
                clock_ns = max(clock_ns, scan[0] + round((due - scan[1]) * self._rate * 1e9))
                self._clock.publish(Clock(clock=header(clock_ns, "").stamp))
            self._publishers[topic].publish(data)
        return True

    def pause(self, seconds: float) -> bool:
        """False if stopped. It sleeps, since a signal handler that sets an Event during its `wait` can deadlock."""
        deadline = time.monotonic() + seconds
        while not self._stop.is_set() and (left_s := deadline - time.monotonic()) > 0:
            time.sleep(min(left_s, 0.1))
        return not self._stop.is_set()

    def _heard(self) -> list[Topic]:
        return [topic for topic, publisher in self._publishers.items() if publisher.get_subscription_count()]

    def _publisher(self, topic: Topic, name: str, qos: QoSProfile | int) -> Any:
        if (kind := message_class(topic.message_type)) is None:
            raise InputError(f"{name} carries {topic.message_type}, whose package is missing: source its workspace")
        return self._node.create_publisher(kind, name, qos)
