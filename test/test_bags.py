import sqlite3
from contextlib import ExitStack, closing

import numpy as np
import pytest
from bag_builder import drive, write_bag, write_drive

from mola_lo_py import InputError
from mola_lo_py.files import salvage
from mola_lo_py.files.bags import CLOUD, IMU, Bag
from mola_lo_py.sensors.timing import header_stamp_ns

KINDS = ["mcap", "mcap+storage", "db3", "bag", "bag+lz4", "bag+bz2"]
SIZE = {"scans": 30, "points": 12_000}  # Several chunks of each format.


def contents(entries):
    return [(topic, header_stamp_ns(message), bytes(getattr(message, "data", b""))) for topic, message in entries]


def written(**size):
    return contents((topic, message) for topic, _, message in drive(**size) if topic != "/tf_static")


def read(path):
    with ExitStack() as stack:
        bag = Bag(path, stack)
        topics = [topic for topic in bag.counts if topic.message_type in (CLOUD, IMU)]
        return contents((topic.name, message) for topic, message in bag.messages(topics)), bool(bag.damaged)


@pytest.fixture(scope="module")
def expected():
    return written(**SIZE)


@pytest.mark.parametrize("kind", KINDS)
def test_whole_and_cut_files(tmp_path, kind, expected):
    path = write_drive(tmp_path / "drive", kind, **SIZE)
    messages, damaged = read(path)
    assert sorted(messages) == sorted(expected)
    assert not damaged
    whole = path.read_bytes()
    for share in (0.999999, 0.8, 0.55, 0.3):
        path.write_bytes(whole[: int(share * len(whole))])
        messages, damaged = read(path if kind.startswith("bag") else path.parent)
        assert messages == expected[: len(messages)]
        # A compressed chunk, here a quarter of the file, is lost whole.
        assert len(messages) / len(expected) > share - (0.26 if "+" in kind else 0.06)
        assert damaged or len(messages) == len(expected)


@pytest.mark.parametrize("kind", ["mcap", "db3", "bag"])
def test_a_cut_anywhere_gives_the_first_messages(tmp_path, kind):
    path = write_drive(tmp_path / "drive", kind, scans=3, points=500)
    whole, expected = path.read_bytes(), written(scans=3, points=500)
    for size in [0, 3, 20, *np.random.default_rng(0).integers(len(whole), size=60)]:
        path.write_bytes(whole[:size])
        messages, _ = read(path)
        assert sorted(messages) == sorted(expected[: len(messages)])


def test_a_cut_database_keeps_rows_that_sql_cannot_reach(tmp_path):
    path = write_drive(tmp_path / "drive", "db3", scans=600, points=100)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 3])
    with closing(sqlite3.connect(path)) as database, pytest.raises(sqlite3.DatabaseError):
        database.executescript("PRAGMA writable_schema = ON; SELECT data FROM messages LIMIT 1")
    messages, damaged = read(path)
    assert damaged
    assert len(messages) > 1900
    assert messages == written(scans=600, points=100)[: len(messages)]


def test_database_leaves_hold_what_sql_returns(tmp_path):
    path = write_drive(tmp_path / "drive", "db3", scans=1)
    with closing(sqlite3.connect(path)) as database:
        sizes = [1, *range(4030, 4080), *range(8120, 8170), 100_000]  # About the sizes at which rows spill over.
        blobs = [(np.random.default_rng(size).bytes(size),) for size in sizes]
        database.executemany("INSERT INTO messages (topic_id, timestamp, data) VALUES (2, 5, ?)", blobs)
        database.commit()
        rows = [data for (data,) in database.execute("SELECT data FROM messages ORDER BY id")]
    assert [data for _, data in salvage.read_sqlite(path)] == rows


def test_a_damaged_chunk_ends_the_file(tmp_path, expected, caplog):
    path = write_drive(tmp_path / "drive", "mcap+storage", **SIZE)
    data = path.read_bytes()
    last_chunk = data.rindex(b"\x28\xb5\x2f\xfd")  # How a zstd frame begins.
    path.write_bytes(data[:last_chunk] + bytes(4) + data[last_chunk + 4 :])
    messages, damaged = read(path)
    assert damaged
    assert 0 < len(messages) < len(expected)
    assert "damaged" in caplog.text


@pytest.mark.parametrize("kind", ["db3+file", "db3+message", "mcap+file"])
def test_compressed_folders(tmp_path, kind):
    write_drive(tmp_path / "drive", kind, scans=2)
    assert read(tmp_path / "drive") == (written(scans=2), False)


def test_a_split_recording_without_metadata_or_types(tmp_path):
    entries = list(drive(scans=12, points=10))
    (tmp_path / "split").mkdir()
    for part in range(12):
        path = write_bag(tmp_path / f"part{part}", "db3", entries[1 + 11 * part : 12 + 11 * part])
        with closing(sqlite3.connect(path)) as database:
            database.executescript("DELETE FROM message_definitions")
        path.rename(tmp_path / "split" / f"drive_{part}.db3")
    assert read(tmp_path / "split") == (written(scans=12, points=10), False)


def test_what_is_no_bag(tmp_path):
    with pytest.raises(InputError, match="neither a bag"):
        read(tmp_path)
    for name in ("a.mcap", "b.mcap"):
        (tmp_path / name).write_text("<html>")
    with pytest.raises(InputError, match="does not begin like"):
        read(tmp_path / "a.mcap")
    with pytest.raises(InputError, match=r"several recordings.*a\.mcap, b\.mcap"):
        read(tmp_path)


def test_a_real_ros1_bag_reads_the_same_without_its_index(data_dir, tmp_path):
    whole = data_dir / "bags/imu-no-lidar.bag"
    (tmp_path / "cut.bag").write_bytes(whole.read_bytes()[:-50])
    messages, _ = read(whole)
    assert messages
    assert read(tmp_path / "cut.bag") == (messages, True)
