"""Voxel downsampling against np.unique, and the checks on a user's arrays."""

import numpy as np
import pytest
from clouds import box
from numpy.testing import assert_array_equal

from mola_lo_py import InputError
from mola_lo_py.registration.cloud import Cloud
from mola_lo_py.registration.thinning import MAX_POINTS, checked_per_point, checked_points, thin, thinned


def first_of_each_voxel(points, size, least, most):
    ranges = np.linalg.norm(points.astype(float), axis=1)
    rows = np.flatnonzero((ranges >= least) & (ranges <= most))
    return np.sort(rows[np.unique(np.floor(points[rows].astype(float) / size), axis=0, return_index=True)[1]])


def packed_like_a_driver(points):
    records = np.zeros(len(points), [("ring", "u1"), ("xyz", points.dtype, 3), ("time", "f8")])
    records["xyz"] = points
    records.flags.writeable = False
    return records["xyz"]


LAYOUTS = {
    "rows": np.ascontiguousarray,
    "columns": np.asfortranarray,
    "with intensity": lambda points: np.c_[points, points[:, 0]][:, :3],
    "unaligned": packed_like_a_driver,
    "reversed": lambda points: points[::-1, ::-1],
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_first_point_of_each_voxel_within_range_is_kept(layout, dtype):
    points = box(0, 5000).astype(dtype)
    points[::17, 1], points[::19, 0], points[::23], points[::29, 2] = np.nan, np.inf, 0.0, -1e30
    points = LAYOUTS[layout](points)
    rows, kept = thinned(points, 0.5, 2.0, 6.0)
    assert_array_equal(rows, first_of_each_voxel(points, 0.5, 2.0, 6.0))
    assert_array_equal(kept, points[rows])


@pytest.mark.parametrize(("count", "size", "offset"), [(0, 1.0, 0), (1, 1.0, 0), (60_000, 2**-4, 0), (3000, 0.25, 5e6)])
def test_any_count_anywhere(count, size, offset):
    points = box(1, count) + offset
    assert_array_equal(thin(points, size, 0.0, 1e9), first_of_each_voxel(points, size, 0.0, 1e9))


def test_at_most_meets_every_beam():
    beams = np.arange(64_000) % 32
    taken = Cloud.of(np.zeros((len(beams), 3)), times=beams).at_most(2000)
    assert len(taken) == 2000
    assert np.bincount(taken.times.astype(int), minlength=32).min() > 50


def test_floats_are_not_copied_and_other_numbers_are_converted():
    points = np.zeros((5, 4), np.float32)[:, :3]
    assert checked_points("points", points) is points
    assert_array_equal(checked_points("points", [[1, 2, 3]]), [[1.0, 2.0, 3.0]])
    assert_array_equal(checked_points("points", np.array([[1, 2, 3]], ">f4")), [[1.0, 2.0, 3.0]])
    assert checked_points("points", []).shape == (0, 3)


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (np.zeros((5, 4)), r"shape \(N, 3\), not \(5, 4\)"),
        (np.zeros(3), "shape"),
        ([[1, 2, 3], [4]], "real numbers"),
        (np.zeros((5, 3), complex), "real numbers"),
        ("cloud.ply", "real numbers"),
        (None, "real numbers"),
        (np.broadcast_to(0.0, (MAX_POINTS + 1, 3)), "the limit is"),
    ],
    ids=range(7),
)
def test_what_is_not_a_cloud_is_refused(value, message):
    with pytest.raises(InputError, match=message):
        checked_points("points", value)


def test_one_value_per_point():
    with pytest.raises(InputError, match=r"times must have one value per point, the shape \(4,\)"):
        checked_per_point("times", np.zeros(3), 4)
