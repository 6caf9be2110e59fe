"""One simulated run gives one trajectory, whichever driver's form it is written in."""

import functools
import tracemalloc

import drivers
import numpy as np
import pytest
from bag_builder import cloud, room_points
from simulated_messages import Played, entries

from mola_lo_py import Config
from mola_lo_py.sensors.pipeline import Pipeline

SECONDS = 1.0


@functools.cache
def plain(is_timed):
    return Played(entries(drivers.nebula if is_timed else drivers.UNTIMED["isaac"], SECONDS))


@pytest.mark.parametrize("name", [*drivers.TIMED, *drivers.UNTIMED])
def test_the_form_does_not_change_the_trajectory(name):
    form = (drivers.TIMED | drivers.UNTIMED)[name]
    played = Played(entries(form, SECONDS), T_lidar_cloud=drivers.T_LIDAR_OPTICAL if name == "optical" else None)
    expected = plain(name in drivers.TIMED)
    assert abs(played.stamps_ns - expected.stamps_ns).max() < 1000
    assert played.distance_to(expected) < 0.005
    assert np.linalg.norm(played.positions[-1]) > 0.5


def test_slices_without_point_times_are_deskewed_by_their_stamps():
    played = Played(entries(lambda scan: drivers.slices(scan, 6, drivers.UNTIMED["isaac"]), SECONDS))
    assert len(played.estimates) == 10
    assert played.error_m() < 0.03


def test_ten_times_the_points_take_at_most_ten_times_the_memory():
    def peak_bytes(count):
        layout, times = [*drivers.XYZ, ("t", "<u4", 12)], np.linspace(0, 1e8, count)
        message = cloud(room_points(0, count), layout=layout, step=16, t=times)
        pipeline = Pipeline(Config(use_imu=False))
        tracemalloc.start()
        assert pipeline.add_cloud(message)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    plain(True)  # Loads the kernels.
    assert peak_bytes(650_000) <= 10 * peak_bytes(65_000)
