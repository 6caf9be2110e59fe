import numpy as np
import pytest
from bag_builder import pose
from trajectory_files import write_kitti

from mola_lo_py import InputError
from mola_lo_py.files.kitti import find_calibration, open_kitti
from mola_lo_py.files.metrics import distances

POINTS = np.random.default_rng(0).normal(0, 20, (100, 4)).astype("<f4")
T_CAMERA_LIDAR = pose([0, -0.1, -0.3], [1.2, -1.2, 1.2])
LIDAR_POSES = np.array([pose([i, 0, 0], [0, 0, i / 10]) for i in range(3)])


@pytest.fixture
def sequence(tmp_path):
    """In the layout of the official download."""
    folder = tmp_path / "sequences" / "04"
    (folder / "velodyne").mkdir(parents=True)
    (tmp_path / "poses").mkdir()
    for number in range(3):
        POINTS.tofile(folder / "velodyne" / f"{number:06d}.bin")
    (folder / "calib.txt").write_text(f"P0: {'0 ' * 12}\nTr: {' '.join(map(str, T_CAMERA_LIDAR[:3].ravel()))}\n")
    write_kitti(tmp_path / "poses" / "04.txt", T_CAMERA_LIDAR @ LIDAR_POSES @ np.linalg.inv(T_CAMERA_LIDAR))
    return folder


def test_only_the_elevation_changes(sequence):
    def spherical(points):
        x, y, z = points[:, :3].astype(float).T
        return np.sqrt(x * x + y * y + z * z), np.arctan2(y, x), np.degrees(np.arctan2(z, np.hypot(x, y)))

    change = np.subtract(spherical(next(open_kitti(sequence).scans()).points), spherical(POINTS))
    np.testing.assert_allclose(change.T, np.tile([0, 0, 0.205], (100, 1)), atol=2e-5)


def test_truth_is_the_lidars(sequence, tmp_path):
    np.testing.assert_allclose(open_kitti(sequence).truth().poses, LIDAR_POSES, atol=1e-9)
    assert find_calibration(tmp_path / "poses" / "04.txt") == sequence.resolve() / "calib.txt"
    with pytest.raises(InputError, match="name one sequence"):
        open_kitti(tmp_path)


def test_a_missing_scan_does_not_shift_the_others(sequence):
    (sequence / "velodyne" / "000001.bin").unlink()
    assert open_kitti(sequence).stamps_ns.tolist() == [0, 200_000_000]
    (sequence / "times.txt").write_bytes(b"\xef\xbb\xbftime\r\n0.0\r\n\r\n1.036e-01 # late\r\n2.07e-01\r\n")
    drive = open_kitti(sequence)
    assert drive.stamps_ns.tolist() == [0, 207_000_000]
    np.testing.assert_allclose(drive.truth().poses, LIDAR_POSES[::2], atol=1e-9)


@pytest.mark.parametrize(
    ("text", "cause"), [("0\n0.1\n", "2 rows for 3"), ("0,0\n0,1\n0,2\n", "decimal point"), ("0\n2\n1\n", "line 3")]
)
def test_bad_times(sequence, text, cause):
    (sequence / "times.txt").write_text(text)
    with pytest.raises(InputError, match=cause):
        open_kitti(sequence)


def test_a_cut_scan_keeps_its_whole_points(sequence, caplog):
    (sequence / "velodyne" / "000002.bin").write_bytes(POINTS.tobytes()[:40])
    assert [len(scan.points) for scan in open_kitti(sequence).scans()] == [100, 100, 2]
    assert "cut short" in caplog.text


@pytest.mark.parametrize(("name", "scans", "route_m"), [("kitti-odom-01", 87, 111), ("kitti-raw-0009", 51, 55)])
def test_real_lidars_drive_along_their_x_axis(kitti_dir, name, scans, route_m):
    poses = open_kitti(kitti_dir / name).truth().poses
    assert (len(poses), round(distances(poses)[-1])) == (scans, route_m)
    steps = (np.linalg.inv(poses[:-1]) @ poses[1:])[:, :3, 3]
    assert (steps[:, 0] > 0.99 * np.linalg.norm(steps, axis=1)).all()


def test_oxts_samples_are_in_the_body_frame(kitti_dir):
    drive = open_kitti(kitti_dir / "kitti-raw-0009")
    assert drive.stamps_ns[0] == 1_317_042_504_957_314_930
    # The road is banked by 4 degrees here, which the levelled columns would not show.
    up = np.mean([sample.acceleration for sample in drive.imu_samples()][:10], axis=0)
    true_up = (drive.truth().poses[:10] @ drive.T_lidar_imu)[:, 2, :3].mean(axis=0)
    assert true_up[1] > 0.05
    assert up[1] / 9.81 == pytest.approx(true_up[1], abs=0.02)
