import numpy as np
import pytest
from bag_builder import room_points

from mola_lo_py import Config, InputError
from mola_lo_py.cli.run import run
from mola_lo_py.files import scan_folders
from mola_lo_py.files.clouds import write_cloud
from mola_lo_py.files.scan_folders import ScanFolder, scan_files
from mola_lo_py.files.trajectories import read_tum
from mola_lo_py.sensors.pipeline import Pipeline

MS, EPOCH_NS = 10**6, 1_700_000_000 * 10**9


def save(folder, names, count=5, times=None):
    """The x of each file's points is its place in `names`."""
    folder.mkdir(exist_ok=True)
    for index, name in enumerate(names):
        fields, rows = "x y z", [f"{index} 2 3"] * count
        if times is not None:
            fields, rows = "x y z timestamp", [f"{index} 2 3 {time:.6f}" for time in times(index)]
        width = len(fields.split())
        head = f"FIELDS {fields}\nSIZE{' 8' * width}\nTYPE{' F' * width}\nWIDTH {len(rows)}\nHEIGHT 1\nDATA ascii\n"
        (folder / f"{name}.pcd").write_text(head + "\n".join(rows) + "\n")
    return folder


def scans(folder, rate_hz="auto"):
    return list(ScanFolder(folder, scan_files(folder), rate_hz).scans(Pipeline(Config())))


def stamps_ns(folder, rate_hz="auto"):
    found = scans(folder, rate_hz)
    assert [scan.points[0, 0] for scan in found] == sorted(scan.points[0, 0] for scan in found)
    return [scan.stamp_ns for scan in found]


@pytest.mark.parametrize(
    ("names", "origin_ns"),
    [
        (["1700000000.05", "1700000000.25", "1700000001.0"], EPOCH_NS),
        (["0.050000", "0.250000", "1.000000"], 0),
        (["1700000000050", "1700000000250", "1700000001000"], EPOCH_NS),
        (["top_2_1700000000050000", "top_2_1700000000250000", "top_2_1700000001000000"], EPOCH_NS),
        (["1700000000050000000", "1700000000250000000", "1700000001000000000"], EPOCH_NS),
        (["cloud_1700000000_50000000", "cloud_1700000000_250000000", "cloud_1700000001_0"], EPOCH_NS),
    ],
)
def test_stamps_from_names(tmp_path, names, origin_ns):
    assert stamps_ns(save(tmp_path, names)) == [origin_ns + ms * MS for ms in (50, 250, 1000)]


@pytest.mark.parametrize(
    "pattern", ["scan_{}", "{:06d}", "{:010d}", "20240501123000_{}", "1700000000_{:06d}", "v1.2_{}"]
)
def test_numbered_files_come_at_the_stated_rate_or_with_a_warning_at_10_hz(tmp_path, pattern, caplog):
    save(tmp_path, map(pattern.format, (8, 9, 10, 12)))
    assert stamps_ns(tmp_path, 20.0) == [0, 50 * MS, 100 * MS, 200 * MS]
    assert "WARNING" not in caplog.text
    assert stamps_ns(tmp_path) == [0, 100 * MS, 200 * MS, 400 * MS]
    assert "input.scan_rate_hz" in caplog.text


@pytest.mark.parametrize(
    "text",
    [
        "0.5\n0.75\n",
        "\ufeff# run 3\r\n\r\ntime [ms]\r\n500,\r\n750,\r\n",
        ",0\n0,0.5\n1,0.75\n",
        "file,timestamp\nscan_9.pcd,0.5\nscan_10.pcd,0.75\n",
        "0.5, 0.75\n",
        "# Times in microseconds\n500000\n750000\n",
        "scan time (ms)\n9 500\n10 750\n",
        "1970-01-01 00:00:00.5\n1970-01-01 00:00:00.75\n",
    ],
)
@pytest.mark.parametrize("place", ["scans/times.txt", "timestamps.csv"])
def test_a_times_file_in_or_beside_the_folder(tmp_path, text, place):
    folder = save(tmp_path / "scans", ["scan_9", "scan_10"])
    (tmp_path / place).write_bytes(text.encode())
    assert stamps_ns(folder) == [500 * MS, 750 * MS]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1\n2\n3\n", "3 rows for 2 files"),
        ("0,5\n1,5\n", "decimal point"),
        ("frame,time\n0,n/a\n1,0.1\n2,0.2\n", "line 2: 'n/a' is not a number"),
        ("frame,time\n0,\n1,\n", "their times are missing"),
        ("2\n1\n", "line 2: this time is not later"),
    ],
)
def test_a_times_file_that_cannot_be_right(tmp_path, text, cause):
    (save(tmp_path, ["scan_0", "scan_1"]) / "times.txt").write_text(text)
    with pytest.raises(InputError, match=cause):
        scans(tmp_path)


@pytest.mark.parametrize(("start_s", "ends_ms"), [(0, [40, 140]), (5000, [5_000_040, 5_000_090])])
def test_point_times_deskew_and_if_absolute_also_stamp(tmp_path, start_s, ends_ms):
    save(tmp_path, "12", times=lambda index: np.linspace(0, 0.04, 9) + (start_s and start_s + 0.05 * index))
    assert [round(scan.end_ns / MS) for scan in scans(tmp_path)] == ends_ms


def test_strays_and_unreadable_files_are_left_out(tmp_path, caplog):
    save(tmp_path, ["0", "1", "2", "map", "._0"])
    (tmp_path / "1.pcd").write_text("<html>")
    assert stamps_ns(tmp_path) == [0, 200 * MS]
    assert "map.pcd" in caplog.text
    assert "1.pcd" in caplog.text


def test_two_series_and_too_many_files_are_refused(tmp_path, monkeypatch):
    save(tmp_path, ["front_1", "front_2", "rear_1", "rear_2"])
    with pytest.raises(InputError, match=r"front_1\.pcd and rear_1\.pcd"):
        scans(tmp_path)
    monkeypatch.setattr(scan_folders, "MOST_SCAN_FILES", 3)
    with pytest.raises(InputError, match="4 scans; the limit is 3"):
        scans(tmp_path)


@pytest.mark.parametrize("width", [3, 4, 5, 6])
@pytest.mark.parametrize("count", [1200, 1201])  # The first leaves the files' size saying nothing.
def test_the_width_of_a_bin_file_is_found(tmp_path, width, count):
    azimuths = np.linspace(0, 6, count)
    columns = [
        9 * np.cos(azimuths),
        9 * np.sin(azimuths),
        azimuths - 2,
        np.arange(count) * 7 % 255,
        *[0 * azimuths] * 2,
    ]
    values = np.column_stack(columns[:width]).astype("<f4")
    for name in ("0.bin", "1.bin"):
        values.tofile(tmp_path / name)
    np.testing.assert_array_equal(scans(tmp_path)[1].points, values[:, :3])


@pytest.mark.parametrize("suffix", [".pcd", ".ply", ".bin"])
def test_a_run_on_a_folder(tmp_path, suffix):
    for index in range(11):
        points, path = room_points(index) - [0.05 * index, 0, 0], tmp_path / f"scan{index}{suffix}"
        if suffix == ".bin":
            np.pad(points, [(0, 0), (0, 1)]).astype("<f4").tofile(path)
        else:
            write_cloud(path, points)
    run(tmp_path, tmp_path / "out", Config().update({"input.scan_rate_hz": 5}))
    trajectory = read_tum(tmp_path / "out/trajectory.tum")
    assert trajectory.stamps_ns[-1] == 2000 * MS
    np.testing.assert_allclose(trajectory.poses[-1, :3, 3], [0.5, 0, 0], atol=0.02)
