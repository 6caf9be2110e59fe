"""ROS 1 and ROS 2 bags, whole or cut off, as topics and messages."""

import functools
import logging
import tempfile
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any

from rosbags.serde import SerdeError
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from rosbags.typesys.store import Typestore

from mola_lo_py.errors import InputError
from mola_lo_py.files.bag_files import COMPRESSED, bag_files, plain_name
from mola_lo_py.files.salvage import CLOUD, Messages, Topic, zstd
from mola_lo_py.files.storage import Storage, open_storage
from mola_lo_py.sensors import livox

__all__ = ["CLOUD", "IMU", "ODOMETRY", "TRANSFORMS", "Bag", "is_static_tf", "to_cdr"]

log = logging.getLogger(__name__)

IMU, ODOMETRY, TRANSFORMS = "sensor_msgs/msg/Imu", "nav_msgs/msg/Odometry", "tf2_msgs/msg/TFMessage"
_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"  # No CDR message begins so.
_BLOCK = 1 << 20


class Bag:
    """Open until `stack` closes. Damage ends a file early, with a warning; it raises nothing.

    One file is open at a time, however many there are, so a new call of `messages` ends the one before.
    """

    def __init__(self, path: Path, stack: ExitStack) -> None:
        self.path = path
        self.damaged: set[Path] = set()
        self.undecodable: Counter[Topic] = Counter()
        """Counted by the latest call of `messages`."""
        self._scratch, self._handles = stack.enter_context(ExitStack()), stack.enter_context(ExitStack())
        self._open: tuple[Path, Storage] | None = None
        self._readable = {file: self._decompressed(file) for file in bag_files(path)}
        self._counts = {file: self._count(file) for file in self._readable}
        self.counts: Counter[Topic] = sum(self._counts.values(), Counter())
        """Messages by topic. Topics without any are left out."""

    def messages(self, topics: Collection[Topic]) -> Iterator[tuple[Topic, Any]]:
        """Decoded, in the order of recording. A Livox message comes as a PointCloud2."""
        self.undecodable.clear()
        for file, counts in self._counts.items():
            if count := sum(counts[topic] for topic in topics):
                # An unindexed file is read no further than the last message wanted.
                for topic, data in islice(self._until_damage(file, topics), count):
                    try:
                        message = _decode(topic, data)
                    except (SerdeError, InputError, zstd.ZstdError):
                        self.undecodable[topic] += 1
                    else:
                        yield topic, message

    def _count(self, file: Path) -> Counter[Topic]:
        try:
            counts = self._storage(file).counts
        except InputError as error:
            if len(self._readable) == 1:
                raise
            self._report(file, error)  # A power cut may leave the last part full of zeros.
            return Counter()
        return Counter(topic for topic, _ in self._until_damage(file, None)) if counts is None else counts

    def _storage(self, file: Path) -> Storage:
        if self._open is None or self._open[0] != file:
            self._open = None
            self._handles.close()
            self._open = file, open_storage(self._readable[file], self._handles)
        return self._open[1]

    def _until_damage(self, file: Path, topics: Collection[Topic] | None) -> Messages:
        storage = self._storage(file)
        try:
            yield from storage.read(topics)
        except Exception as error:  # Whatever a reader's libraries raise. The caller's errors do not come this way.
            self._report(file, error)

    def _decompressed(self, file: Path) -> Path:
        """In the temporary folder, since neither kind of storage can be indexed in a compressed stream."""
        if file.suffix != COMPRESSED:
            return file
        plain = Path(self._scratch.enter_context(tempfile.TemporaryDirectory()), plain_name(file))
        with zstd.open(file) as source:
            try:
                with plain.open("wb") as target:
                    while block := source.read1(_BLOCK):
                        target.write(block)
            except (EOFError, zstd.ZstdError) as error:
                self._report(file, error)
            except OSError as error:
                cause = f"cannot decompress {file} into {tempfile.gettempdir()}: {error.strerror}"
                raise InputError(f"{cause}; set TMPDIR to a folder with room") from None
        return plain

    def _report(self, file: Path, error: Exception) -> None:
        if file not in self.damaged:
            self.damaged.add(file)
            problem = "truncated" if isinstance(error, EOFError) else f"truncated or damaged ({error!r})"
            log.warning("%s is %s; the messages before that point are used.", file, problem)


def is_static_tf(topic: Topic) -> bool:
    return topic.message_type == TRANSFORMS and topic.name.endswith("tf_static")


def to_cdr(topic: Topic, message: Any) -> bytes:
    """A message of a ROS 1 or ROS 2 bag, as ROS 2 sends it."""
    return bytes(_typestore(Stores.ROS2_HUMBLE).serialize_cdr(message, topic.message_type))


def _decode(topic: Topic, data: bytes) -> Any:
    if topic.encoding != "ros1" and data[:4] == _ZSTD_MAGIC:
        data = zstd.decompress(data)
    if topic.is_livox:
        return livox.from_bytes(data, topic.encoding)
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
