import array
import contextlib
import logging

import numpy as np
import pytest
from bag_builder import EPOCH_NS, ROS2, XYZ, cloud, imu
from hypothesis import given, settings
from hypothesis import strategies as st

from mola_lo_py import InputError
from mola_lo_py.notices import Notices
from mola_lo_py.sensors.decoding import decode_cloud, decode_imu

POINTS = np.random.default_rng(0).normal(0, 10, (64, 3)).astype(np.float32)
SWEEP_S = np.random.default_rng(1).permutation(np.linspace(0, 0.1, 64))
EPOCH_S = EPOCH_NS / 1e9


def decode(message):
    return decode_cloud(message, Notices(logging.getLogger(__name__)))


def timed(values, kind="<f8", stamp_ns=EPOCH_NS, points=POINTS):
    return decode(cloud(points, stamp_ns, [*XYZ, ("time", kind, 12)], 20, time=values))


@pytest.mark.parametrize(
    ("field", "step", "values", "start_s"),
    [
        pytest.param(("time", "<f4", 18), 22, SWEEP_S - 0.099, -0.099, id="velodyne"),
        pytest.param(("t", "<u4", 20), 48, SWEEP_S * 1e9, 0, id="ouster"),
        pytest.param(("timestamp", "<f8", 18), 26, EPOCH_NS + SWEEP_S * 1e9, 0, id="livox"),
        pytest.param(("timestamp", "<f8", 18), 26, EPOCH_S + SWEEP_S, 0, id="hesai"),
        pytest.param(("timestamp", "<f8", 18), 27, EPOCH_S + SWEEP_S - 0.1, -0.1, id="robosense, stamped last"),
        pytest.param(("time_stamp", "<u4", 28), 32, SWEEP_S * 1e9, 0, id="nebula"),
        pytest.param(("offset_time", "<f4", 12), 16, SWEEP_S * 1e3, 0, id="milliseconds"),
        pytest.param(("timestamps", "<i4", 12), 16, np.round(SWEEP_S * 1e6 - 5e4), -0.05, id="microseconds"),
        pytest.param(("t", "<u8", 16), 24, EPOCH_NS + (SWEEP_S * 1e9).astype(int), 0, id="integer nanoseconds"),
    ],
)
def test_drivers_give_the_same_points_and_times(field, step, values, start_s):
    message = cloud(POINTS, layout=[*XYZ, field], step=step, height=4, **{field[0]: values})
    scan = decode(message)
    np.testing.assert_array_equal(scan.points, POINTS)
    assert np.shares_memory(scan.points, message.data)
    assert scan.stamp_ns == EPOCH_NS
    np.testing.assert_allclose(scan.time_offsets, SWEEP_S + start_s, atol=1e-6, rtol=0)
    assert scan.end_ns == EPOCH_NS + round(scan.time_offsets.max() * 1e9)


@pytest.mark.parametrize(
    "form",
    [
        {"height": 4, "padding": 5},
        {"height": 64, "padding": 3},
        {"layout": [(name, ">f4", at) for name, _, at in XYZ]},
        {"layout": [("x", "<f8", 1), ("y", "<f8", 9), ("z", "<f8", 17)], "step": 25},
        {"layout": [("x", "<f4", 8), ("y", "<f4", 0), ("z", "<f8", 12)], "step": 20},
    ],
)
def test_unusual_layouts(form):
    scan = decode(cloud(POINTS, **form))
    np.testing.assert_array_equal(scan.points, POINTS)
    assert scan.points.dtype in (np.float32, np.float64)
    assert scan.time_offsets is None


def test_intensities():
    message = cloud(POINTS, layout=[*XYZ, ("intensity", "<u1", 12)], step=13, intensity=np.arange(64))
    assert decode(message).intensities.tolist() == list(range(64))


def test_data_as_rclpy_holds_it():
    message = cloud(POINTS)
    message.data = array.array("B", message.data.tobytes())
    np.testing.assert_array_equal(decode(message).points, POINTS)


@pytest.mark.parametrize("miss", [np.nan, 0.0, np.inf])
@pytest.mark.parametrize("time_of_miss", [0.0, np.nan, 1e300])
def test_the_time_of_a_miss_does_not_count(miss, time_of_miss):
    points, times = POINTS.copy(), EPOCH_S + np.linspace(0, 0.1, 64)
    points[5], times[5] = miss, time_of_miss
    scan = timed(times, points=points)
    assert np.isfinite(scan.time_offsets).all()
    np.testing.assert_allclose(scan.time_offsets[6:], np.linspace(0, 0.1, 64)[6:], atol=1e-6)


@pytest.mark.parametrize("stamp_s", [0.3, 1.5, 1234.5])
def test_absolute_and_relative_times_soon_after_power_on(stamp_s):
    for values in (SWEEP_S, SWEEP_S + stamp_s):
        np.testing.assert_allclose(timed(values, stamp_ns=int(stamp_s * 1e9)).time_offsets, SWEEP_S, atol=1e-8)


def test_a_zero_header_takes_the_clock_of_the_points(caplog):
    assert abs(timed(EPOCH_S + SWEEP_S, stamp_ns=0).end_ns - EPOCH_NS - 10**8) < 500
    assert "clock of the point times" in caplog.text


def test_points_on_another_clock_keep_their_span(caplog):
    scan = timed(5000 + SWEEP_S)
    assert scan.stamp_ns == EPOCH_NS
    np.testing.assert_allclose(scan.time_offsets, SWEEP_S, atol=1e-9)
    assert "another clock" in caplog.text


@pytest.mark.parametrize("values", [0.0, EPOCH_S, np.nan, SWEEP_S * 1e15])
def test_times_that_say_nothing_are_not_used(values):
    scan = timed(values)
    assert scan.time_offsets is None
    assert scan.end_ns == EPOCH_NS


def test_a_missing_time_field_is_said_once(caplog):
    caplog.set_level(logging.INFO)
    notices = Notices(logging.getLogger(__name__))
    for _ in range(3):
        decode_cloud(cloud(POINTS), notices)
    assert caplog.text.count("not deskewed") == 1


def test_an_empty_cloud_needs_no_fields():
    message = cloud(POINTS[:0])
    message.fields = []
    assert decode(message).points.shape == (0, 3)


@pytest.mark.parametrize(
    ("name", "value", "cause"), [("width", 65, "bytes"), ("point_step", 10, "point_step"), ("fields", [], "x, y and z")]
)
def test_sizes_that_lie(name, value, cause):
    message = cloud(POINTS)
    setattr(message, name, value)
    with pytest.raises(InputError, match=cause):
        decode(message)


@pytest.mark.filterwarnings("error")
@settings(derandomize=True, deadline=None, max_examples=300)
@given(st.binary(min_size=160, max_size=160), st.lists(st.integers(0, 24), min_size=5, max_size=5), st.integers(0, 11))
def test_any_bytes_give_a_scan_or_a_refusal(data, sizes, datatype):
    message = cloud(POINTS[:8], layout=[*XYZ, ("t", "<f8", 12)], step=20)
    message.data, message.fields[3].datatype = data, datatype
    message.width, message.height, message.row_step, message.fields[2].offset = (
        sizes[0] // 3,
        sizes[1] // 9,
        *sizes[2:4],
    )
    with contextlib.suppress(InputError):
        scan = decode(message)
        assert scan.points.shape == (message.width * message.height, 3)
        assert scan.time_offsets is None or abs(scan.time_offsets).max() <= 3


def test_a_real_cloud_with_absolute_seconds(data_dir):
    message = ROS2.deserialize_cdr(
        (data_dir / "bags/pointcloud2-32ring.cdr").read_bytes(), "sensor_msgs/msg/PointCloud2"
    )
    scan = decode(message)
    assert np.ptp(scan.time_offsets) == pytest.approx(0.05, abs=0.001)  # It spins at 20 Hz.
    assert 1 < np.nanmedian(np.linalg.norm(scan.points, axis=1)) < 100


def test_imu():
    message = imu(EPOCH_NS, (1.0, 2.0, 3.0), (4.0, 5.0, 6.0))
    sample = decode_imu(message)
    assert (sample.stamp_ns, *sample.acceleration, *sample.angular_velocity) == (EPOCH_NS, 1, 2, 3, 4, 5, 6)
    message.angular_velocity_covariance[0] = -1
    sample = decode_imu(message)
    assert np.isnan(sample.angular_velocity).all()
    assert sample.acceleration.tolist() == [1, 2, 3]
