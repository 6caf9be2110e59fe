"""A subscription whose reliability follows its publishers'."""

import logging
from collections.abc import Callable
from typing import Any

from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.subscription import SubscriptionEventCallbacks

from mola_lo_py.errors import InputError

log = logging.getLogger(__name__)


class MatchedSubscription:
    """Reliable unless a publisher is best effort.

    Neither kind suits all: a reliable subscription hears nothing from a best-effort publisher, and a best-effort
    one loses large clouds. Starting reliable keeps the first messages of a bag.
    """

    def __init__(self, node: Node, message_type: type, topic: str, depth: int, callback: Callable[[Any], None]) -> None:
        self._node = node
        self._message_type = message_type
        self._given_topic = topic
        self._depth = depth
        self._callback = callback
        try:
            self._subscribe(ReliabilityPolicy.RELIABLE)
        except InvalidTopicNameException:
            raise InputError(f"{topic!r} is not a valid topic name") from None
        self.topic: str = self._subscription.topic_name
        """The full name, after remapping."""

    def match_publishers(self) -> None:
        """Call every so often: publishers come and go."""
        offered = {info.qos_profile.reliability for info in self._node.get_publishers_info_by_topic(self._given_topic)}
        best_effort = ReliabilityPolicy.BEST_EFFORT in offered
        wanted = ReliabilityPolicy.BEST_EFFORT if best_effort else ReliabilityPolicy.RELIABLE
        if wanted != self._subscription.qos_profile.reliability:
            self._node.destroy_subscription(self._subscription)
            self._subscribe(wanted)
            log.info("The subscription to %s is now %s.", self.topic, "best effort" if best_effort else "reliable")

    def _subscribe(self, reliability: ReliabilityPolicy) -> None:
        self._subscription = self._node.create_subscription(
            self._message_type,
            self._given_topic,
            self._callback,
            QoSProfile(depth=self._depth, reliability=reliability),
            # The default callback warns of the very mismatch that `match_publishers` is about to mend.
            event_callbacks=SubscriptionEventCallbacks(use_default_callbacks=False),
        )
