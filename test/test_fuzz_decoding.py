"""Seeded rubbish through the decoders and on into the odometry, in a process of limited memory and time."""

import contextlib
import logging
import os
import resource
import subprocess
import sys
import time
import warnings
from pathlib import Path

import numpy as np
import pytest
from bag_builder import EPOCH_NS, ROS1, ROS2, XYZ, cloud, header, imu, livox_message, room_points
from rosbags.serde import SerdeError

from mola_lo_py import Config, InputError
from mola_lo_py.sensors import livox
from mola_lo_py.sensors.pipeline import Pipeline
from mola_lo_py.warmup import warm_up

MORE_BYTES, MORE_CPU_S = 512 * 2**20, 300  # Time enough to compile a kernel that the warm-up has missed.
ODD_VALUES = [np.nan, np.inf, -np.inf, 1e30, -1e30, 1e-30, 0.0, 2.0**32 - 1]
ODD_SIZES = [0, 1, 3, 255, 2**16, 2**31, 2**32 - 1]
COUNT = 1200


def _sound_cloud(rng, stamp_ns):
    kind = rng.choice(["<f4", "<f8", "<u4", "<u8"])
    times = np.linspace(0, 0.1 if "f" in kind else 1e8, COUNT)
    return cloud(room_points(0, COUNT), stamp_ns, [*XYZ, ("t", kind, 13)], 21, height=4, t=times)


def _odd_values(rng, stamp_ns):
    values = np.column_stack([room_points(0, COUNT), np.linspace(0, 0.1, COUNT)])
    values[rng.random(values.shape) < rng.choice([0.001, 0.1, 0.9]) * (rng.random(4) < 0.6)] = rng.choice(ODD_VALUES)
    values = values[rng.integers(rng.choice([1, 5, COUNT]), size=rng.choice([0, 1, 12, COUNT]))]  # Repeated points.
    return cloud(values[:, :3], stamp_ns, [*XYZ, ("time", "<f8", 12)], 20, time=values[:, 3])


def _lying_sizes(rng, stamp_ns):
    message = _sound_cloud(rng, stamp_ns)
    field = message.fields[rng.integers(4)]
    sizes = [(message, name) for name in ("width", "height", "point_step", "row_step", "is_bigendian")]
    for index in rng.choice(7, rng.integers(1, 4)):
        owner, name = [*sizes, (field, "offset"), (field, "datatype")][index]
        setattr(owner, name, int(rng.choice(ODD_SIZES) if rng.random() < 0.4 else rng.integers(24)))
    return message


def _random_data(rng, stamp_ns):
    message = _sound_cloud(rng, stamp_ns)
    message.data = rng.bytes(rng.choice([0, 100, len(message.data)]))
    return message


def _damaged_bytes(rng, stamp_ns):
    is_livox, is_cdr = rng.random(2) < 0.5
    store = ROS1 if is_livox and not is_cdr else ROS2
    points, times = room_points(0, 50), np.linspace(0, 0.1, 50)
    message = livox_message(points, times, times, stamp_ns, store=store) if is_livox else _sound_cloud(rng, stamp_ns)
    data = bytearray((store.serialize_ros1 if store is ROS1 else store.serialize_cdr)(message, message.__msgtype__))
    for place in rng.integers(140, size=rng.integers(3)):
        data[place] = rng.integers(256)
    data = bytes(data[: rng.integers(len(data))] if rng.random() < 0.2 else data)
    with contextlib.suppress(InputError, SerdeError):
        if is_livox:
            return livox.from_bytes(data, "cdr" if is_cdr else "ros1")
        return ROS2.deserialize_cdr(data, message.__msgtype__)
    return _sound_cloud(rng, stamp_ns)


def _odd_stamp(rng, stamp_ns):
    message = _sound_cloud(rng, stamp_ns)
    odd_ns = rng.choice([0, -(10**18), 2 * 10**18, stamp_ns - 10**8, stamp_ns - 2 * 10**9, stamp_ns + 10**12])
    message.header = header(ROS2, int(odd_ns), "lidar")
    return message


def fuzz(seed, streams=25):
    rng, answered, malformed = np.random.default_rng(seed), 0, 0
    makers = [_sound_cloud, _odd_values, _lying_sizes, _random_data, _damaged_bytes, _odd_stamp]
    for _ in range(streams):
        pipeline, estimates = Pipeline(Config(use_imu=bool(rng.integers(2)))), []
        period_ns = int(rng.choice([10**7, 10**8]))
        for stamp_ns in range(EPOCH_NS, EPOCH_NS + 24 * period_ns, period_ns):
            force = (0.0, 0.0, 9.8 if rng.random() < 0.9 else rng.choice(ODD_VALUES))
            estimates += pipeline.add_imu(imu(stamp_ns if rng.random() < 0.9 else 0, force))
            estimates += pipeline.add_cloud(makers[rng.integers(len(makers))](rng, stamp_ns))
        for estimate in estimates + pipeline.flush():
            numbers = (estimate.pose, estimate.covariance, estimate.twist, estimate.twist_covariance)
            assert all(np.isfinite(values).all() for values in numbers)
        answered, malformed = answered + pipeline.tally.scans, malformed + pipeline.tally.malformed_clouds
    assert answered > 8 * streams
    assert malformed > 2 * streams


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory needs Linux")
def test_no_message_crashes_hangs_or_gives_a_non_finite_estimate():
    environment = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[1])}
    done = subprocess.run([sys.executable, __file__, "0"], env=environment, capture_output=True, text=True, timeout=900)
    assert done.returncode == 0, done.stderr


if __name__ == "__main__":
    logging.disable()
    warm_up(Config())
    warnings.simplefilter("error", RuntimeWarning)
    used_bytes = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used_bytes + MORE_BYTES,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (round(time.process_time()) + MORE_CPU_S,) * 2)
    for seed in sys.argv[1:]:
        fuzz(int(seed))
