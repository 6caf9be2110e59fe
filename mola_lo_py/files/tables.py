"""Text files of numbers, as people type and save them."""

import csv
import math
import re
from collections.abc import Iterator
from dataclasses import dataclass
from decimal import Decimal
from pathlib import Path

import numpy as np

from mola_lo_py.errors import InputError
from mola_lo_py.geometry import Array

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_NAMES_TIME = re.compile(r"time|stamp|^t\b|seconds", re.IGNORECASE)
_UNITS = {"ns|nanoseconds": 1, "us|µs|microseconds": 10**3, "ms|milliseconds": 10**6}
_COMMENT = re.compile(r"#(?!N/A|[A-Z/0]+[!?])|$")  # A spreadsheet's #N/A or #DIV/0! is a bad value, not a comment.
_PASTED = str.maketrans("\N{NO-BREAK SPACE}\N{MINUS SIGN}", " -")  # From a web page or a PDF, they look the same.


def read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig").translate(_PASTED)
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as that") from None


def content_lines(path: Path) -> Iterator[tuple[int, str]]:
    """Each line's number and text, without `#` comments and blank lines."""
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        if text := _COMMENT.split(line, maxsplit=1)[0].strip():
            yield number, text


@dataclass(frozen=True)
class Table:
    """Rows of equal length. Cells stay text until asked for, since a float cannot hold a stamp."""

    path: Path
    names: list[str]
    """Of the columns, from a header row or a comment that stands for one. Empty if there is neither."""
    rows: list[list[str]]
    line_numbers: list[int]

    @property
    def width(self) -> int:
        return len(self.rows[0])

    def error(self, row: int, problem: str) -> InputError:
        return InputError(f"{self.path}, line {self.line_numbers[row]}: {problem}")

    def numbers(self, columns: list[int] | range) -> Array:
        return np.array([[float(self._number(row, column)) for column in columns] for row in range(len(self.rows))])

    def stamps_ns(self, column: int) -> Array:
        """From seconds, or from nanoseconds if the column's name or its size says so."""
        name = self.names[column].lower() if self.names else ""
        unit = next((ns for words, ns in _UNITS.items() if re.search(rf"(?<![a-z])({words})\W*$", name)), None)
        values = [Decimal(self._number(row, column)) for row in range(len(self.rows))]
        scale = unit or (1 if values[0] > 10**17 else 10**9)
        stamps_ns = [round(value * scale) for value in values]
        for row, stamp_ns in enumerate(stamps_ns):
            if abs(stamp_ns) >= 2**62:
                raise self.error(row, f"the time {self.rows[row][column]} is too large; write it in seconds")
        return np.array(stamps_ns, dtype=np.int64)

    def _number(self, row: int, column: int) -> str:
        cell = self.rows[row][column]
        if not _NUMBER.fullmatch(cell) or not math.isfinite(float(cell)):
            hint = "; write decimals with a point, and no thousands separator" if "," in cell else ""
            raise self.error(row, f"{cell[:40]!r} is not a number{hint}")
        return cell


def read_table(path: Path) -> Table:
    """Columns are separated by semicolons, tabs, commas or spaces. Lines above the first number are headings."""
    headings: list[list[str]] = []
    rows: list[list[str]] = []
    line_numbers: list[int] = []
    for number, line in enumerate(read_text(path).splitlines(), start=1):
        text, comment = _COMMENT.split(line, maxsplit=1)
        try:
            cells = _cells(text)
            if cells and (rows or _is_data(cells)):
                rows.append(cells)
                line_numbers.append(number)
            elif not rows:
                headings.append(cells or _cells(comment))
        except csv.Error as error:
            raise InputError(f"{path}, line {number}: {error}") from None
    if not rows:
        raise InputError(f"{path} holds no rows of numbers")
    if len(rows[0]) == 1:  # The spaces in "time in ms" then separate nothing.
        headings = [[" ".join(cells)] for cells in headings if len(cells) == 1 or _NAMES_TIME.search(" ".join(cells))]
    names = next((cells for cells in reversed(headings) if len(cells) == len(rows[0])), [])
    table = Table(path, names, rows, line_numbers)
    for row, cells in enumerate(rows):
        if len(cells) != table.width:
            raise table.error(row, f"{len(cells)} values, where line {line_numbers[0]} has {table.width}")
    return table


def _cells(line: str) -> list[str]:
    line = line.strip()
    separator = next((mark for mark in ";," if mark in line), None)
    if separator == ";" or (separator and "\t" not in line):
        cells = [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    else:
        cells = [cell.strip('",') for cell in re.sub(r"(?<=[A-Za-z]) +(?=[\[(])", "", line).split()]  # "time [ms]"
    while cells and not cells[-1]:  # Spreadsheets pad rows to the widest.
        cells.pop()
    return cells


def _is_data(cells: list[str]) -> bool:
    # Lenient, so that a first row with a typing error is refused later and not taken for a heading.
    is_named = len(cells) == 2 and re.search(r"\.(pcd|ply|bin)$", cells[0])  # A scan's file, and its time.
    is_numbered = len(cells) == 2 and _NUMBER.fullmatch(cells[0])
    numeric = sum(bool(re.match(r"(?i)\W{0,2}\d|#|(nan|inf|n/a)$", cell)) for cell in cells)
    return bool(is_named or is_numbered) or 2 * numeric > len(cells)
