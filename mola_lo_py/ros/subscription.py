"""A subscription that finds its topic, follows its publishers' type and reliability, and explains silence."""

import logging
import time
from collections.abc import Callable
from typing import Any, NamedTuple

from rclpy.exceptions import InvalidTopicNameException
from rclpy.node import Node
from rclpy.qos import QoSProfile, ReliabilityPolicy
from rclpy.subscription import SubscriptionEventCallbacks
from rclpy.validate_topic_name import validate_topic_name

from mola_lo_py.errors import InputError
from mola_lo_py.ros.messages import CLOUD, message_class
from mola_lo_py.sensors.livox import is_custom_msg

log = logging.getLogger(__name__)

SILENCE_S = 3.0
_DISCOVERY_S = 1.5  # Until then a new node may know only some of the topics.


class _Terms(NamedTuple):
    topic: str
    message_type: str
    best_effort: bool


class Input:
    """Reliable unless a publisher is best effort.

    Neither kind suits all: a reliable subscription hears nothing from a best-effort publisher, and a best-effort
    one loses large clouds. Starting reliable keeps the first messages of a bag.

    Livox's CustomMsg counts as a cloud. It is delivered as bytes, since rclpy would make an object of every point.
    """

    def __init__(
        self, node: Node, message_type: str, name: str, may_search: bool, depth: int, callback: Callable[[Any], None]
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
        self._announced: _Terms | None = None
        self.received = 0
        self.topic = self._preferred
        self._subscribe(_Terms(self.topic, message_type, False))

    @property
    def is_silent(self) -> bool:
        return time.monotonic() - self._heard > SILENCE_S

    def follow_graph(self) -> bool:
        """Call every so often: publishers come and go. True if this left a topic that had been heard."""
        before, self.topic = self.topic, self._choose_topic()
        if offers := [info for info in self._offers(self.topic) if message_class(info.topic_type)]:
            best_effort = any(info.qos_profile.reliability == ReliabilityPolicy.BEST_EFFORT for info in offers)
            self._agree_to(_Terms(self.topic, max(info.topic_type for info in offers), best_effort))
        return self.topic != before and self.received > 0

    def explain_silence(self) -> str:
        kind = self._message_type.rpartition("/")[2]
        types = sorted({info.topic_type for info in self._publishers(self.topic)})
        if self._terms.message_type in types:
            return f"{self.topic} has a publisher, but no message comes"
        if self._offers(self.topic):
            return f"{self.topic} carries {types[0]}, whose package is missing: source its workspace before the start"
        here = f"{self.topic} carries {types[0]}" if types else f"nobody publishes on {self.topic}"
        others = f"{kind} topics: {', '.join(self._others)}" if self._others else f"there is no {kind} topic"
        return f"{here}; {others}"

    def say_if_awaited(self, level: int, wording: str) -> None:
        """Once for each explanation, which fills `wording`."""
        if not self.is_silent:
            self._said = ""
        elif (explanation := self.explain_silence()) != self._said:
            self._said = explanation
            log.log(level, wording, explanation)

    def _choose_topic(self) -> str:
        for topic in (self._preferred, self.topic):
            if self._offers(topic):
                self._others = []
                return topic
        topics = self._node.get_topic_names_and_types()
        candidates = (name for name, types in topics if any(map(self._reads, types)))
        before, self._others = self._others, sorted(filter(self._offers, candidates))
        # The same twice, because one driver's topics appear one by one.
        settled = before == self._others and time.monotonic() - self._started > _DISCOVERY_S
        # A topic outside the node's namespace may be another robot's.
        ours = [topic for topic in self._others if topic.startswith(self._node.get_namespace().rstrip("/") + "/")]
        # A sensor that has been heard is waited for: while its driver restarts, a camera's topic may be the only one.
        return ours[0] if self._may_search and settled and len(ours) == 1 and not self.received else self.topic

    def _reads(self, message_type: str) -> bool:
        return message_type == self._message_type or (self._message_type == CLOUD and is_custom_msg(message_type))

    def _offers(self, topic: str) -> list[Any]:
        return [info for info in self._publishers(topic) if self._reads(info.topic_type)]

    def _publishers(self, topic: str) -> list[Any]:
        """Never this node, whose own clouds are no input."""
        infos = self._node.get_publishers_info_by_topic(self._as_given(topic))
        return [info for info in infos if info.node_name != self._node.get_name()]

    def _as_given(self, topic: str) -> str:
        return self._name if topic == self._preferred else topic  # Or ROS would remap it a second time.

    def _agree_to(self, terms: _Terms) -> None:
        if terms != self._terms:
            self._node.destroy_subscription(self._subscription)
            self._subscribe(terms)
        if terms != self._announced:
            self._announced = terms
            reason = "" if terms.topic == self._preferred else f", since nobody publishes on {self._preferred}"
            log.info("Reading %s, %s%s.", terms.topic, "best effort" if terms.best_effort else "reliable", reason)

    def _subscribe(self, terms: _Terms) -> None:
        self._terms = terms
        reliability = ReliabilityPolicy.BEST_EFFORT if terms.best_effort else ReliabilityPolicy.RELIABLE
        self._subscription = self._node.create_subscription(
            message_class(terms.message_type),
            self._as_given(terms.topic),
            self._on_message,
            QoSProfile(depth=self._depth, reliability=reliability),
            # The default callback warns of the very mismatch that `follow_graph` is about to mend.
            event_callbacks=SubscriptionEventCallbacks(use_default_callbacks=False),
            raw=is_custom_msg(terms.message_type),
        )

    def _on_message(self, message: Any) -> None:
        self.received += 1
        self._heard = time.monotonic()
        self._callback(message)
