"""The Point Cloud Library's format."""

import struct
from typing import BinaryIO

import lzf
import numpy as np

from mola_lo_py.errors import InputError
from mola_lo_py.files.clouds import records
from mola_lo_py.files.clouds.records import Columns, Field

_TYPES = {"F4", "F8", "I1", "I2", "I4", "I8", "U1", "U2", "U4", "U8"}
_BEST_LZF_RATIO = 88  # Its longest back reference is 264 bytes, written in three.


def read(file: BinaryIO, wanted: set[str]) -> Columns:
    """VIEWPOINT says where the sensor stood and does not move the points, so it is ignored, as PCL's filters do."""
    header: dict[str, list[str]] = {}
    for key, *values in records.header_lines(file):
        header[key.upper()] = values
        if "DATA" in header:
            break
    fields, rows = _fields(header), _rows(header)
    readers = {
        "ascii": records.text_columns,
        "binary": records.binary_columns,
        "binary_compressed": _compressed_columns,
    }
    encoding = " ".join(header["DATA"]).lower()
    if encoding not in readers:
        raise InputError(f"its DATA is {encoding[:40]!r}, and not one of {', '.join(readers)}")
    columns = readers[encoding](file, fields, rows, wanted)
    if encoding == "ascii" and any(map(bytes.strip, file)):
        raise InputError(f"it has more rows than the {rows} that its header counts")
    return columns


def header(fields: list[Field], rows: int, comment: str) -> list[str]:
    return [
        f"# .PCD v0.7 - {comment}",
        "VERSION 0.7",
        "FIELDS " + " ".join(field.name for field in fields),
        "SIZE " + " ".join(str(field.size) for field in fields),
        "TYPE " + " ".join(field.dtype.kind.upper() for field in fields),
        "COUNT " + " ".join(str(field.count) for field in fields),
        f"WIDTH {rows}",
        "HEIGHT 1",
        "VIEWPOINT 0 0 0 1 0 0 0",
        f"POINTS {rows}",
        "DATA binary",
    ]


def _fields(header: dict[str, list[str]]) -> list[Field]:
    names = header.get("FIELDS", [])
    sizes, kinds, counts = header.get("SIZE", []), header.get("TYPE", []), header.get("COUNT", ["1"] * len(names))
    if not 0 < len(names) == len(sizes) == len(kinds) == len(counts):
        raise InputError("its header needs FIELDS, SIZE, TYPE and COUNT lines of one length")
    fields = []
    for name, size, kind, count in zip(names, sizes, kinds, counts, strict=True):
        if kind.upper() + size not in _TYPES or not records.whole_number(count):
            raise InputError(f"its field {name[:40]} cannot be {count[:9]} of TYPE {kind[:9]} and SIZE {size[:9]}")
        fields.append(Field(name.lower(), np.dtype(f"<{kind.lower()}{size}"), int(count)))
    return fields


def _rows(header: dict[str, list[str]]) -> int:
    def number(key: str, default: str = "") -> int:
        return records.whole_number(" ".join(header.get(key, [default])))

    return number("POINTS") if "POINTS" in header else number("WIDTH") * number("HEIGHT", "1")


def _compressed_columns(file: BinaryIO, fields: list[Field], rows: int, wanted: set[str]) -> Columns:
    """One LZF block, in which each field's values lie together."""
    data = b""
    if rows:
        packed_size, size = struct.unpack("<II", records.read_exactly(file, 8))
        if size != rows * sum(field.size for field in fields) or size > _BEST_LZF_RATIO * packed_size:
            raise InputError(f"its compressed data cannot be the {rows} points that its header counts")
        packed = records.read_exactly(file, packed_size)
        try:
            data = lzf.decompress(packed, size) or b""
        except ValueError:
            data = b""
        if len(data) != size:
            raise InputError("its compressed data is damaged")
    columns, offset = {}, 0
    for field in fields:
        if field.name in wanted:
            columns[field.name] = np.frombuffer(data, field.dtype, rows * field.count, offset)[:: field.count]
        offset += rows * field.size
    return columns
