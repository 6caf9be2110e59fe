"""Which of a bag's topics to read: the one that is named, or else the evident one."""

import logging
import re
from collections.abc import Callable, Iterable
from typing import Any

from mola_lo_py.errors import InputError
from mola_lo_py.files.bags import CLOUD, IMU, ODOMETRY, Bag
from mola_lo_py.files.salvage import Topic
from mola_lo_py.sensors.decoding import has_point_times
from mola_lo_py.sensors.mounts import frame_name, is_optical
from mola_lo_py.sensors.timing import header_stamp_ns

log = logging.getLogger(__name__)

ATTITUDE = "imu_gravity_correction.odometry_attitude"
_FIXED_FRAME = re.compile(r"(.*[/_])?(map|odom|world|camera_init)(_.*)?")
# Words in the names of topics that some other program has computed.
_DERIVED = re.compile(
    r"(?<![a-z])(map|costmap|registered|filtered|deskewed|downsampled|cropped|ground|obstacles?|lidar_odometry)(?![a-z])"
)

Samples = dict[Topic, Any]
"""The first message of each candidate."""


def lidar_topic(bag: Bag, wanted: str) -> tuple[Topic, str]:
    """The topic, and the frame of its messages."""
    topics = _topics(bag, CLOUD, "lidar_topic", wanted)
    if not topics:
        raise InputError(f"{bag.path} has no PointCloud2 messages; it has {_contents(bag)}")
    samples = first_messages(bag, topics)
    if not samples:
        raise InputError(f"no message on {_names(topics)} in {bag.path} can be decoded as a cloud")
    most = max(bag.counts[topic] for topic in samples)
    left = _narrowed(
        samples,
        lambda topic: not _FIXED_FRAME.fullmatch(frame_of(samples[topic])),
        lambda topic: not is_optical(frame_of(samples[topic])),
        lambda topic: 10 * bag.counts[topic] > most,
        lambda topic: not _DERIVED.search(topic.name),
    )
    if len({(frame_of(samples[topic]), header_stamp_ns(samples[topic])) for topic in left}) > 1:
        raise InputError(f"{bag.path} has several cloud topics: {_names(topics)}; choose with --set lidar_topic=NAME")
    # What is left are forms of the same sweeps.
    topic = max(left, key=lambda each: (has_point_times(samples[each]), samples[each].width * samples[each].height))
    _say_choice(topic, topics, "lidar_topic")
    return topic, frame_of(samples[topic])


def imu_samples(bag: Bag, wanted: str) -> Samples:
    topics = _topics(bag, IMU, "imu_topic", wanted)
    samples = first_messages(bag, topics)
    if topics and not samples:
        log.warning("No message on %s can be decoded; going on without the IMU.", _names(topics))
    return samples


def imu_topic(bag: Bag, samples: Samples, lidar: Topic, is_mounted: Callable[[str], bool]) -> Topic | None:
    """The best is the lidar's own, which shares its clock and its housing."""

    def is_whole(topic: Topic) -> bool:
        message = samples[topic]
        return -1 not in (message.linear_acceleration_covariance[0], message.angular_velocity_covariance[0])

    namespace = lidar.name.rpartition("/")[0]
    left = _narrowed(
        samples,
        is_whole,
        lambda topic: is_mounted(frame_of(samples[topic])),
        lambda topic: bool(namespace) and topic.name.startswith(f"{namespace}/"),
    )
    if len({frame_of(samples[topic]) for topic in left}) > 1:
        log.warning("Several IMU topics: %s. Going on without; choose with --set imu_topic=NAME.", _names(samples))
        return None
    # One device, before and after a filter, which may have taken gravity out.
    topic = max(left, key=lambda each: ("raw" in each.name, bag.counts[each]), default=None)
    if topic:
        _say_choice(topic, list(samples), "imu_topic")
    return topic


def attitude_topic(bag: Bag, wanted: str) -> Topic:
    topics = _topics(bag, ODOMETRY, f"{ATTITUDE}.topic", wanted)
    if not topics:
        raise InputError(f"{ATTITUDE} is enabled, but {bag.path} has no {ODOMETRY} messages")
    if len(topics) > 1:
        raise InputError(
            f"{bag.path} has several odometry topics: {_names(topics)}; choose with --set {ATTITUDE}.topic=NAME"
        )
    log.info("Reading the attitude from %s.", topics[0].name)
    return topics[0]


def first_messages(bag: Bag, topics: list[Topic]) -> Samples:
    """Of each topic, the first that names a frame, or else the very first. Some drivers begin with a blank one."""
    samples: Samples = {}
    for topic in topics:
        for tries, (_, message) in enumerate(bag.messages([topic])):
            if message.header.frame_id or topic not in samples:
                samples[topic] = message
            if message.header.frame_id or tries == 5:
                break
    return samples


def frame_of(message: Any) -> str:
    return frame_name(message.header.frame_id)


def _narrowed(candidates: Iterable[Topic], *tests: Callable[[Topic], bool]) -> list[Topic]:
    """A test that all of the remaining ones fail is passed over."""
    left = sorted(candidates, key=lambda topic: topic.name)
    for test in tests:
        left = list(filter(test, left)) or left
    return left


def _topics(bag: Bag, message_type: str, setting: str, wanted: str) -> list[Topic]:
    topics = [topic for topic in bag.counts if topic.message_type == message_type]
    if wanted == "auto":
        return topics
    if named := [topic for topic in topics if topic.name.lstrip("/") == wanted.lstrip("/")]:
        return named[:1]
    raise InputError(
        f"{setting} is {wanted!r}, but {bag.path} has no {message_type} there; it has {_names(topics) or 'none'}"
    )


def _say_choice(chosen: Topic, topics: list[Topic], setting: str) -> None:
    if len(topics) > 1:
        log.info("Of %s, taking %s; --set %s=NAME takes another.", _names(topics), chosen.name, setting)


def _contents(bag: Bag) -> str:
    listed = ", ".join(sorted(f"{topic.name} ({topic.message_type})" for topic in bag.counts))
    if any(re.search("Packet|VelodyneScan|PandarScan|UdpFrame", topic.message_type) for topic in bag.counts):
        return f"{listed}. Play raw packets through the lidar's driver, and record its clouds"
    return listed or "no readable messages at all"


def _names(topics: Iterable[Topic]) -> str:
    return ", ".join(sorted(topic.name for topic in topics))
