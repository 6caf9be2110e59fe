"""A simulated scan as each driver would publish it. A form returns the messages for one sweep."""

from dataclasses import replace

import numpy as np
from bag_builder import XYZ, cloud, livox_message, pose

BEAMS, COLUMNS, PERIOD_NS = 16, 1024, 10**8
T_LIDAR_OPTICAL = pose(rotation_vector=np.array([-1, 1, -1]) * 2 * np.pi / 3 / np.sqrt(3))
_RING_AT_16 = [("intensity", "<f4", 12), ("ring", "<u2", 16)]


def with_misses(scan, miss):
    """Every ray in firing order, with `miss` for the coordinates of those that did not return."""
    times = np.repeat(np.arange(COLUMNS) * PERIOD_NS // COLUMNS / 1e9, BEAMS)
    rays = np.searchsorted(times, scan.time_offsets) + scan.rings
    points, intensities = np.full((len(times), 3), miss, np.float32), np.zeros(len(times), np.float32)
    points[rays], intensities[rays] = scan.points, scan.intensities
    rings = np.tile(np.arange(BEAMS), COLUMNS)
    return replace(scan, points=points, time_offsets=times, intensities=intensities, rings=rings)


def rows_of(scan, rows):
    names = ("points", "time_offsets", "intensities", "rings")
    return replace(scan, **{name: getattr(scan, name)[rows] for name in names})


def beam_by_beam(scan):
    return rows_of(scan, np.argsort(scan.rings, kind="stable"))


def message(scan, fields, step, time=None, stamp_ns=None, xyz=XYZ, **options):
    """The last of `fields` holds `time`, if that is given."""
    known = {"intensity": scan.intensities, "ring": scan.rings, "channel": scan.rings}
    values = {name: known[name] for name, _, _ in fields if name in known}
    if time is not None:
        values[fields[-1][0]] = time
    return [cloud(scan.points, stamp_ns or scan.stamp_ns, [*xyz, *fields], step, **options, **values)]


def nanoseconds(scan):
    return np.rint(scan.time_offsets * 1e9)


def nebula(scan):
    fields = [("intensity", "<u1", 12), ("return_type", "<u1", 13), ("channel", "<u2", 14), ("azimuth", "<f4", 16)]
    return message(scan, [*fields, ("time_stamp", "<u4", 28)], 32, nanoseconds(scan))


def velodyne(scan, last_packet_s=0.099):
    scan, stamp_ns = with_misses(scan, np.nan), scan.stamp_ns + round(last_packet_s * 1e9)
    fields = [*_RING_AT_16, ("time", "<f4", 18)]
    return message(scan, fields, 22, scan.time_offsets - last_packet_s, stamp_ns, height=COLUMNS)


def ouster(scan, miss=np.nan):
    scan = beam_by_beam(with_misses(scan, miss))
    fields = [("intensity", "<f4", 16), ("reflectivity", "<u2", 24), ("ring", "<u2", 26), ("range", "<u4", 32)]
    return message(scan, [*fields, ("t", "<u4", 20)], 48, nanoseconds(scan), height=BEAMS)


def livox(scan):
    scan = with_misses(scan, 0.0)
    fields = [("intensity", "<f4", 12), ("tag", "<u1", 16), ("line", "<u1", 17), ("timestamp", "<f8", 18)]
    return message(scan, fields, 26, scan.stamp_ns + nanoseconds(scan))


def livox_custom(scan, **options):
    scan = with_misses(scan, 0.0)
    return [livox_message(scan.points, scan.time_offsets, scan.intensities, scan.stamp_ns, **options)]


def absolute_seconds(scan, miss, step=26, stamp_offset_ns=0, **options):
    scan = with_misses(scan, miss)
    time, stamp_ns = scan.stamp_ns / 1e9 + scan.time_offsets, scan.stamp_ns + stamp_offset_ns
    return message(scan, [*_RING_AT_16, ("timestamp", "<f8", 18)], step, time, stamp_ns, **options)


def unitree(scan):
    return message(scan, [("intensity", "<f4", 16), ("ring", "<u2", 20), ("time", "<f4", 24)], 32, scan.time_offsets)


def slices(scan, count, form):
    part_of = np.floor(scan.time_offsets * count * 1e9 / PERIOD_NS)
    messages = []
    for part in range(count):
        piece, start_ns = rows_of(scan, part_of == part), part * PERIOD_NS // count
        offsets = piece.time_offsets - start_ns * 1e-9
        messages += form(replace(piece, stamp_ns=scan.stamp_ns + start_ns, time_offsets=offsets))
    return messages


def big_endian_doubles(scan):
    scan, xyz = with_misses(scan, np.nan), [("x", ">f8", 1), ("y", ">f8", 9), ("z", ">f8", 17)]
    return message(scan, [("t", ">u4", 25)], 31, nanoseconds(scan), xyz=xyz, height=COLUMNS, padding=5)


def optical(scan):
    """In a frame that `T_LIDAR_OPTICAL` places."""
    return message(replace(scan, points=scan.points @ np.rint(T_LIDAR_OPTICAL[:3, :3])), [], 16, frame="lidar_optical")


TIMED = {
    "nebula": nebula,
    "nebula aw_points_ex": lambda scan: message(scan, [("time_stamp", "<f8", 40)], 48, scan.time_offsets),
    "velodyne": velodyne,
    "velodyne, first packet": lambda scan: velodyne(scan, 0.0),
    "ouster": ouster,
    "ouster before 0.13": lambda scan: ouster(scan, 0.0),
    "livox": livox,
    "livox custom": livox_custom,
    "hesai": lambda scan: absolute_seconds(scan, 0.0),
    "robosense": lambda scan: absolute_seconds(scan, np.nan, height=COLUMNS),
    "robosense, last point": lambda scan: absolute_seconds(scan, np.nan, 27, PERIOD_NS),
    "unitree": unitree,
    "slices": lambda scan: slices(scan, 6, unitree),
    "big-endian doubles": big_endian_doubles,
}
UNTIMED = {
    "isaac": lambda scan: message(scan, [], 12),
    "carla": lambda scan: message(scan, [("intensity", "<f4", 12)], 16),
    "carla semantic": lambda scan: message(scan, [("CosAngle", "<f4", 12), ("ObjIdx", "<u4", 16)], 24),
    "robosense default": lambda scan: message(with_misses(scan, np.nan), _RING_AT_16[:1], 16, height=COLUMNS),
    "nebula aw_points": lambda scan: message(scan, [("intensity", "<f4", 16), ("ring", "<u2", 20)], 32),
    "all-zero times": lambda scan: message(scan, [("t", "<u4", 12)], 16, 0),
    "gazebo": lambda scan: message(beam_by_beam(with_misses(scan, np.inf)), _RING_AT_16, 18, height=BEAMS),
    "ouster xyz": lambda scan: message(beam_by_beam(with_misses(scan, np.nan)), [], 16, height=BEAMS),
    "optical": optical,
}
