"""ROS 1 and ROS 2 bags, whole or cut off, as topics and messages."""

import functools
import logging
import re
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from rosbags import rosbag1, rosbag2
from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from mola_lo_py.errors import InputError
from mola_lo_py.files import salvage
from mola_lo_py.files.salvage import Messages, Topic

log = logging.getLogger(__name__)

CLOUD, IMU, TRANSFORMS = "sensor_msgs/msg/PointCloud2", "sensor_msgs/msg/Imu", "tf2_msgs/msg/TFMessage"
ODOMETRY = "nav_msgs/msg/Odometry"


def _read_one_cloud(path: Path) -> Messages:
    yield Topic(path.name, CLOUD, "cdr"), path.read_bytes()


# By suffix: how a file begins, and what reads it without an index.
_FORMATS: dict[str, tuple[bytes, Callable[[Path], Messages]]] = {
    ".mcap": (b"\x89MCAP0\r\n", salvage.read_mcap),
    ".db3": (b"SQLite format 3\0", salvage.read_sqlite),
    ".bag": (b"#ROSBAG V2.0\n", salvage.read_ros1),
    ".active": (b"#ROSBAG V2.0\n", salvage.read_ros1),  # What `rosbag record` leaves when it is killed.
    ".cdr": (b"\0", _read_one_cloud),
}


@dataclass(frozen=True)
class _Part:
    """A file, or a whole folder that rosbags has opened."""

    path: Path
    counts: Counter[Topic]
    read: Callable[[Collection[Topic]], Messages]


class Bag:
    """Open until `stack` closes. Damage ends a file early, with a warning; it raises nothing."""

    def __init__(self, path: Path, stack: ExitStack) -> None:
        self.path = path
        self.damaged: set[Path] = set()
        self.undecodable: Counter[Topic] = Counter()
        """Counted by the latest call of `messages`."""
        self._stack = stack
        files = bag_files(path)
        for file in files:
            _warn_of_journal(file)
        # rosbags knows a folder's order and compression from its metadata.yaml, but opens all files or none.
        whole = self._indexed(path) if path.is_dir() and not any(map(_is_cut_database, files)) else None
        self._parts = [whole] if whole else [self._open_file(file) for file in _one_recording(path, files)]
        self.counts: Counter[Topic] = sum((part.counts for part in self._parts), Counter())
        """Messages by topic. Topics without any are left out."""

    def messages(self, topics: Collection[Topic]) -> Iterator[tuple[Topic, Any]]:
        """Decoded, in the order of recording."""
        self.undecodable.clear()
        for part in self._parts:
            if count := sum(part.counts[topic] for topic in topics):
                # An unindexed file is read no further than the last message wanted.
                for topic, data in self._until_damage(part.path, islice(part.read(topics), count)):
                    try:
                        message = _decode(topic, data)
                    except SerdeError:
                        self.undecodable[topic] += 1
                    else:
                        yield topic, message

    def _open_file(self, path: Path) -> _Part:
        magic, read_all = _FORMATS[path.suffix]
        with path.open("rb") as file:
            if not magic.startswith(file.read(len(magic))):
                raise InputError(f"{path} is not a {path.suffix} file: it does not begin like one")
        if not _is_cut_database(path) and (part := self._indexed(path)):
            return part
        counts = Counter(topic for topic, _ in self._until_damage(path, read_all(path)))
        return _Part(path, counts, lambda topics: (message for message in read_all(path) if message[0] in topics))

    def _indexed(self, path: Path) -> _Part | None:
        ros1 = path.suffix == ".bag" and path.is_file()
        with suppress(Exception):  # On a damaged file, rosbags lets out whatever its own libraries raise.
            reader: Any = self._stack.enter_context(rosbag1.Reader(path) if ros1 else rosbag2.Reader(path))
            topic_of = {
                link.id: Topic(link.topic, link.msgtype, "ros1" if ros1 else link.ext.serialization_format)
                for link in reader.connections
            }
            counts: Counter[Topic] = Counter()
            for link in reader.connections:
                counts[topic_of[link.id]] += link.msgcount

            def read(topics: Collection[Topic]) -> Messages:
                links = [link for link in reader.connections if topic_of[link.id] in topics]
                return ((topic_of[link.id], data) for link, _, data in reader.messages(links))

            return _Part(path, counts, read)
        return None

    def _until_damage(self, path: Path, messages: Messages) -> Messages:
        try:
            yield from messages
        except Exception as error:  # As above. The caller's own errors do not pass through a generator.
            if path not in self.damaged:
                self.damaged.add(path)
                problem = "truncated" if isinstance(error, EOFError) else f"truncated or damaged ({error!r})"
                log.warning("%s is %s; the messages before that point are used.", path, problem)


def bag_files(path: Path) -> list[Path]:
    """The file itself, or those of a folder, with `_10` after `_9`."""
    files = [file for file in (path.iterdir() if path.is_dir() else [path]) if file.suffix in _FORMATS]
    return sorted(filter(Path.is_file, files), key=lambda file: (len(file.name), file.name))


def is_static_tf(topic: Topic) -> bool:
    return topic.message_type == TRANSFORMS and topic.name.endswith("tf_static")


def to_cdr(topic: Topic, message: Any) -> bytes:
    """A message of a ROS 1 or ROS 2 bag, as ROS 2 sends it."""
    return bytes(_typestore(Stores.ROS2_HUMBLE).serialize_cdr(message, topic.message_type))


def _one_recording(path: Path, files: list[Path]) -> list[Path]:
    if not files:
        raise InputError(f"{path} is neither a bag ({', '.join(_FORMATS)}, or a folder of one) nor a KITTI drive")
    if len({re.sub(r"_\d+$", "", file.stem) + file.suffix for file in files}) > 1:
        raise InputError(f"{path} holds several recordings; name one of: {', '.join(file.name for file in files)}")
    return files


def _is_cut_database(path: Path) -> bool:
    """SQLite itself overlooks a cut in the last page, and reads zeros there."""
    return path.suffix == ".db3" and salvage.sqlite_is_cut(path)


def _warn_of_journal(path: Path) -> None:
    journal = path.with_name(f"{path.name}-wal")
    if journal.is_file() and journal.stat().st_size:
        log.warning("The end of the recording is in %s, which is not read. PRAGMA wal_checkpoint merges it.", journal)


def _decode(topic: Topic, data: bytes) -> Any:
    # From a memoryview, rosbags makes arrays without copying.
    if topic.encoding == "ros1":
        return _typestore(Stores.ROS1_NOETIC).deserialize_ros1(memoryview(data), topic.message_type)
    return _typestore(Stores.ROS2_HUMBLE).deserialize_cdr(memoryview(data), topic.message_type)


@functools.cache
def _typestore(name: Stores) -> Typestore:
    """The types that are read are the same in every distribution, so a bag need not embed them."""
    store = get_typestore(name)
    if TRANSFORMS not in store.types:
        store.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", TRANSFORMS))
    return store
