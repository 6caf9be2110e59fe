"""A simulated run as a ROS 2 bag."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from rosbags.interfaces import Qos, QosDurability, QosHistory, QosLiveliness, QosReliability, QosTime
from rosbags.rosbag2 import StoragePlugin, Writer
from rosbags.typesys import Stores, get_typestore
from scipy.spatial.transform import Rotation

from mola_lo_py.geometry import Array
from mola_lo_py.simulation.imu import ImuSample
from mola_lo_py.simulation.lidar import Scan
from mola_lo_py.simulation.simulation import Simulation

BASE_FRAME, LIDAR_FRAME, IMU_FRAME = "base_link", "lidar", "imu"

_POINT = [("x", "<f4"), ("y", "<f4"), ("z", "<f4"), ("intensity", "<f4"), ("ring", "<u2"), ("t", "<u4")]
_DATATYPES = {"<u2": 4, "<u4": 6, "<f4": 7}  # The constants of sensor_msgs/PointField.
# A player offers what the bag says was offered, and TF listeners take /tf_static only from a latched publisher.
_LATCHED = Qos(
    QosHistory.KEEP_LAST,
    1,
    QosReliability.RELIABLE,
    QosDurability.TRANSIENT_LOCAL,
    deadline=QosTime(0, 0),
    lifespan=QosTime(0, 0),
    liveliness=QosLiveliness.AUTOMATIC,
    liveliness_lease_duration=QosTime(0, 0),
    avoid_ros_namespace_conventions=False,
)
_store = get_typestore(Stores.ROS2_HUMBLE)


def write_bag(simulation: Simulation, folder: Path, storage: str = "mcap") -> Iterator[Scan]:
    """Write /points, /imu and /tf_static to a new `folder`, yielding each scan. It is complete once exhausted."""
    # Version 9 changed how QoS is written, to a form that Humble's tools predate.
    with Writer(folder, version=8, storage_plugin=StoragePlugin[storage.upper()]) as writer:
        mounts = writer.add_connection(
            "/tf_static", "tf2_msgs/msg/TFMessage", typestore=_store, offered_qos_profiles=[_LATCHED]
        )
        clouds = writer.add_connection("/points", "sensor_msgs/msg/PointCloud2", typestore=_store)
        imu = writer.add_connection("/imu", "sensor_msgs/msg/Imu", typestore=_store)

        received_ns = simulation.start_ns
        writer.write(mounts, received_ns, _store.serialize_cdr(_mounts(simulation), mounts.msgtype))
        for measurement in simulation.measurements():
            if isinstance(measurement, Scan):
                received_ns = max(received_ns, measurement.end_ns)
                writer.write(clouds, received_ns, _store.serialize_cdr(_cloud(measurement), clouds.msgtype))
                yield measurement
            else:
                received_ns = measurement.stamp_ns
                writer.write(imu, received_ns, _store.serialize_cdr(_imu(measurement), imu.msgtype))


def _message(name: str, *values: Any, **named: Any) -> Any:
    package, kind = name.split("/")
    return _store.types[f"{package}/msg/{kind}"](*values, **named)


def _header(stamp_ns: int, frame: str) -> Any:
    return _message("std_msgs/Header", _message("builtin_interfaces/Time", *divmod(stamp_ns, 10**9)), frame)


def _mounts(simulation: Simulation) -> Any:
    def stamped(frame: str, T: Array) -> Any:
        translation = _message("geometry_msgs/Vector3", *T[:3, 3])
        rotation = _message("geometry_msgs/Quaternion", *Rotation.from_matrix(T[:3, :3]).as_quat())
        transform = _message("geometry_msgs/Transform", translation, rotation)
        return _message("geometry_msgs/TransformStamped", _header(simulation.start_ns, BASE_FRAME), frame, transform)

    transforms = [stamped(LIDAR_FRAME, simulation.T_base_lidar), stamped(IMU_FRAME, simulation.T_base_imu)]
    return _message("tf2_msgs/TFMessage", transforms)


def _cloud(scan: Scan) -> Any:
    columns = [*scan.points.T, scan.intensities, scan.rings]
    if scan.time_offsets is not None:
        columns.append(np.rint(scan.time_offsets * 1e9))
    layout = _POINT[: len(columns)]
    points = np.zeros(len(scan.points), np.dtype(layout, align=True))
    offsets: Any = points.dtype.fields
    fields = []
    for (name, kind), column in zip(layout, columns, strict=True):
        points[name] = column
        fields.append(_message("sensor_msgs/PointField", name, offsets[name][1], _DATATYPES[kind], 1))
    return _message(
        "sensor_msgs/PointCloud2",
        _header(scan.stamp_ns, LIDAR_FRAME),
        height=1,
        width=len(points),
        fields=fields,
        is_bigendian=False,
        point_step=points.itemsize,
        row_step=points.nbytes,
        data=points.view(np.uint8),
        is_dense=True,
    )


def _imu(sample: ImuSample) -> Any:
    unknown, absent = np.zeros(9), np.array([-1.0, 0, 0, 0, 0, 0, 0, 0, 0])
    return _message(
        "sensor_msgs/Imu",
        _header(sample.stamp_ns, IMU_FRAME),
        orientation=_message("geometry_msgs/Quaternion", 0.0, 0.0, 0.0, 1.0),
        orientation_covariance=absent,
        angular_velocity=_message("geometry_msgs/Vector3", *sample.angular_velocity),
        angular_velocity_covariance=unknown,
        linear_acceleration=_message("geometry_msgs/Vector3", *sample.acceleration),
        linear_acceleration_covariance=unknown,
    )
