import numpy as np
import pytest
from bag_builder import EPOCH_NS, pose
from hypothesis import given, settings
from hypothesis import strategies as st
from trajectory_files import write_kitti, write_tum

from mola_lo_py import InputError
from mola_lo_py.files import metrics
from mola_lo_py.files.trajectories import Trajectory, read_kitti, read_poses, read_tum

CLEAN = "1700000000.123456789 1 2 3 0 0 0 1\n1700000001.5 4 5 6 0 0 0.6 0.8\n"
NAMES = "timestamp tx ty tz qx qy qz qw\n"


def straight(count, step_m=1.0):
    return np.array([pose([step_m * i, 0, 0]) for i in range(count)])


def winding(count=50):
    return np.array([pose([i, 5 * np.sin(i / 7), np.cos(i / 5)], [0.1, 0, i / 20]) for i in range(count)])


@settings(derandomize=True, deadline=None, max_examples=30)
@given(st.integers(-(10**12), 4 * 10**18), st.lists(st.floats(-3, 3), min_size=6, max_size=6))
def test_files_keep_stamps_exactly(tmp_path_factory, stamp_ns, values):
    path, poses = tmp_path_factory.getbasetemp() / "round-trip.txt", pose(values[:3], values[3:])[None]
    write_tum(path, Trajectory(np.array([stamp_ns]), poses))
    assert read_tum(path).stamps_ns.tolist() == [stamp_ns]
    np.testing.assert_allclose(read_tum(path).poses, poses, atol=1e-8)
    write_kitti(path, poses)
    np.testing.assert_allclose(read_kitti(path), poses, atol=1e-10)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        "# truth\n\n" + CLEAN.replace("\n", "  # fix\n\n"),
        "Drive 2\n" + (NAMES + CLEAN).replace(" ", ", "),
        (NAMES + CLEAN + "      \n").replace(" ", ";"),
        CLEAN.replace(" ", "\t"),
        "".join(reversed(CLEAN.splitlines(keepends=True))),
        "#time [ns],p_x [m],p_y,p_z,q_w [],q_x,q_y,q_z\n"
        "1700000000123456789,1,2,3,1,0,0,0\n1.7000000015e18,4,5,6,.8,0,0,.6",
    ],
)
def test_files_as_people_save_them(tmp_path, text):
    (tmp_path / "truth").write_bytes(text.encode())
    trajectory = read_tum(tmp_path / "truth")
    assert trajectory.stamps_ns.tolist() == [EPOCH_NS, 1_700_000_001_500_000_000]
    np.testing.assert_allclose(trajectory.poses, [pose([1, 2, 3]), pose([4, 5, 6], [0, 0, 2 * np.arcsin(0.6)])])


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (b"", "no rows"),
        (CLEAN.encode("utf-16"), "UTF-8"),
        (CLEAN.replace(" ", ";").replace(".", ",").encode(), "line 1.*decimals with a point"),
        (CLEAN.replace(" 2 ", " 2O ").encode(), "line 1: '2O' is not a number"),
        (CLEAN.replace(" 5 ", " nan ").encode(), "line 2: 'nan'"),
        (CLEAN[:-5].encode(), "line 2: 7 values"),
        (CLEAN.replace("0.8", "8").encode(), "line 2.*unit quaternion"),
        (b"1700000000123 1 2 3 0 0 0 1", "in seconds"),
        (CLEAN.replace("1700000001.5", "#DIV/0!").encode(), "line 2: '#DIV/0!'"),
        (("t x y z q0 q1 q2 q3\n" + CLEAN).encode(), "not in TUM's order"),
        (b"1 2 3", "TUM file has 8"),
        (b"1 2 3 4 5 6 7 8 9 10 11 12", "not a rigid"),
    ],
)
def test_doubtful_files_are_refused(tmp_path, data, cause):
    (tmp_path / "truth").write_bytes(data)
    with pytest.raises(InputError, match=cause):
        read_poses(tmp_path / "truth")


def test_interpolation_follows_constant_motion_and_knows_its_gaps():
    def at(times):
        return np.array([pose([t / 10, 0, 1], [0, 0, t / 100]) for t in times])

    known, asked = np.array([0, 10, 20, 30, 130, 140]), np.array([-6, -4, 13, 30, 80, 144, 146])
    trajectory = Trajectory(EPOCH_NS + known, at(known))
    np.testing.assert_allclose(trajectory.at(EPOCH_NS + asked), at(asked), atol=1e-12)
    assert trajectory.covers(EPOCH_NS + asked).tolist() == [False, True, True, True, False, True, False]


def test_ate_ignores_the_frame_but_not_scale_or_mirroring():
    truth = winding()
    assert metrics.ate(pose([5, 6, 7], [1, 2, 0.5]) @ truth, truth) < 1e-12
    assert metrics.ate(np.diag([1, 1, -1, 1]) @ truth, truth) > 0.5
    assert metrics.ate(straight(50, 1.01), straight(50)) == pytest.approx(0.01 * np.arange(50).std())


def test_drift_of_a_known_scale_error():
    # A segment ends at the first pose beyond its length: 101 m for 100, and 201 m for 200.
    drift = metrics.kitti_drift(straight(222, 1.01), straight(222))
    assert drift.segments == 13 + 3
    assert drift.translation_percent == pytest.approx((13 * 1.01 + 3 * 1.005) / 16)
    assert metrics.kitti_drift(straight(90), straight(90)) is None
    assert metrics.quarter_drift(straight(41, 1.01), straight(41)).translation_percent == pytest.approx(1.1)
    assert metrics.quarter_drift(straight(9), straight(9, 0)) is None


def test_drift_of_a_known_turn():
    rolling = np.array([pose([i, 0, 0], [np.radians(0.01 * i), 0, 0]) for i in range(150)])
    assert metrics.kitti_drift(rolling, straight(150)).rotation_deg_per_100m == pytest.approx(1.01)


def test_height_error_counts_a_tilted_frame_only_if_it_claims_to_be_level():
    truth = straight(101)
    tilted = pose([3, 4, 5], [0, 0, 1]) @ pose(rotation_vector=[0, -0.02, 0]) @ truth
    assert metrics.height_errors(tilted, truth, level=True)[-1] == pytest.approx(100 * np.sin(0.02))
    assert abs(metrics.height_errors(tilted, truth, level=False)).max() < 1e-12
