"""Reading a bag's file from front to back, for when rosbags will not open it.

rosbags needs the index, which is written last, so a recording that was cut off has none; nor does it take ROS 1
messages in MCAP. Each reader yields messages in the file's order, and raises where the data breaks off.
"""

import bz2
import io
import sqlite3
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

import lz4.frame  # type: ignore[import-untyped]

from mola_lo_py.sensors.livox import is_custom_msg

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

__all__ = ["CLOUD", "Messages", "Topic", "zstd"]

CLOUD = "sensor_msgs/msg/PointCloud2"
_DECOMPRESS: dict[bytes, Callable[[bytes], bytes]] = {
    b"bz2": bz2.decompress,
    b"lz4": lz4.frame.decompress,
    b"zstd": zstd.decompress,
}


@dataclass(frozen=True)
class Topic:
    name: str
    message_type: str
    """As ROS 2 spells it: `sensor_msgs/msg/Imu`."""
    encoding: str
    """`cdr` or `ros1`."""
    is_livox: bool = False
    """It holds Livox's CustomMsg, and is presented as a topic of PointCloud2."""

    @classmethod
    def recorded(cls, name: str, message_type: str, encoding: str) -> "Topic":
        """From the type as either ROS spells it."""
        if is_custom_msg(message_type):
            return cls(name, CLOUD, encoding, is_livox=True)
        package, _, kind = message_type.replace("/msg/", "/").rpartition("/")
        if (package, kind) == ("tf", "tfMessage"):  # From before tf2, and laid out alike.
            package, kind = "tf2_msgs", "TFMessage"
        return cls(name, f"{package}/msg/{kind}" if package else kind, encoding)


Messages = Iterator[tuple[Topic, bytes]]


class _Source:
    """Reads that fail, rather than come up short or allocate whatever a damaged length asks for."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.left = file.seek(0, io.SEEK_END)
        file.seek(0)

    def take(self, size: int) -> bytes:
        if not 0 <= size <= self.left:
            raise EOFError
        self.left -= size
        return self._file.read(size)

    def integer(self, size: int) -> int:
        return int.from_bytes(self.take(size), "little")

    def sized(self) -> bytes:
        return self.take(self.integer(4))


def _source(data: bytes) -> _Source:
    return _Source(io.BytesIO(data))


def _topic(name: bytes, message_type: bytes, encoding: bytes) -> Topic:
    return Topic.recorded(name.decode(), message_type.decode(), encoding.decode())


def read_mcap(path: Path) -> Messages:
    """The format: https://mcap.dev/spec"""
    schema, channel, message, chunk, data_end = 0x03, 0x04, 0x05, 0x06, 0x0F
    types: dict[int, bytes] = {}
    topics: dict[int, Topic] = {}
    with path.open("rb") as file:
        outer = source = _Source(file)
        source.take(8)
        while True:
            source = source if source.left else outer
            opcode, size = source.integer(1), source.integer(8)
            if opcode == message:
                yield topics[struct.unpack("<H20x", source.take(22))[0]], source.take(size - 22)
            elif opcode == chunk:
                source.take(28)
                compression, stored = source.sized(), source.integer(8)
                if compression:  # Otherwise its records simply follow, and those before a cut are saved.
                    source = _source(_DECOMPRESS[compression](source.take(stored)))
            elif opcode == data_end:
                return
            else:
                record = _source(source.take(size))
                if opcode == schema:
                    key = record.integer(2)
                    types[key] = record.sized()
                elif opcode == channel:
                    key, message_type = record.integer(2), types.get(record.integer(2), b"")
                    topics[key] = _topic(record.sized(), message_type, record.sized())


def read_ros1(path: Path) -> Messages:
    """The format: http://wiki.ros.org/Bags/Format/2.0"""
    message, chunk, connection = b"\x02", b"\x05", b"\x07"
    topics: dict[bytes, Topic] = {}
    with path.open("rb") as file:
        outer = source = _Source(file)
        source.take(len("#ROSBAG V2.0\n"))
        while True:  # Never ends well: a bag that is whole does not come here.
            source = source if source.left else outer
            header, size = _ros1_fields(source.sized()), source.integer(4)
            if header[b"op"] == chunk and header[b"compression"] == b"none":
                continue  # Its records simply follow, even if the recorder died before it wrote their size.
            data = source.take(size)
            if header[b"op"] == chunk:
                source = _source(_DECOMPRESS[header[b"compression"]](data))
            elif header[b"op"] == connection:
                topics[header[b"conn"]] = _topic(header[b"topic"], _ros1_fields(data)[b"type"], b"ros1")
            elif header[b"op"] == message:
                yield topics[header[b"conn"]], data


def _ros1_fields(header: bytes) -> dict[bytes, bytes]:
    source, fields = _source(header), {}
    while source.left:
        name, _, value = source.sized().partition(b"=")
        fields[name] = value
    return fields


def sqlite_is_cut(path: Path) -> bool:
    page_size, pages = _sqlite_size(path)
    return path.stat().st_size < page_size * pages


def sqlite_has_log(path: Path) -> bool:
    log = path.with_name(f"{path.name}-wal")
    return log.is_file() and log.stat().st_size > 0


def sqlite_topics(database: sqlite3.Connection) -> dict[int, Topic]:
    rows = database.execute("SELECT id, name, type, serialization_format FROM topics")
    return {int(key): Topic.recorded(*map(str, columns)) for key, *columns in rows}


def read_sqlite(path: Path) -> Messages:
    """The format: https://www.sqlite.org/fileformat2.html

    SQL reaches rows through interior pages, which may lie beyond a cut when the rows do not. So this reads the leaves.
    """
    with closing(sqlite3.connect(f"{path.resolve().as_uri()}?immutable=1", uri=True)) as database:
        database.execute("PRAGMA writable_schema = ON")  # Lets SQLite open a file that is shorter than it says.
        topics = sqlite_topics(database)
    page_size, _ = _sqlite_size(path)
    with path.open("rb") as file:

        def page(number: int) -> bytes:
            file.seek((number - 1) * page_size)
            return _source(file.read(page_size)).take(page_size)

        for number in range(2, path.stat().st_size // page_size + 1):
            for row in _sqlite_rows(page(number), page):
                if (message := _sqlite_message(row)) and message[0] in topics:
                    yield topics[message[0]], message[1]
    if sqlite_is_cut(path) or sqlite_has_log(path):
        raise EOFError


def _sqlite_size(path: Path) -> tuple[int, int]:
    """Bytes in a page, and pages in the file, as its header has them."""
    with path.open("rb") as file:
        page_size, pages = struct.unpack(">16xH10xI", file.read(32).ljust(32, b"\0"))
    return 65536 if page_size == 1 else page_size, pages


def _sqlite_rows(leaf: bytes, page: Callable[[int], bytes]) -> Iterator[bytes]:
    if leaf[0] != 0x0D:  # Not the leaf of a table.
        return
    most, least = len(leaf) - 35, (len(leaf) - 12) * 32 // 255 - 23
    for start in struct.unpack_from(f">{int.from_bytes(leaf[3:5], 'big')}H", leaf, 8):
        size, start = _varint(leaf, start)
        _, start = _varint(leaf, start)
        here = size if size <= most else least + (size - least) % (len(leaf) - 4)
        here = here if here <= most else least
        parts, link = [leaf[start : start + here]], leaf[start + here : start + here + 4]
        for _ in range(here, min(size, 2**31), len(leaf) - 4):  # The rest is in a chain of overflow pages.
            overflow = page(int.from_bytes(link, "big"))
            link = overflow[:4]
            parts.append(overflow[4:])
        yield b"".join(parts)[:size]


def _sqlite_message(row: bytes) -> tuple[int, bytes] | None:
    """The topic's id and the data, if the row has the columns of `messages`: id, topic_id, timestamp, data."""
    header_size, at = _varint(row, 0)
    kinds: list[int] = []
    while at < header_size:
        kind, at = _varint(row, at)
        kinds.append(kind)
    is_blob = len(kinds) == 4 and kinds[3] > 12 and kinds[3] % 2 == 0
    if not is_blob or kinds[1] not in (1, 2, 8, 9):
        return None
    topic_id = kinds[1] - 8 if kinds[1] >= 8 else int.from_bytes(row[at : at + kinds[1]], "big")
    return topic_id, row[-((kinds[3] - 12) // 2) :]


def _varint(data: bytes, at: int) -> tuple[int, int]:
    value = 0
    while data[at] & 0x80:
        value, at = (value << 7) | (data[at] & 0x7F), at + 1
    return (value << 7) | data[at], at + 1
