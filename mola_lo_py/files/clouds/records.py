"""What PCD and PLY share: a header of text lines, then a table of numbers as text or as packed records."""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any, BinaryIO

import numpy as np

from mola_lo_py.errors import InputError
from mola_lo_py.geometry import Array

Columns = dict[str, Array]

_LONGEST_HEADER = 1 << 20
_LINES_AT_ONCE = 2000  # Few enough for their words to stay in the processor's cache.


@dataclass(frozen=True)
class Field:
    name: str
    dtype: "np.dtype[Any]"  # NumPy 1.21 cannot subscript it.
    count: int = 1

    @property
    def size(self) -> int:
        return self.dtype.itemsize * self.count


def header_lines(file: BinaryIO) -> Iterator[list[str]]:
    """The words of each line that has any. The caller stops at the header's last."""
    while file.tell() < _LONGEST_HEADER and (line := file.readline(_LONGEST_HEADER)):
        if words := line.decode("utf-8-sig", errors="replace").split():
            yield words
    raise InputError("its header has no end")


def whole_number(word: str) -> int:
    if not (word.isascii() and word.isdigit() and len(word) < 19):
        raise InputError(f"its header has {word[:40]!r} where a count belongs")
    return int(word)


def bytes_left(file: BinaryIO) -> int:
    return os.fstat(file.fileno()).st_size - file.tell()


def read_exactly(file: BinaryIO, size: int) -> bytes:
    if size > bytes_left(file):
        raise InputError(f"it is cut short: {size} bytes should follow, and {bytes_left(file)} do")
    return file.read(size)


def binary_columns(file: BinaryIO, fields: list[Field], rows: int, wanted: set[str]) -> Columns:
    """Views of one buffer."""
    step = sum(field.size for field in fields)
    data = memoryview(read_exactly(file, rows * step))
    columns, offset = {}, 0
    for field in fields:
        if field.name in wanted:
            columns[field.name] = np.ndarray(rows, field.dtype, data[offset:], strides=step)
        offset += field.size
    return columns


def text_columns(file: BinaryIO, fields: list[Field], rows: int, wanted: set[str]) -> Columns:
    """All as float64, since text often has more digits than the type that its header declares."""
    width = sum(field.count for field in fields)
    if 2 * rows * width - 1 > bytes_left(file):
        raise InputError(f"it is cut short: {bytes_left(file)} bytes cannot hold {rows} rows of {width} numbers")
    starts = np.cumsum([0, *(field.count for field in fields)])
    kept = {field.name: start for field, start in zip(fields, starts, strict=False) if field.name in wanted}
    columns = {name: np.empty(rows) for name in kept}
    filled_lines = filter(bytes.strip, file)
    for first in range(0, rows, _LINES_AT_ONCE):
        expected = min(_LINES_AT_ONCE, rows - first)
        lines = list(islice(filled_lines, expected))
        if len(lines) < expected:
            raise InputError(f"it is cut short: it has {first + len(lines)} of its {rows} rows")
        # Not `np.loadtxt`, which is ten times slower before NumPy 1.23.
        words = b" ".join(lines).split()
        if len(words) != expected * width:
            row, line = next((row, line) for row, line in enumerate(lines, first + 1) if len(line.split()) != width)
            raise InputError(f"row {row} has {len(line.split())} values, and its header calls for {width}")
        for name, start in kept.items():
            columns[name][first : first + expected] = _numbers(words[start::width], name)
    return columns


def _numbers(words: list[bytes], name: str) -> Array:
    try:
        return np.fromiter(map(float, words), np.float64, len(words))
    except ValueError as error:
        raise InputError(f"its field {name} holds something other than a number ({str(error)[:80]})") from None
