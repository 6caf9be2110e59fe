"""Stamps, clocks and units as they go wrong in the field."""

import functools
import logging
import sqlite3
import sys
from contextlib import closing
from dataclasses import replace

import drivers
import numpy as np
import pytest
from bag_builder import LIVOX_PACKAGES, ROS1, ROS2, header, imu, write_bag, write_drive
from simulated_messages import Played, entries

from mola_lo_py import Config
from mola_lo_py.cli.run import run
from mola_lo_py.files.trajectories import read_tum
from mola_lo_py.simulation.simulation import START_NS

SECOND = 10**9


@pytest.fixture(autouse=True)
def _hear_notes(caplog):
    caplog.set_level(logging.INFO)


@functools.cache
def clean(seconds=1.0):
    return Played(entries(seconds=seconds))


def restamped(entry, stamp_ns):
    topic, arrival_ns, message = entry
    return topic, arrival_ns, replace(message, header=header(ROS2, stamp_ns, message.header.frame_id))


def places(listed, topic):
    return [index for index, entry in enumerate(listed) if entry[0] == topic]


def trajectory_of(bag, out):
    run(bag, out, Config())
    return read_tum(out / "trajectory.tum")


def test_negative_point_times_mean_a_sweep_stamped_at_its_end():
    played = Played(entries(drivers.velodyne, 1))
    assert abs(played.stamps_ns - clean().stamps_ns).max() < 1000
    assert played.distance_to(clean()) < 0.005


def test_absolute_nanoseconds_are_recognised_and_said_once(caplog):
    assert Played(entries(drivers.livox, 1)).distance_to(clean()) < 0.005
    assert [record.levelname for record in caplog.records if "absolute nanoseconds" in record.message] == ["INFO"]


def test_a_zero_header_gives_way_to_the_clock_of_the_points(caplog):
    listed = [restamped(entry, 0) if entry[0] == "/points" else entry for entry in entries(drivers.TIMED["hesai"], 1)]
    played = Played(listed)
    assert abs(played.stamps_ns - clean().stamps_ns).max() < 1000
    assert played.distance_to(clean()) < 0.005
    assert "stamped on the clock of the point times" in caplog.text


def test_a_pose_is_stamped_at_its_instant_despite_a_recording_delay_and_a_partial_view(tmp_path):
    def first_two_thirds(scan):
        return drivers.nebula(drivers.rows_of(scan, scan.time_offsets <= 0.0625))

    delays_ns = {"/tf_static": 0, "/imu": 5 * SECOND, "/points": 5_200_000_000}
    listed = [(topic, at_ns + delays_ns[topic], message) for topic, at_ns, message in entries(first_two_thirds, 1)]
    found = trajectory_of(write_bag(tmp_path / "bag", "mcap", sorted(listed, key=lambda entry: entry[1])), tmp_path)
    assert found.stamps_ns.tolist() == [START_NS + 62_500_000 + index * 10**8 for index in range(10)]
    played = Played(listed)
    np.testing.assert_allclose(found.poses[:, :3, 3], played.positions, atol=1e-6)
    assert played.error_m() < 0.03


@pytest.mark.parametrize("offset_s", [-270_000_000, 270_000_000])
def test_an_imu_on_another_clock_is_reported_and_an_offset_brings_it_back(offset_s, caplog):
    listed = entries(seconds=1, imu_form=lambda stamp_ns, *rest, store: imu(stamp_ns + offset_s * SECOND, *rest))
    played = Played(listed)
    assert played.imu["scans_predicted"] == 0
    assert played.error_m() < 0.05
    assert float(caplog.text.split("imu.time_offset: ")[1].split()[0]) == pytest.approx(-offset_s, abs=0.02)
    assert Played(listed, {"imu.time_offset": -offset_s}).distance_to(clean()) < 1e-6


def test_times_are_never_guessed_and_the_drivers_option_is_named(caplog):
    played = Played(entries(drivers.UNTIMED["robosense default"], 1))
    assert played.stamps_ns.tolist() == [START_NS + index * 10**8 for index in range(10)]
    assert caplog.text.count("XYZIRT") == 1


def test_a_pause_of_the_imu_is_bridged_by_the_lidar_and_the_imu_returns(caplog):
    played = Played([e for e in entries() if e[0] != "/imu" or not SECOND < e[1] - START_NS < 2 * SECOND])
    assert played.stamps_ns.tolist() == clean(3).stamps_ns.tolist()
    assert played.imu["scans_predicted"] in range(18, 24)
    assert played.error_m() < 0.05
    assert "after waiting 0.5 s" in caplog.text


def test_an_imu_that_comes_too_late_does_not_stop_the_scans(caplog):
    played = Played(sorted(entries(), key=lambda entry: entry[1] + 8 * 10**8 * (entry[0] == "/imu")))
    assert len(played.estimates) == 30
    assert played.error_m() < 0.05
    assert "comes that late" in caplog.text


def test_duplicates_and_small_steps_back_change_nothing():
    listed = entries(seconds=1)
    clouds, samples = places(listed, "/points"), places(listed, "/imu")
    listed[samples[33]], listed[samples[34]] = listed[samples[34]], listed[samples[33]]
    repeats = {clouds[4]: clouds[4], clouds[7]: clouds[5], samples[50]: samples[50], samples[70]: samples[45]}
    played = Played(
        [listed[at] for index in range(len(listed)) for at in (index, repeats.get(index)) if at is not None]
    )
    assert played.distance_to(clean()) == 0
    assert (played.tally.dropped_scans, played.tally.dropped_imu_samples) == (2, 2)


@pytest.mark.parametrize("wild_ns", [0, START_NS + 3600 * SECOND])
def test_one_wild_stamp_neither_resets_nor_moves_the_pose(wild_ns):
    listed = entries(seconds=1)
    for index in sorted([places(listed, "/points")[5], places(listed, "/imu")[30]], reverse=True):
        listed.insert(index, restamped(listed[index], wild_ns))
    assert Played(listed).distance_to(clean()) == 0


def test_a_looping_bag_resets_once_and_carries_on(caplog):
    played = Played(entries(seconds=2) * 2)
    assert played.stamps_ns.tolist() == clean(2).stamps_ns.tolist() * 2
    assert caplog.text.count("starting afresh") == 1
    np.testing.assert_allclose(played.positions[20:], clean(2).positions, atol=0.03)


def test_acceleration_in_g_is_detected_and_can_be_overridden(caplog):
    listed = entries(seconds=1, imu_form=lambda stamp_ns, force, rates, store: imu(stamp_ns, force / 9.80665, rates))
    played = Played(listed)
    assert (played.imu["acceleration_unit"], caplog.text.count("acceleration in g")) == ("g", 1)
    assert played.distance_to(clean()) < 0.005
    assert Played(listed, {"imu.acceleration_unit": "m/s^2"}).imu["acceleration_unit"] == "m/s^2"


def test_dropped_scans_are_bridged_and_counted_and_a_replay_repeats(tmp_path):
    listed = entries(seconds=2)
    lost = [places(listed, "/points")[index] for index in (6, 10, 11, 15)]
    listed = [entry for index, entry in enumerate(listed) if index not in lost]
    bag = write_bag(tmp_path / "bag", "mcap", listed)
    assert [run(bag, tmp_path / name, Config())["counts"]["scan_gaps"] for name in "ab"] == [3, 3]
    assert (tmp_path / "a/odometry.csv").read_bytes() == (tmp_path / "b/odometry.csv").read_bytes()
    assert Played(listed).error_m() < 0.03


@pytest.mark.parametrize(("kind", "module"), [("mcap", "rosbags.rosbag2"), ("bag", "rosbags.rosbag1")])
def test_a_broken_bag_library_shows_its_own_error(tmp_path, monkeypatch, kind, module):
    bag = write_drive(tmp_path / "bag", kind, scans=1)
    monkeypatch.delattr(sys.modules[module], "Reader")
    with pytest.raises(ImportError, match=f"'Reader' from '{module}'"):
        run(bag, tmp_path / "out", Config())


def test_a_bag_needs_no_embedded_types(tmp_path):
    bag = write_bag(tmp_path / "bag", "db3", entries(seconds=1))
    with closing(sqlite3.connect(bag)) as database:  # As Humble writes it.
        database.executescript("DROP TABLE message_definitions; ALTER TABLE topics DROP type_description_hash")
    np.testing.assert_allclose(trajectory_of(bag, tmp_path).poses[:, :3, 3], clean().positions, atol=1e-6)


@pytest.mark.parametrize(("package", "kind"), list(zip(LIVOX_PACKAGES, ("mcap", "bag", "db3"), strict=True)))
def test_livox_bags_are_read_under_every_package_name_without_the_package(tmp_path, package, kind):
    store = ROS1 if kind == "bag" else ROS2
    listed = entries(functools.partial(drivers.livox_custom, store=store, package=package), 0.3, store=store)
    found = trajectory_of(write_bag(tmp_path / "bag", kind, listed), tmp_path)
    assert found.stamps_ns.tolist() == clean(0.3).stamps_ns.tolist()
    np.testing.assert_allclose(found.poses[:, :3, 3], clean(0.3).positions, atol=0.005)
