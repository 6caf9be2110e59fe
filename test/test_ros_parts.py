"""The node's parts and files that need no ROS."""

import gc
import runpy
import shutil
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import numba
import numpy as np
import pytest

from mola_lo_py import Config
from mola_lo_py.ros.clock_shift import ClockShift
from mola_lo_py.ros.inbox import Inbox
from mola_lo_py.sensors.pipeline import Pipeline
from mola_lo_py.simulation import Scenario
from mola_lo_py.training.driving import Trial
from mola_lo_py.warmup import warm_up

large_cloud_environment = runpy.run_path(str(Path(__file__).parents[1] / "launch/large_clouds.py"))["environment"]
CHOICES = [
    "FASTRTPS_DEFAULT_PROFILES_FILE",
    "FASTDDS_DEFAULT_PROFILES_FILE",
    "FASTDDS_BUILTIN_TRANSPORTS",
    "ROS_LOCALHOST_ONLY",
]
WALL_NS, MS = 1_800_000_000 * 10**9, 10**6


def drained(inbox):
    return [(each.kind, each.message) for each in iter(lambda: inbox.take(True, 0), None)]


def test_a_full_inbox_drops_the_oldest_of_that_kind_and_keeps_the_order():
    inbox = Inbox({"cloud": 2, "imu": 9})
    for index, kind in enumerate(["imu", "cloud", "cloud", "imu", "cloud"]):
        inbox.put(kind, index)
    assert drained(inbox) == [("imu", 0), ("cloud", 2), ("imu", 3), ("cloud", 4)]
    inbox.put("cloud", 5)
    inbox.reset()
    inbox.put("cloud", 6)
    inbox.put("cloud", 7)
    assert drained(inbox) == [("reset", None), ("cloud", 6), ("cloud", 7)]
    assert inbox.dropped == {"cloud": 1}


def shifted(stamps_ns, arrivals_ns):
    shift, result = ClockShift(), []
    for stamp_ns, wall_ns in zip(stamps_ns.tolist(), arrivals_ns.tolist(), strict=True):
        shift.observe(stamp_ns, wall_ns)
        result.append(stamp_ns + shift.offset_ns)
    return np.array(result)


@pytest.mark.parametrize("drift", [-1e-4, 0, 1e-4])
def test_shifted_stamps_follow_a_drifting_clock_for_an_hour_without_its_jitter(drift):
    elapsed_ns = np.arange(36_000) * 100 * MS
    delays_ns = np.random.default_rng(0).exponential(20 * MS, len(elapsed_ns)).astype(int)
    stamps_ns = shifted(10**9 + (elapsed_ns * (1 + drift)).astype(int), WALL_NS + elapsed_ns + delays_ns)
    assert (np.diff(stamps_ns) > 0).all() and (stamps_ns <= WALL_NS + elapsed_ns + delays_ns).all()
    assert np.abs(stamps_ns - WALL_NS - elapsed_ns)[100:].max() < 10 * MS


def test_the_shift_follows_a_pause_and_a_restart_and_leaves_calendar_stamps():
    steps_ns = np.arange(20) * 100 * MS
    stamps_ns = 10**9 + np.concatenate([steps_ns, steps_ns + 2000 * MS, steps_ns])
    arrivals_ns = WALL_NS + np.concatenate([steps_ns, steps_ns + 9000 * MS, steps_ns + 11_000 * MS])
    np.testing.assert_array_equal(shifted(stamps_ns, arrivals_ns)[30:], arrivals_ns[30:])
    in_2011 = 1_317_000_000 * 10**9 + steps_ns
    np.testing.assert_array_equal(shifted(in_2011, WALL_NS + steps_ns), in_2011)


@pytest.mark.xfail(numba.__version__.startswith("0.57"), reason="Numba 0.57 itself keeps a little of each call")
@pytest.mark.parametrize("speed", [0, 10])
def test_memory_stays_flat_both_parked_and_driving(speed):
    trial = Trial.of(Scenario("street", lidar="spin16", columns=256, duration_s=40, imu_rate_hz=50, speed=speed))
    pipeline, held_bytes = Pipeline(Config(), trial.simulation.T_base_lidar, trial.simulation.T_base_imu), []
    warm_up(Config())
    tracemalloc.start()
    for each in sorted([*trial.imu, *trial.scans], key=lambda each: getattr(each, "end_ns", each.stamp_ns)):
        if pipeline.add(each) and pipeline.tally.scans % 50 == 0:
            pipeline.odometry.local_map()  # Waits for the map's thread, whose scratch arrays would count as held.
            gc.collect()
            held_bytes.append(tracemalloc.get_traced_memory()[0])
    tracemalloc.stop()
    assert len(held_bytes) >= 7 and held_bytes[-1] - held_bytes[1] < 50_000  # A pose kept per scan would add 75 kB.


@pytest.fixture
def unconfigured(tmp_path, monkeypatch):
    """A machine with no transport settings, and plenty of shared memory."""
    if not Path("/dev/shm").is_dir():
        pytest.skip("needs /dev/shm")
    monkeypatch.chdir(tmp_path)
    for name in CHOICES:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=2**30))


@pytest.mark.parametrize(("distro", "prefix"), [("humble", "FASTRTPS"), ("jazzy", "FASTRTPS"), ("kilted", "FASTDDS")])
def test_the_profile_is_applied_under_the_name_that_the_distribution_knows(unconfigured, monkeypatch, distro, prefix):
    monkeypatch.setenv("ROS_DISTRO", distro)
    assert Path(large_cloud_environment()[f"{prefix}_DEFAULT_PROFILES_FILE"]).is_file()
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=64 * 2**20))
    assert large_cloud_environment() == {}


@pytest.mark.parametrize("choice", [*CHOICES, "DEFAULT_FASTDDS_PROFILES.xml"])
def test_the_users_transport_is_left_alone(unconfigured, monkeypatch, choice):
    if choice.endswith(".xml"):
        Path(choice).touch()
    else:
        monkeypatch.setenv(choice, "1")
    assert large_cloud_environment() == {}
