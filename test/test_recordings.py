"""Finding the files, topics and mounts of a bag."""

import io
import logging
import resource
import shutil
import sqlite3
import struct
from contextlib import ExitStack, closing

import numpy as np
import pytest
from bag_builder import EPOCH_NS, ROS2, XYZ, cloud, drive, imu, livox_message, make, pose, transform, write_bag
from test_bags import read, written

from mola_lo_py import Config, InputError
from mola_lo_py.files import bag_files
from mola_lo_py.files.bags import CLOUD, Bag, to_cdr
from mola_lo_py.files.recordings import open_recording
from mola_lo_py.sensors.pipeline import Pipeline

POINTS = np.ones((9, 3))
A, B = pose([1, 2, 3], [0.1, 0.2, 0.3]), pose([0, 1, 0], [1, 0, 0])


def opened(tmp_path, entries, **settings):
    with open_recording(write_bag(tmp_path / "bag", "db3", entries), Config().update(settings)) as recording:
        return recording.detected(), recording.mounts


def clouds(topic, frame, count=20, delay_ns=0, **options):
    stamps_ns = [EPOCH_NS + delay_ns + index * 10**8 for index in range(count)]
    return [(topic, stamp_ns, cloud(POINTS, stamp_ns, frame=frame, **options)) for stamp_ns in stamps_ns]


def tf(topic, *links, seconds=0.0):
    stamp_ns, transforms = EPOCH_NS + round(seconds * 1e9), [transform(*link) for link in links]
    for each in transforms:
        each.header.stamp.sec = stamp_ns // 10**9
    return topic, stamp_ns, make(ROS2, "tf2_msgs/TFMessage", transforms)


def test_the_write_ahead_log_of_an_unclosed_database_is_read_and_left_alone(tmp_path):
    path, killed = write_bag(tmp_path / "bag", "db3", drive(scans=4, points=100)), tmp_path / "killed"
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        rows = database.execute("SELECT * FROM messages WHERE id > 20").fetchall()
        database.executescript("DELETE FROM messages WHERE id > 20; PRAGMA journal_mode = WAL")
        database.executemany("INSERT INTO messages VALUES (?, ?, ?, ?)", rows)
        shutil.copytree(path.parent, killed, ignore=shutil.ignore_patterns("*.yaml", "*-shm"))
    before = {file: file.read_bytes() for file in killed.iterdir()}
    expected = written(scans=4, points=100)
    assert sorted(read(killed)[0]) == sorted(expected)
    assert {file: file.read_bytes() for file in killed.iterdir()} == before
    log = killed / "bag.db3-wal"
    log.write_bytes(before[log][: len(before[log]) // 2])
    assert 19 < len(read(killed)[0]) < len(expected)


def test_a_database_whose_schema_is_damaged_gets_a_refusal(tmp_path):
    path = write_bag(tmp_path / "bag", "db3", drive(scans=1, points=10))
    path.write_bytes(path.read_bytes().replace(b"NOT NULL", b"NOT NU\xceL"))
    with pytest.raises(InputError, match="no readable messages"), open_recording(path, Config()):
        pass


@pytest.mark.parametrize("kind", ["db3+file", "db3+message", "mcap+file", "mcap+message"])
def test_one_file_of_a_compressed_bag_without_its_metadata(tmp_path, kind):
    write_bag(tmp_path / "bag", kind, drive(scans=2))
    (tmp_path / "bag/metadata.yaml").unlink()
    (file,) = (tmp_path / "bag").iterdir()
    assert read(file) == read(file.parent) == (written(scans=2), False)


def test_a_compressed_file_that_is_cut_off(tmp_path):
    write_bag(tmp_path / "bag", "mcap+file", drive())
    (file,) = (tmp_path / "bag").glob("*.zstd")
    file.write_bytes(file.read_bytes()[: file.stat().st_size // 2])
    messages, damaged = read(file.parent)
    assert damaged
    assert len(messages) > 70
    assert messages == written()[: len(messages)]


@pytest.mark.parametrize(
    "names",
    [
        ["drive_9.db3.zstd", "drive_10.db3"],
        ["2024-05-01-10-59-00_0.bag", "2024-05-01-11-04-00_1.bag.active"],
    ],
)
def test_the_parts_of_a_recording(tmp_path, names):
    for name in [*names, f"._{names[0]}", f"{names[1]}.zstd", "notes.txt"]:
        (tmp_path / name).touch()
    assert [file.name for file in bag_files.bag_files(tmp_path)] == names


def test_the_metadata_tells_a_recording_from_a_stray_file(tmp_path):
    path = write_bag(tmp_path / "bag", "db3", drive(scans=1))
    (path.parent / "converted.mcap").touch()
    assert bag_files.bag_files(path.parent) == [path]


def test_more_parts_than_a_process_may_open_and_a_last_one_of_zeros(tmp_path, monkeypatch):
    path, folder = write_bag(tmp_path / "bag", "mcap", clouds("/points", "lidar", 1)), tmp_path / "split"
    folder.mkdir()
    for part in range(150):
        shutil.copy(path, folder / f"bag_{part}.mcap")
    (folder / "bag_150.mcap").write_bytes(bytes(4096))
    limits = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (100, limits[1]))
    try:
        messages, damaged = read(folder)
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, limits)
    assert (len(messages), damaged) == (150, True)
    monkeypatch.setattr(bag_files, "MOST_BAG_FILES", 150)
    with pytest.raises(InputError, match="151 bag files; the limit is 150"):
        read(folder)


def test_an_mcap_without_chunks_whose_messages_are_a_little_out_of_order(tmp_path):
    def text(value):
        return struct.pack("<I", len(value)) + value.encode()

    records = [(1, text("ros2") + text("")), (3, b"\1\0" + text(CLOUD) + text("ros2msg") + text(""))]
    records.append((4, b"\1\0\1\0" + text("/points") + text("cdr") + text("")))
    for log_time, (_, _, message) in zip((1, 3, 2), clouds("/points", "lidar", 3), strict=True):
        records.append((5, struct.pack("<HIQQ", 1, 0, log_time, 0) + bytes(ROS2.serialize_cdr(message, CLOUD))))
    file, magic = io.BytesIO(), bag_files.MAGIC[".mcap"]
    for opcode, content in [*records, (15, bytes(4)), (2, bytes(20))]:
        file.write(struct.pack("<BQ", opcode, len(content)) + content)
    (tmp_path / "fast.mcap").write_bytes(magic + file.getvalue() + magic)
    messages, damaged = read(tmp_path / "fast.mcap")
    assert (len(messages), damaged) == (3, False)


def test_a_livox_topic_can_be_played_as_clouds(tmp_path):
    path = write_bag(tmp_path / "bag", "mcap", [("/livox", 1, livox_message(POINTS, np.zeros(9), np.zeros(9)))])
    with ExitStack() as stack:
        bag = Bag(path, stack)
        ((topic, message),) = bag.messages(list(bag.counts))
    assert ROS2.deserialize_cdr(to_cdr(topic, message), topic.message_type).width == 9


@pytest.mark.parametrize(
    "other",
    [
        clouds("/cloud_registered", "camera_init"),
        clouds("/camera/depth/points", "camera_depth_optical_frame", 60),
        clouds("/points_filtered", "lidar"),
        clouds("/calibration", "board", 1),
        clouds("/aw_points", "lidar"),
    ],
    ids=lambda entries: entries[0][0],
)
def test_the_evident_lidar_is_taken_and_named(tmp_path, other, caplog):
    caplog.set_level(logging.INFO)
    lidar = clouds("/pandar_points", "lidar", layout=[*XYZ, ("time_stamp", "<u4", 12)], step=16)
    assert opened(tmp_path, other + lidar)[0]["lidar_topic"] == "/pandar_points"
    assert "taking /pandar_points; --set lidar_topic" in caplog.text


def test_two_lidars_that_share_a_frame_are_listed(tmp_path):
    with pytest.raises(InputError, match="/livox/a, /livox/b; choose with --set lidar_topic"):
        opened(tmp_path, clouds("/livox/a", "livox_frame") + clouds("/livox/b", "livox_frame", delay_ns=12_345))


@pytest.mark.parametrize(
    ("frames", "expected"),
    [
        ({"/imu/data": "body", "/imu/data_raw": "body"}, "/imu/data_raw"),
        ({"/imu": "body", "/ouster/imu": "built_in"}, "/ouster/imu"),
        ({"/camera/imu": "unplaced", "/imu": "body"}, "/imu"),
        ({"/a": "body", "/b": "built_in"}, None),
    ],
)
def test_the_evident_imu_is_taken(tmp_path, frames, expected, caplog):
    links = tf("/tf_static", ("lidar", "body", A), ("lidar", "built_in", B))
    samples = [(topic, EPOCH_NS, imu(EPOCH_NS, frame=frame)) for topic, frame in frames.items()]
    assert opened(tmp_path, [links, *samples, *clouds("/ouster/points", "lidar")])[0]["imu_topic"] == expected
    assert ("/a, /b. Going on without; choose with --set imu_topic" in caplog.text) == (expected is None)


@pytest.mark.parametrize("turn_per_s", [0.0, 0.1])
def test_a_chain_through_tf_is_a_mount_unless_it_moves(tmp_path, turn_per_s):
    def links(seconds):
        mast = pose(rotation_vector=[0, 0, turn_per_s * seconds]) @ A
        return tf("/tf", ("odom", "base_link", pose([seconds, 0, 0])), ("base_link", "mast", mast), seconds=seconds)

    entries = [tf("/tf_static", ("mast", "lidar", B)), *map(links, range(10)), *clouds("/points", "lidar")]
    _, mounts = opened(tmp_path, entries)
    assert mounts.pose_frame == ("lidar" if turn_per_s else "base_link")
    np.testing.assert_allclose(mounts.T_base_lidar, np.eye(4) if turn_per_s else A @ B, atol=1e-12)


def test_an_imu_that_is_the_lidars_parent_on_tf(tmp_path):
    links = [tf("/tf", ("initial", "imu", pose([0, 0, 0], [0, 0, s])), ("imu", "lidar", B), seconds=s) for s in (0, 1)]
    _, mounts = opened(tmp_path, [*links, ("/imu", EPOCH_NS, imu(EPOCH_NS)), *clouds("/points", "lidar")])
    np.testing.assert_allclose(mounts.T_base_imu, np.linalg.inv(B), atol=1e-12)


@pytest.mark.parametrize(
    ("lidar", "frame"),
    [("mid360", "livox_frame"), ("unilidar_lidar", "unilidar_imu"), ("front/os_sensor", "front/os_imu")],
)
def test_a_built_in_imu_needs_no_tf(tmp_path, lidar, frame):
    _, mounts = opened(tmp_path, [("/imu", EPOCH_NS, imu(EPOCH_NS, frame=frame)), *clouds("/points", lidar)])
    np.testing.assert_allclose(mounts.T_base_imu, np.eye(4), atol=0.02)


def test_ousters_built_in_mount_is_what_its_driver_broadcasts(tmp_path, data_dir):
    entries = [("/imu", EPOCH_NS, imu(EPOCH_NS, frame="os1_imu")), *clouds("/points", "os1_lidar")]
    with open_recording(data_dir / "bags/ouster-os1-ros1.mcap", Config()) as real:
        np.testing.assert_allclose(opened(tmp_path, entries)[1].T_base_imu, real.mounts.T_base_imu, atol=1e-9)


def test_an_optical_frame_is_named_with_the_mount_that_gives_it_a_body(tmp_path, caplog):
    entries = clouds("/points", "camera_depth_optical_frame")
    assert opened(tmp_path / "a", entries)[1].pose_frame == "camera_depth_optical_frame"
    mounts = opened(tmp_path / "b", entries, **{"mounts.lidar_xyz_rpy_deg": caplog.text.split('"')[1]})[1]
    np.testing.assert_allclose(mounts.T_base_lidar[:3, :3], [[0, 0, 1], [-1, 0, 0], [0, -1, 0]], atol=1e-12)


def test_a_second_sensor_on_the_lidars_topic_is_skipped(tmp_path, caplog):
    path = write_bag(tmp_path / "bag", "db3", clouds("/points", "front") + clouds("/points", "rear", delay_ns=10**7))
    pipeline = Pipeline(Config(use_imu=False))
    with open_recording(path, Config()) as recording:
        assert sum(map(len, recording.play(pipeline))) == 20
    assert "Skipping messages in frame 'rear'" in caplog.text
