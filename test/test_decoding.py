import array
import logging

import numpy as np
import pytest
from bag_builder import EPOCH_NS, ROS1, ROS2, XYZ, cloud, imu, livox_message

from mola_lo_py import InputError
from mola_lo_py.notices import Notices
from mola_lo_py.sensors import livox
from mola_lo_py.sensors.decoding import decode_cloud, decode_imu
from mola_lo_py.sensors.timing import PointClock

POINTS = np.random.default_rng(0).normal(0, 10, (64, 3)).astype(np.float32)
SWEEP_S = np.random.default_rng(1).permutation(np.linspace(0, 0.1, 64))
EPOCH_S = EPOCH_NS / 1e9


def new_clock():
    return PointClock(Notices(logging.getLogger(__name__)))


def decode(message, clock=None):
    return decode_cloud(message, clock or new_clock())


def timed(values, kind="<f8", stamp_ns=EPOCH_NS, points=POINTS, clock=None):
    return decode(cloud(points, stamp_ns, [*XYZ, ("time", kind, 12)], 20, time=values), clock)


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
    assert abs(scan.end_offset_ns - 10**8) < 1000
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
    clock = new_clock()
    for _ in range(3):
        decode_cloud(cloud(POINTS), clock)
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


def test_a_row_step_that_is_the_whole_cloud_or_zero():
    for row_step in (0, 64 * 12):
        message = cloud(POINTS, height=4)
        message.row_step = row_step
        np.testing.assert_array_equal(decode(message).points, POINTS)


def test_too_many_points_are_refused_by_the_sizes_alone():
    message = cloud(POINTS)
    message.width = message.height = 2**32 - 1
    with pytest.raises(InputError, match="the limit is 20,000,000"):
        decode(message)


def test_a_cloud_with_few_returns_keeps_the_lidars_unit():
    clock = new_clock()
    for span in (1e8, 1e8, 4e5, 300, 1):
        scan = timed(np.round(SWEEP_S * 10 * span), "<u4", clock=clock)
        assert scan.end_offset_ns == span


def test_one_cloud_of_rubbish_does_not_change_the_unit():
    clock = new_clock()
    scans = [timed(SWEEP_S * scale, clock=clock) for scale in (1, 1, 1e9, 1)]
    assert scans[2].time_offsets is None
    assert [scan.end_offset_ns or scan.stamp_ns - EPOCH_NS for scan in scans] == [10**8] * 4


def test_an_offset_that_wrapped_around_costs_only_its_point():
    offsets_ns = np.linspace(0, 1e8, 64)
    offsets_ns[7] = 2**32 - 1
    scan = timed(offsets_ns, "<u4")
    assert scan.end_offset_ns == 10**8
    assert np.flatnonzero(np.isnan(scan.time_offsets)).tolist() == [7]


def test_an_empty_cloud_is_stamped_where_its_sweep_would_end():
    clock = new_clock()
    timed(SWEEP_S, clock=clock)
    assert decode(cloud(POINTS[:0]), clock).end_ns == EPOCH_NS + 10**8


@pytest.mark.parametrize("frame", ["", "l", "livox", "livox_frame", "livox_frame_2"])  # CDR pads them differently.
def test_livox_messages_live_and_serialised(frame):
    def message(store):
        return livox_message(POINTS, SWEEP_S, np.arange(64), frame=frame, store=store)

    kind = message(ROS2).__msgtype__
    forms = [
        livox.from_bytes(ROS2.serialize_cdr(message(ROS2), kind)),
        livox.from_bytes(ROS2.serialize_cdr(message(ROS2), kind, little_endian=False)),
        livox.from_bytes(ROS1.serialize_ros1(message(ROS1), kind), "ros1"),
        message(ROS2),
    ]
    for form in forms:
        scan = decode(form)
        assert (scan.stamp_ns, form.header.frame_id) == (EPOCH_NS, frame)
        np.testing.assert_array_equal(scan.points, POINTS)
        np.testing.assert_allclose(scan.time_offsets, SWEEP_S, atol=1e-9, rtol=0)
        assert scan.intensities.tolist() == list(range(64))


@pytest.mark.parametrize(
    ("header_ns", "timebase", "stamp_ns"),
    [(EPOCH_NS + 10**8, EPOCH_NS, EPOCH_NS), (0, EPOCH_NS, EPOCH_NS), (EPOCH_NS, 5000, EPOCH_NS), (10**8, 0, 10**8)],
)
def test_livox_offsets_count_from_the_timebase_if_it_is_on_the_headers_clock(header_ns, timebase, stamp_ns):
    message = livox_message(POINTS, SWEEP_S, np.arange(64), header_ns)
    message.timebase = timebase
    assert decode(message).stamp_ns == stamp_ns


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
