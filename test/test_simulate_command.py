"""`mola-lo simulate`, read back with rosbags alone."""

import json

import numpy as np
import pytest
from rosbags.highlevel import AnyReader
from scipy.spatial.transform import Rotation

from mola_lo_py.cli.main import main
from mola_lo_py.files.trajectories import read_tum
from mola_lo_py.simulation import Scenario, Simulation

SMALL = ["--world", "warehouse", "--duration-s", "0.5", "--columns", "64", "--lidar-rpy-deg", "0", "-15", "40"]


def simulate(folder, *options):
    return main(["simulate", "--out", str(folder), *SMALL, *options])


def read(folder):
    topics = {}
    with AnyReader([folder]) as reader:
        for connection, _, data in reader.messages():
            topics.setdefault(connection.topic, []).append(reader.deserialize(data, connection.msgtype))
    return topics


def stamp_ns(message):
    return message.header.stamp.sec * 10**9 + message.header.stamp.nanosec


def xyz(vector):
    return [vector.x, vector.y, vector.z]


def columns(cloud):
    kinds = {4: "<u2", 6: "<u4", 7: "<f4"}
    layout = {field.name: (kinds[field.datatype], field.offset) for field in cloud.fields}
    return {
        name: np.ndarray(cloud.width, kind, cloud.data, at, cloud.point_step) for name, (kind, at) in layout.items()
    }


@pytest.mark.parametrize(("options", "suffix"), [([], ".mcap"), (["--storage", "sqlite3"], ".db3")])
def test_the_bag_holds_the_run_that_its_scenario_describes(tmp_path, options, suffix):
    assert simulate(tmp_path, *options) == 0
    assert {path.suffix for path in tmp_path.iterdir()} == {suffix, ".yaml", ".tum", ".json"}
    simulation = Simulation(Scenario(**json.loads((tmp_path / "scenario.json").read_text())))
    topics, truth = read(tmp_path), read_tum(tmp_path / "truth.tum")

    assert len(topics["/points"]) == 5
    for cloud, scan in zip(topics["/points"], simulation.scans(), strict=True):
        values = columns(cloud)
        assert (stamp_ns(cloud), cloud.header.frame_id) == (scan.stamp_ns, "lidar")
        np.testing.assert_array_equal(np.column_stack([values[axis] for axis in "xyz"]), scan.points)
        np.testing.assert_allclose(values["t"] / 1e9, scan.time_offsets, atol=1e-12)
        assert stamp_ns(cloud) + int(values["t"].max()) in truth.stamps_ns.tolist()
    for message, sample in zip(topics["/imu"], simulation.imu(), strict=True):
        assert (stamp_ns(message), message.header.frame_id) == (sample.stamp_ns, "imu")
        assert xyz(message.linear_acceleration) == list(sample.acceleration)
        assert xyz(message.angular_velocity) == list(sample.angular_velocity)
    mounts = {each.child_frame_id: each.transform for each in topics["/tf_static"][0].transforms}
    for frame, T in (("lidar", simulation.T_base_lidar), ("imu", simulation.T_base_imu)):
        rotation = Rotation.from_quat([*xyz(mounts[frame].rotation), mounts[frame].rotation.w])
        np.testing.assert_allclose(
            np.column_stack([rotation.as_matrix(), xyz(mounts[frame].translation)]), T[:3], atol=1e-12
        )
    np.testing.assert_allclose(truth.poses, simulation.T_world_base(truth.stamps_ns), atol=1e-8)


def test_an_instant_sweep_has_no_time_field(tmp_path):
    assert simulate(tmp_path, "--instant-sweep") == 0
    assert list(columns(read(tmp_path)["/points"][0])) == ["x", "y", "z", "intensity", "ring"]


def test_the_same_seed_writes_the_same_bytes(tmp_path):
    assert simulate(tmp_path / "a") == simulate(tmp_path / "b") == 0
    assert (tmp_path / "a/simulated.mcap").read_bytes() == (tmp_path / "b/simulated.mcap").read_bytes()


def test_a_folder_in_use_is_left_alone(tmp_path, capsys):
    (tmp_path / "truth.tum").write_text("mine")
    assert simulate(tmp_path) == 1
    assert "is not empty" in capsys.readouterr().err
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_value_out_of_range_is_refused_before_anything_is_written(tmp_path, capsys):
    assert simulate(tmp_path / "bag", "--speed", "900") == 1
    assert "speed must be a number from 0 to 50" in capsys.readouterr().err
    assert not list(tmp_path.iterdir())
