"""Any object shaped like a ROS message, whether from rclpy or from a bag, into a measurement."""

from typing import Any

import numpy as np

from mola_lo_py.errors import InputError
from mola_lo_py.geometry import Array
from mola_lo_py.registration.thinning import MAX_POINTS
from mola_lo_py.sensors import livox
from mola_lo_py.sensors.measurements import Attitude, ImuSample, Scan
from mola_lo_py.sensors.timing import TIME_FIELDS, PointClock, header_stamp_ns

# By the constants of sensor_msgs/PointField.
_DATATYPES = dict(enumerate(["i1", "u1", "i2", "u2", "i4", "u4", "f4", "f8", "i8", "u8"], start=1))
_INTENSITY_FIELDS = ("intensity", "reflectivity")


def decode_cloud(message: Any, clock: PointClock) -> Scan:
    """From a PointCloud2 or a Livox CustomMsg. With the usual layouts, the points are a view of the message's bytes."""
    if hasattr(message, "timebase"):
        message = livox.from_message(message)
    stamp_ns, count = header_stamp_ns(message), message.width * message.height
    if count == 0:
        return clock.timed(Scan(stamp_ns, np.empty((0, 3), np.float32)), None)
    check_point_count(count)
    fields = _fields(message)
    if not {"x", "y", "z"} <= fields.keys():
        raise InputError(f"the cloud lacks x, y and z; its fields are {list(fields)}")
    points = _points(message, [fields[axis] for axis in "xyz"])
    intensities, times = (
        next((_column(message, fields[name]) for name in names if name in fields), None)
        for names in (_INTENSITY_FIELDS, TIME_FIELDS)
    )
    return clock.timed(Scan(stamp_ns, points, intensities=intensities), times)


def has_point_times(message: Any) -> bool:
    return not _fields(message).keys().isdisjoint(TIME_FIELDS)


def check_point_count(count: int) -> None:
    if count > MAX_POINTS:
        raise InputError(f"the cloud has {count:,} points; the limit is {MAX_POINTS:,}")


def decode_imu(message: Any) -> ImuSample:
    """From a sensor_msgs/Imu. A quantity that the message marks as absent is NaN."""
    return ImuSample(
        header_stamp_ns(message),
        _vector(message.linear_acceleration, message.linear_acceleration_covariance),
        _vector(message.angular_velocity, message.angular_velocity_covariance),
    )


def decode_attitude(message: Any) -> Attitude:
    """From a nav_msgs/Odometry, whose child frame is taken to have the axes of the base."""
    q = message.pose.pose.orientation
    return Attitude(header_stamp_ns(message), (q.x, q.y, q.z, q.w))


def _vector(vector: Any, covariance: Any) -> Array:
    return np.full(3, np.nan) if covariance[0] == -1 else np.array([vector.x, vector.y, vector.z], dtype=np.float64)


def _fields(message: Any) -> dict[str, Any]:
    return {field.name.lower(): field for field in message.fields}


def _column(message: Any, field: Any) -> Array:
    """One field of every point. It is a view unless the rows are padded."""
    if field.datatype not in _DATATYPES:
        raise InputError(f"the cloud's field {field.name!r} has the unknown datatype {field.datatype}")
    dtype = np.dtype((">" if message.is_bigendian else "<") + _DATATYPES[field.datatype])
    if field.offset + dtype.itemsize > message.point_step:
        raise InputError(f"the cloud's field {field.name!r} ends beyond its point_step of {message.point_step}")
    data = np.frombuffer(message.data, np.uint8)
    row_bytes = message.width * message.point_step
    # Some publishers leave row_step zero, or give it the size of the whole cloud.
    row_step = row_bytes if len(data) == message.height * row_bytes else max(message.row_step, row_bytes)
    needed = (message.height - 1) * row_step + row_bytes
    if len(data) < needed:
        raise InputError(f"the cloud has {len(data)} bytes of data, and its sizes call for {needed}")
    shape, strides = (message.height, message.width), (row_step, message.point_step)
    return np.ndarray(shape, dtype, data, field.offset, strides).reshape(-1)


def _points(message: Any, fields: list[Any]) -> Array:
    x, y, z = (_column(message, field) for field in fields)
    usable = x.dtype == y.dtype == z.dtype and x.dtype in (np.dtype(np.float32), np.dtype(np.float64))
    adjacent = fields[1].offset - fields[0].offset == fields[2].offset - fields[1].offset == x.itemsize
    in_place = np.may_share_memory(x, y)  # Not so if padded rows made them copies.
    if usable and adjacent and in_place:
        return np.lib.stride_tricks.as_strided(x, (len(x), 3), (x.strides[0], x.itemsize), writeable=False)
    with np.errstate(invalid="ignore"):  # Casting a signalling NaN warns.
        return np.column_stack([x, y, z]).astype(np.result_type(x, y, z, np.float32), copy=False)
