"""PCD and PLY files, built here byte by byte from the formats' descriptions."""

import struct

import lzf
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from mola_lo_py.errors import InputError
from mola_lo_py.files.clouds import check_destination, read_cloud, write_cloud

ROWS = np.zeros(40, [("t", "<u4"), ("x", "<f8"), ("y", "<f8"), ("z", "<f4"), ("Intensity", "<u2")])
ROWS["t"], ROWS["Intensity"] = np.arange(40) * 2_500_000, np.arange(40) + 300
ROWS["x"], ROWS["y"], ROWS["z"] = 500_000.001 + np.arange(40), 5_400_000.002, np.arange(40) / 4
ROWS["y"][7] = np.nan
TEXT = "".join(" ".join(map(repr, row)) + "\n" for row in ROWS.tolist()).encode()


def pcd(encoding, data):
    fields = "FIELDS t x y z Intensity\nSIZE 4 8 8 4 2\nTYPE U F F F U\nCOUNT 1 1 1 1 1\n"
    return f"# .PCD v0.7\nVERSION .7\n{fields}WIDTH 20\nHEIGHT 2\nPOINTS 40\nDATA {encoding}\n".encode() + data


def ply(encoding, data):
    properties = ["uint t", "double x", "float64 y", "float z", "ushort scalar_Intensity"]
    lines = ["ply", f"format {encoding} 1.0", "comment Größe", "element camera 1", "property uchar id"]
    lines += ["element vertex 40", *(f"property {text}" for text in properties)]
    lines += ["element face 1", "property list uchar int vertex_indices", "end_header", ""]
    camera, face = (b"9\n", b"3 0 1 2\n") if encoding == "ascii" else (b"\x09", b"\x03" + bytes(12))
    return "\n".join(lines).encode() + camera + data + face


def compressed():
    columns = b"".join(ROWS[name].tobytes() for name in ROWS.dtype.names)
    packed = lzf.compress(columns)
    return struct.pack("<II", len(packed), len(columns)) + packed


FILES = {
    "pcd text": pcd("ascii", TEXT),
    "pcd from Windows": b"\xef\xbb\xbf" + pcd("ascii", TEXT.replace(b" ", b"\t") + b"\n").replace(b"\n", b" \r\n"),
    "pcd binary": pcd("binary", ROWS.tobytes() + bytes(99)),  # PCL pads its files.
    "pcd compressed": pcd("binary_compressed", compressed()),
    "ply text": ply("ascii", TEXT),
    "ply little": ply("binary_little_endian", ROWS.tobytes()),
    "ply big": ply("binary_big_endian", ROWS.byteswap().tobytes()),
}


def read_bytes(folder, content):
    (folder / "cloud").write_bytes(content)
    return read_cloud(folder / "cloud")


@pytest.mark.parametrize("name", FILES)
def test_every_encoding_gives_the_same_cloud(tmp_path, name):
    cloud, real = read_bytes(tmp_path, FILES[name]), np.delete(ROWS, 7)
    assert np.array_equal(cloud.points, np.column_stack([real["x"], real["y"], real["z"]]))
    assert np.array_equal(cloud.intensities, real["Intensity"])
    assert np.array_equal(cloud.times, real["t"])
    assert cloud.points.dtype.isnative and cloud.times.dtype.isnative


def test_padding_fields_are_stepped_over(tmp_path):
    header = b"FIELDS x _ y z _\nSIZE 4 1 4 4 1\nTYPE F U F F U\nCOUNT 1 4 1 1 2\nWIDTH 2\nDATA binary\n"
    cloud = read_bytes(tmp_path, header + struct.pack("<f4xff2xf4xff2x", 1, 2, 3, 4, 5, 6))
    assert cloud.points.tolist() == [[1, 2, 3], [4, 5, 6]] and cloud.points.dtype == np.float32
    assert cloud.intensities is None and cloud.times is None


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"1 2 3\n", "neither a PCD nor a PLY"),
        *((content[:-300], "cut short") for name, content in FILES.items() if name not in ("pcd compressed",)),
        (FILES["pcd compressed"][:-9], "cut short"),
        (FILES["pcd compressed"][:-40] + b"\xff" * 40, "damaged"),
        (FILES["pcd binary"].replace(b"POINTS 40", b"POINTS 4000000000000"), "cut short"),
        (FILES["pcd text"].replace(b"POINTS 40", b"POINTS 39"), "more rows"),
        (FILES["pcd text"].replace(b"0.25", b"0,25"), "0,25"),
        (FILES["pcd text"].replace(b" 0.25", b""), "row 2 has 4 values"),
        (FILES["ply text"].replace(b"float z", b"float w"), "no z"),
        (FILES["ply text"].replace(b"float z", b"half z"), "half z"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=f"cloud: .*{cause}"):
        read_bytes(tmp_path, content)


@settings(max_examples=300, derandomize=True, deadline=None)
@given(st.sampled_from(list(FILES)), st.integers(0, 400), st.integers(0, 12), st.text("019 \n-xF\xff", max_size=4))
def test_damage_gives_a_cloud_or_an_input_error(tmp_path_factory, name, start, length, filler):
    content = FILES[name][:start] + filler.encode("latin-1") + FILES[name][start + length :]
    try:
        cloud = read_bytes(tmp_path_factory.getbasetemp(), content)
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert np.isfinite(cloud.points).all()


@pytest.mark.parametrize("name", ["map.pcd", "new/map.PLY"])
@pytest.mark.parametrize(("count", "offset"), [(0, 0.0), (70_000, 0.0), (9, -5e6)])
def test_a_saved_cloud_keeps_its_millimetres(tmp_path, name, count, offset):
    points = np.random.default_rng(0).uniform(-99, 99, (count, 3)) + offset
    write_cloud(tmp_path / name, np.zeros((1, 3)))
    write_cloud(tmp_path / name, points, np.arange(count))
    cloud = read_cloud(tmp_path / name)
    np.testing.assert_allclose(cloud.points, points, rtol=0, atol=1e-4)
    assert np.array_equal(cloud.intensities, np.arange(count))


def test_a_failed_save_leaves_the_old_file_and_nothing_else(tmp_path):
    write_cloud(tmp_path / "map.ply", np.ones((2, 3)))
    with pytest.raises(ValueError, match="mismatch"):
        write_cloud(tmp_path / "map.ply", np.zeros((5, 3)), np.zeros(4))
    assert [path.name for path in tmp_path.iterdir()] == ["map.ply"]
    assert np.array_equal(read_cloud(tmp_path / "map.ply").points, np.ones((2, 3)))


@pytest.mark.parametrize(
    ("name", "cause"), [("map.las", "must end in"), ("theirs.ply", "exists"), ("theirs.ply/map.ply", "folder")]
)
def test_a_bad_destination_is_refused(tmp_path, name, cause):
    (tmp_path / "theirs.ply").write_bytes(FILES["ply text"])
    for attempt in (check_destination, lambda path: write_cloud(path, np.ones((1, 3)))):
        with pytest.raises(InputError, match=cause):
            attempt(tmp_path / name)
    assert (tmp_path / "theirs.ply").read_bytes() == FILES["ply text"]
