"""A subscription that finds its topic, follows its publishers' reliability, and explains silence."""

import logging
import statistics
import time
from collections import deque
from collections.abc import Callable
from typing import Any

from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.subscription import SubscriptionEventCallbacks
from rclpy.validate_topic_name import validate_topic_name

from mola_lo_py.errors import InputError
from mola_lo_py.sensors.timing import header_stamp_ns

log = logging.getLogger(__name__)

SILENCE_S = 3.0
_DISCOVERY_S = 1.5  # Until then a new node may know only some of the topics.


class Input:
    """Reliable unless a publisher is best effort.

    Neither kind suits all: a reliable subscription hears nothing from a best-effort publisher, and a best-effort
    one loses large clouds. Starting reliable keeps the first messages of a bag.
    """

    def __init__(
        self, node: Node, message_type: type, name: str, may_search: bool, depth: int, callback: Callable[[Any], None]
    ) -> None:
        """With `may_search`, another topic stands in for `name` while nobody publishes there, unless it is remapped."""
        try:
            validate_topic_name(name)
        except InvalidTopicNameException:
            raise InputError(f"{name!r} is not a valid topic name") from None
        self._node, self._message_type, self._depth, self._callback = node, message_type, depth, callback
        self._preferred: str = node.resolve_topic_name(name)
        self._name = name
        self._may_search = may_search and self._preferred == node.resolve_topic_name(name, only_expand=True)
        self._started = self._heard = time.monotonic()
        self._others: list[str] = []
        self._said = ""
        self.received = 0
        self.topic = self._preferred
        self._subscribe(ReliabilityPolicy.RELIABLE)

    @property
    def is_silent(self) -> bool:
        return time.monotonic() - self._heard > SILENCE_S

    def follow_graph(self) -> bool:
        """Call every so often: publishers come and go. True if this left a topic that had been heard."""
        before, self.topic = self.topic, self._choose_topic()
        offered = {info.qos_profile.reliability for info in self._publishers(self.topic)}
        best_effort = ReliabilityPolicy.BEST_EFFORT in offered
        wanted = ReliabilityPolicy.BEST_EFFORT if best_effort else ReliabilityPolicy.RELIABLE
        if self.topic != before or wanted != self._subscription.qos_profile.reliability:
            self._node.destroy_subscription(self._subscription)
            self._subscribe(wanted)
            reason = "" if self.topic == self._preferred else f", since nobody publishes on {self._preferred}"
            log.info("Reading %s, %s%s.", self.topic, "best effort" if best_effort else "reliable", reason)
        return self.topic != before and self.received > 0

    def explain_silence(self) -> str:
        kind = self._message_type.__name__
        if self._publishers(self.topic):
            return f"{self.topic} has a publisher, but no {kind} comes"
        others = f"{kind} topics: {', '.join(self._others)}" if self._others else f"there is no {kind} topic"
        return f"nobody publishes on {self.topic}; {others}"

    def say_if_awaited(self, level: int, wording: str) -> None:
        """Once for each explanation, which fills `wording`."""
        if not self.received and self.is_silent and (explanation := self.explain_silence()) != self._said:
            self._said = explanation
            log.log(level, wording, explanation)

    def _choose_topic(self) -> str:
        for topic in (self._preferred, self.topic):
            if self._publishers(topic):
                self._others = []
                return topic
        before, self._others = self._others, self._published_topics()
        # The same twice, because one driver's topics appear one by one.
        settled = before == self._others and time.monotonic() - self._started > _DISCOVERY_S
        # A topic outside the node's namespace may be another robot's.
        ours = [topic for topic in self._others if topic.startswith(self._node.get_namespace().rstrip("/") + "/")]
        return ours[0] if self._may_search and settled and len(ours) == 1 else self.topic

    def _published_topics(self) -> list[str]:
        kind = f"/msg/{self._message_type.__name__}"
        topics = [name for name, types in self._node.get_topic_names_and_types() if types[0].endswith(kind)]
        return sorted(filter(self._publishers, topics))

    def _publishers(self, topic: str) -> list[Any]:
        """Never this node, whose own clouds are no input."""
        infos = self._node.get_publishers_info_by_topic(self._as_given(topic))
        return [info for info in infos if info.node_name != self._node.get_name()]

    def _as_given(self, topic: str) -> str:
        return self._name if topic == self._preferred else topic  # Or ROS would remap it a second time.

    def _subscribe(self, reliability: ReliabilityPolicy) -> None:
        self._subscription = self._node.create_subscription(
            self._message_type,
            self._as_given(self.topic),
            self._on_message,
            QoSProfile(depth=self._depth, reliability=reliability),
            # The default callback warns of the very mismatch that `follow_graph` is about to mend.
            event_callbacks=SubscriptionEventCallbacks(use_default_callbacks=False),
        )

    def _on_message(self, message: Any) -> None:
        self.received += 1
        self._heard = time.monotonic()
        self._callback(message)


class GapCounter:
    """Counts the gaps in a steady stream's stamps: messages that the driver or the transport lost."""

    def __init__(self) -> None:
        self.gaps = 0
        self._previous_ns = 0
        self._steps_ns: deque[int] = deque(maxlen=20)

    def observe(self, message: Any) -> None:
        stamp_ns = header_stamp_ns(message)
        if 0 < self._previous_ns < stamp_ns:
            self._steps_ns.append(stamp_ns - self._previous_ns)
            self.gaps += self._steps_ns[-1] > 1.75 * statistics.median(self._steps_ns)
        self._previous_ns = stamp_ns
