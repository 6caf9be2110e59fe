"""One file of a bag, read through its index if it has a sound one, and otherwise from front to back."""

import sqlite3
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from mola_lo_py.errors import InputError
from mola_lo_py.files import salvage
from mola_lo_py.files.bag_files import MAGIC
from mola_lo_py.files.salvage import CLOUD, Messages, Topic


@dataclass(frozen=True)
class Storage:
    counts: Counter[Topic] | None
    """None if only reading the file through can tell."""
    read: Callable[[Collection[Topic] | None], Messages]
    """The messages of these topics, or of all. It raises where the data breaks off."""


def open_storage(path: Path, stack: ExitStack) -> Storage:
    magic = MAGIC[path.suffix]
    with path.open("rb") as file:
        if not magic.startswith(file.read(len(magic))):
            raise InputError(f"{path} is not a {path.suffix} file: it does not begin like one")
    if path.suffix == ".db3":
        return _database(path, stack) or _unindexed(path, salvage.read_sqlite)
    if path.suffix == ".mcap":
        return _mcap(path, stack)
    if path.suffix == ".cdr":
        return _unindexed(path, _one_cloud)
    # Imported outside `suppress`, so that a broken installation is not taken for a broken file.
    from rosbags.rosbag1 import Reader

    with suppress(Exception):  # On a damaged file, rosbags lets out whatever its own libraries raise.
        return _indexed(stack.enter_context(Reader(path)))
    return _unindexed(path, salvage.read_ros1)


def _mcap(path: Path, stack: ExitStack) -> Storage:
    from rosbags.rosbag2 import Reader

    unindexed = _unindexed(path, salvage.read_mcap)
    with suppress(Exception):
        reader: Any = stack.enter_context(Reader(path))
        indexed = _indexed(reader)
        # Without chunks, as with the preset `fastwrite`, rosbags refuses messages that are a little out of order.
        # Without their indexes it finds no messages.
        if any(chunk.message_index_offsets for chunk in reader.storage.chunks):
            return indexed
        return Storage(indexed.counts or None, unindexed.read)
    return unindexed


def _indexed(reader: Any) -> Storage:
    topic_of = {
        link.id: Topic.recorded(link.topic, link.msgtype, getattr(link.ext, "serialization_format", "ros1"))
        for link in reader.connections
    }

    def read(topics: Collection[Topic] | None) -> Messages:
        links = [link for link in reader.connections if topics is None or topic_of[link.id] in topics]
        return ((topic_of[link.id], data) for link, _, data in reader.messages(links))

    return Storage(_totals((topic_of[link.id], link.msgcount) for link in reader.connections), read)


def _database(path: Path, stack: ExitStack) -> Storage | None:
    """rosbags would skip the write-ahead log, which holds the end of a recording that was not closed."""
    has_log = salvage.sqlite_has_log(path)
    if not has_log and salvage.sqlite_is_cut(path):  # SQLite itself overlooks a cut in the last page.
        return None
    # With no locks and exclusive access, SQLite indexes the log in memory, and writes nothing beside the user's files.
    uri = f"{path.resolve().as_uri()}?{'mode=ro&vfs=unix-none' if has_log else 'immutable=1'}"
    with suppress(sqlite3.DatabaseError, ValueError, TypeError):  # A damaged table may hold values of any kind.
        database = stack.enter_context(closing(sqlite3.connect(uri, uri=True, check_same_thread=False)))
        database.execute("PRAGMA locking_mode = EXCLUSIVE")
        topic_of = salvage.sqlite_topics(database)
        rows = database.execute("SELECT topic_id, count(*) FROM messages GROUP BY topic_id")

        def read(topics: Collection[Topic] | None) -> Messages:
            keys = ",".join(str(key) for key, topic in topic_of.items() if topics is None or topic in topics)
            query = f"SELECT topic_id, data FROM messages WHERE topic_id IN ({keys}) ORDER BY timestamp"
            return ((topic_of[key], data) for key, data in database.execute(query))

        return Storage(_totals((topic_of[key], count) for key, count in rows if key in topic_of), read)
    return None


def _unindexed(path: Path, read_all: Callable[[Path], Messages]) -> Storage:
    return Storage(None, lambda topics: (each for each in read_all(path) if topics is None or each[0] in topics))


def _one_cloud(path: Path) -> Messages:
    yield Topic(path.name, CLOUD, "cdr"), path.read_bytes()


def _totals(counts: Iterator[tuple[Topic, int]]) -> Counter[Topic]:
    """A topic is listed once for each of its publishers."""
    totals: Counter[Topic] = Counter()
    for topic, count in counts:
        totals[topic] += count
    return +totals
