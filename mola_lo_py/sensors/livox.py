"""Livox's CustomMsg, live or as a bag holds it, in the shape of a PointCloud2. No package of Livox's is needed."""

import re
import struct
from operator import attrgetter
from types import SimpleNamespace
from typing import Any

import numpy as np

from mola_lo_py.errors import InputError
from mola_lo_py.sensors.timing import header_stamp_ns

_POINT = np.dtype([("offset_time", "u4"), ("x", "f4"), ("y", "f4"), ("z", "f4"), ("reflectivity", "u1")])
_DATATYPES = (6, 7, 7, 7, 2)  # Those of `_POINT`, by the constants of sensor_msgs/PointField.
_NAMES: tuple[str, ...] = _POINT.names or ()


def is_custom_msg(message_type: str) -> bool:
    """Of livox_ros_driver, livox_ros_driver2, livox_interfaces, or a project that keeps its own copy."""
    return re.fullmatch(r"\w*(livox|lio|livo)\w*/(msg/)?CustomMsg", message_type) is not None


def from_message(message: Any) -> Any:
    """From an object with a list of points, as rclpy delivers it."""
    records = np.fromiter(map(attrgetter(*_NAMES), message.points), _POINT, len(message.points))
    stamp_ns = _stamp_ns(header_stamp_ns(message), message.timebase)
    return _cloud(stamp_ns, message.header.frame_id, records.tobytes(), _POINT.itemsize, big_endian=False)


def from_bytes(data: bytes, encoding: str = "cdr") -> Any:
    """From a serialised message, `cdr` or `ros1`. This makes no object per point, and so is far faster."""
    is_cdr = encoding == "cdr"
    big_endian = is_cdr and data[:2] == b"\0\0"
    order = ">" if big_endian else "<"
    try:
        # The first four bytes are CDR's encapsulation, or the sequence number of a ROS 1 header.
        seconds, nanoseconds, length = struct.unpack_from(f"{order}4x{'i' if is_cdr else 'I'}II", data)
        frame_id, at = bytes(data[16 : 16 + length]).rstrip(b"\0").decode(), 16 + length
        at += -(at - 4) % 8 if is_cdr else 0
        timebase, count = struct.unpack_from(f"{order}Q8xI", data, at)  # Between them: point_num, lidar_id, rsvd.
    except (struct.error, UnicodeDecodeError) as error:
        raise InputError(f"not a Livox CustomMsg: {error}") from None
    # A point ends in two more bytes, tag and line. CDR pads all but the last to a multiple of four.
    step, points = 20 if is_cdr else 19, data[at + 20 :]
    if not -1 <= len(points) - count * step <= 3:
        raise InputError(f"a Livox CustomMsg of {count} points has {len(points)} bytes for them")
    stamp_ns = _stamp_ns(seconds * 10**9 + nanoseconds, timebase)
    return _cloud(stamp_ns, frame_id, bytes(points).ljust(count * step, b"\0")[: count * step], step, big_endian)


def _stamp_ns(header_ns: int, timebase: int) -> int:
    """Offsets count from the timebase. If that is unset or on another clock, the header has to stand for it."""
    is_usable = 0 < timebase < 2**62 and (header_ns == 0 or abs(timebase - header_ns) < 10**9)
    return int(timebase) if is_usable else header_ns


def _cloud(stamp_ns: int, frame_id: str, data: bytes, step: int, big_endian: bool) -> Any:
    seconds, nanoseconds = divmod(stamp_ns, 10**9)
    return SimpleNamespace(
        header=SimpleNamespace(stamp=SimpleNamespace(sec=seconds, nanosec=nanoseconds), frame_id=frame_id),
        height=1,
        width=len(data) // step,
        fields=[
            SimpleNamespace(name=name, offset=4 * index, datatype=datatype, count=1)
            for index, (name, datatype) in enumerate(zip(_NAMES, _DATATYPES, strict=True))
        ],
        is_bigendian=big_endian,
        point_step=step,
        row_step=len(data),
        data=np.frombuffer(data, np.uint8),
        is_dense=False,
    )
