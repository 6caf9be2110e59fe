"""Messages and bags for tests, made with rosbags' own types and writers."""

import itertools

import numpy as np
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_types_from_msg, get_typestore
from scipy.spatial.transform import Rotation

EPOCH_NS = 1_700_000_000_123_456_789
XYZ = [("x", "<f4", 0), ("y", "<f4", 4), ("z", "<f4", 8)]
ROS2, ROS1 = get_typestore(Stores.ROS2_HUMBLE), get_typestore(Stores.ROS1_NOETIC)
ROS1.register(get_types_from_msg("geometry_msgs/TransformStamped[] transforms", "tf2_msgs/msg/TFMessage"))
LIVOX_PACKAGES = ["livox_ros_driver2", "livox_ros_driver", "livox_interfaces"]
for store, package in itertools.product((ROS1, ROS2), LIVOX_PACKAGES):
    point = "uint32 offset_time,float32 x,float32 y,float32 z,uint8 reflectivity,uint8 tag,uint8 line"
    whole = "std_msgs/Header header,uint64 timebase,uint32 point_num,uint8 lidar_id,uint8[3] rsvd,CustomPoint[] points"
    for name, text in (("CustomPoint", point), ("CustomMsg", whole)):
        store.register(get_types_from_msg(text.replace(",", "\n"), f"{package}/msg/{name}"))
DATATYPES = {"i1": 1, "u1": 2, "i2": 3, "u2": 4, "i4": 5, "u4": 6, "f4": 7, "f8": 8, "u8": 10}


def make(store, name, *values):
    package, kind = name.split("/")
    return store.types[f"{package}/msg/{kind}"](*values)


def header(store, stamp_ns, frame):
    stamp = make(store, "builtin_interfaces/Time", *divmod(stamp_ns, 10**9))
    return make(store, "std_msgs/Header", *([0] if store is ROS1 else []), stamp, frame)


def cloud(points, stamp_ns=EPOCH_NS, layout=XYZ, step=12, height=1, padding=0, frame="lidar", store=ROS2, **values):
    """`layout` lists each field's name, dtype and offset; `values` fills those other than x, y and z."""
    names, formats, offsets = map(list, zip(*layout, strict=True))
    records = np.zeros(len(points), {"names": names, "formats": formats, "offsets": offsets, "itemsize": step})
    for name, column in {**dict(zip("xyz", np.transpose(points), strict=True)), **values}.items():
        records[name] = column
    width = len(points) // height
    rows = np.pad(records.view(np.uint8).reshape(height, width * step), [(0, 0), (0, padding)], constant_values=255)
    fields = [make(store, "sensor_msgs/PointField", name, at, DATATYPES[kind[1:]], 1) for name, kind, at in layout]
    sizes = [height, width, fields, formats[0][0] == ">", step, rows.shape[1]]
    return make(store, "sensor_msgs/PointCloud2", header(store, stamp_ns, frame), *sizes, rows.ravel(), True)


def livox_message(points, offsets_s, intensities, stamp_ns=EPOCH_NS, frame="lidar", store=ROS2, package=None):
    package = package or LIVOX_PACKAGES[0]
    rows = zip(np.rint(offsets_s * 1e9).tolist(), points.tolist(), intensities.tolist(), strict=True)
    point = store.types[f"{package}/msg/CustomPoint"]
    listed = [point(int(offset), *xyz, int(intensity), 16, 3) for offset, xyz, intensity in rows]
    parts = [header(store, stamp_ns, frame), stamp_ns, len(listed), 192, np.zeros(3, np.uint8), listed]
    return make(store, f"{package}/CustomMsg", *parts)


def imu(stamp_ns, acceleration=(0.0, 0.0, 9.81), rates=(0.0, 0.0, 0.0), frame="imu", store=ROS2):
    orientation = make(store, "geometry_msgs/Quaternion", 0.0, 0.0, 0.0, 1.0)
    rates, acceleration = (make(store, "geometry_msgs/Vector3", *vector) for vector in (rates, acceleration))
    parts = [orientation, np.zeros(9), rates, np.zeros(9), acceleration, np.zeros(9)]
    return make(store, "sensor_msgs/Imu", header(store, stamp_ns, frame), *parts)


def odometry(stamp_ns, T_odom_base, store=ROS2):
    position = make(store, "geometry_msgs/Point", *T_odom_base[:3, 3])
    orientation = make(store, "geometry_msgs/Quaternion", *Rotation.from_matrix(T_odom_base[:3, :3]).as_quat())
    place = make(store, "geometry_msgs/Pose", position, orientation)
    rest = make(store, "geometry_msgs/Twist", *[make(store, "geometry_msgs/Vector3", 0.0, 0.0, 0.0)] * 2)
    parts = [
        make(store, "geometry_msgs/PoseWithCovariance", place, np.zeros(36)),
        make(store, "geometry_msgs/TwistWithCovariance", rest, np.zeros(36)),
    ]
    return make(store, "nav_msgs/Odometry", header(store, stamp_ns, "odom"), "base_link", *parts)


def pose(translation=(0, 0, 0), rotation_vector=(0, 0, 0)):
    matrix = np.eye(4)
    matrix[:3, :3], matrix[:3, 3] = Rotation.from_rotvec(rotation_vector).as_matrix(), translation
    return matrix


def transform(parent, child, T_parent_child, store=ROS2):
    translation = make(store, "geometry_msgs/Vector3", *T_parent_child[:3, 3])
    rotation = make(store, "geometry_msgs/Quaternion", *Rotation.from_matrix(T_parent_child[:3, :3]).as_quat())
    link = make(store, "geometry_msgs/Transform", translation, rotation)
    return make(store, "geometry_msgs/TransformStamped", header(store, 0, parent), child, link)


def room_points(seed, count=6000):
    """Random points on the six faces of a room about the origin."""
    rng = np.random.default_rng(seed)
    points = rng.uniform(-1, 1, (count, 3))
    points[np.arange(count), rng.integers(3, size=count)] = rng.choice([-1, 1], count)
    return points * [7, 5, 2]


T_BASE_LIDAR, T_BASE_IMU = pose([0.3, 0.1, 0.5], [0, 0, 1.0]), pose([0.1, 0, 0.2])
SPEED = 0.5


def drive(scans=20, points=6000, store=ROS2, imu_frame="imu"):
    """(topic, stamp, message) of a base that crosses the room along x at `SPEED`, with a 100 Hz IMU."""
    links = [transform("base_link", "lidar", T_BASE_LIDAR, store), transform("base_link", "imu", T_BASE_IMU, store)]
    yield "/tf_static", EPOCH_NS, make(store, "tf2_msgs/TFMessage", links)
    for tick in range(scans * 10):
        stamp_ns = EPOCH_NS + tick * 10**7
        yield "/imu", stamp_ns, imu(stamp_ns, frame=imu_frame, store=store)
        if tick % 10 == 0:
            T_room_lidar = pose([SPEED * tick / 100, 0, 0]) @ T_BASE_LIDAR
            seen = (room_points(tick, points) - T_room_lidar[:3, 3]) @ T_room_lidar[:3, :3]
            yield "/points", stamp_ns, cloud(seen, stamp_ns, store=store)


def write_bag(folder, kind, entries):
    """`kind` is mcap, db3 or bag, with `+compression` if any. Returns the file that holds the messages."""
    suffix, _, compression = kind.partition("+")
    if suffix == "bag":
        store, serialize, path = ROS1, ROS1.serialize_ros1, folder.with_suffix(".bag")
        writer = rosbag1.Writer(path)
        if compression:
            writer.set_compression(rosbag1.Writer.CompressionFormat[compression.upper()])
    else:
        store, serialize, path = ROS2, ROS2.serialize_cdr, folder / f"{folder.name}.{suffix}"
        plugin = rosbag2.StoragePlugin["MCAP" if suffix == "mcap" else "SQLITE3"]
        writer = rosbag2.Writer(folder, version=8, storage_plugin=plugin)
        if compression:
            writer.set_compression(rosbag2.CompressionMode[compression.upper()], rosbag2.CompressionFormat.ZSTD)
    links = {}
    with writer:
        for topic, stamp_ns, message in entries:
            if topic not in links:
                links[topic] = writer.add_connection(topic, message.__msgtype__, typestore=store)
            writer.write(links[topic], stamp_ns, serialize(message, message.__msgtype__))
    return path


def write_drive(folder, kind, **options):
    return write_bag(folder, kind, drive(store=ROS1 if kind.startswith("bag") else ROS2, **options))
