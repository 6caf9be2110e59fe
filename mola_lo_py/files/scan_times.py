"""When each file of a folder of scans was taken: by a times file, or by its name."""

import re
from decimal import Decimal
from itertools import pairwise
from pathlib import Path

import numpy as np

from mola_lo_py.errors import InputError
from mola_lo_py.files.tables import Table, content_lines, read_table
from mola_lo_py.geometry import Array

USUAL_RATE_HZ = 10.0


def read_times(path: Path) -> Array:
    """Rising stamps in nanoseconds: a column of seconds, or lines such as `2011-09-26 13:08:24.957314930`."""
    lines = list(content_lines(path))
    table = _dates(path, lines) if lines and re.search(r"\d-\d\d[ T]\d\d?:\d", lines[-1][1]) else read_table(path)
    if len(table.rows) == 1 and all("." in cell for cell in table.rows[0]):  # All on one line.
        table = Table(path, [], [[cell] for cell in table.rows[0]], table.line_numbers * table.width)
    stamps_ns = table.stamps_ns(_time_column(table))
    later = np.diff(stamps_ns) > 0
    if not later.all():
        raise table.error(int(later.argmin()) + 1, "this time is not later than the one before")
    return stamps_ns


def for_files(rows: Array, paths: list[Path], source: Path) -> Array:
    """The row of each file. If the files are numbered from zero, some may be missing, with or without their rows."""
    if len(rows) == len(paths):
        return rows
    if not all(path.stem.isdecimal() and int(path.stem) < len(rows) for path in paths):
        raise InputError(f"{source} has {len(rows)} rows for {len(paths)} files, the last of them {paths[-1].name}")
    return np.asarray(rows[[int(path.stem) for path in paths]])


def at_rate(paths: list[Path], rate_hz: float) -> Array:
    """From zero. Files that count up by one, but for a few that are missing, keep their gaps."""
    numbers = np.array([int(re.findall("[0-9]+", "0_" + path.stem)[-1][-9:]) for path in paths])
    steps = np.diff(numbers)
    is_count = len(steps) and steps.min() > 0 and np.median(steps) == 1
    periods = numbers - numbers[0] if is_count else np.arange(len(paths))
    return np.asarray(np.rint(periods * (1e9 / rate_hz)), dtype=np.int64)


def from_names(paths: list[Path]) -> Array | None:
    """None unless every name holds a time, and all differ."""
    for read in (_decimal_seconds, _seconds_and_fraction, _calendar_count):
        stamps_ns = read([path.stem for path in paths])
        if stamps_ns and max(stamps_ns) < 2**62 and len(set(stamps_ns)) == len(paths):
            return np.array(stamps_ns, dtype=np.int64)
    return None


def _decimal_seconds(names: list[str]) -> list[int]:
    """1700000000.25, or 12.3 of a simulation."""
    return [round(Decimal(text) * 10**9) for text in _last_of_each(r"[0-9]+\.[0-9]+", names)]


def _seconds_and_fraction(names: list[str]) -> list[int]:
    """cloud_1583836591_182590976. The fraction is a count, which need not be padded."""
    pairs = [re.split("[_-]", text) for text in _last_of_each(r"(?<![0-9])[0-9]{10}[_-][0-9]{1,9}(?![0-9])", names)]
    digits = max((len(fraction) for _, fraction in pairs), default=0)
    if digits not in (3, 6, 9) or any(int(b[1]) - int(a[1]) == 1 for a, b in pairwise(pairs)):
        return []  # The second part only numbers the files.
    return [int(seconds) * 10**9 + int(fraction) * 10 ** (9 - digits) for seconds, fraction in pairs]


def _calendar_count(names: list[str]) -> list[int]:
    """Whole seconds, milliseconds, microseconds or nanoseconds since 1970."""
    counts = [int(text) for text in _last_of_each(r"[0-9]{10,}", names)]
    digits = len(str(min(counts, default=0)))
    scale = next((scale for scale in (0, 3, 6, 9) if digits - scale == 10), None)
    return [] if scale is None else [count * 10 ** (9 - scale) for count in counts]


def _last_of_each(pattern: str, names: list[str]) -> list[str]:
    found = [re.findall(pattern, name) for name in names]
    return [matches[-1] for matches in found] if all(found) else []


def _time_column(table: Table) -> int:
    firsts = [row[0] for row in table.rows]
    is_count = all(re.fullmatch("[0-9]{1,9}", cell) for cell in firsts) and set(np.diff(list(map(int, firsts)))) == {1}
    if table.width == 1:
        if is_count and table.names and re.search("frame|index|seq|number", table.names[0].lower()):
            raise table.error(0, "these are the scans' numbers, and their times are missing")
        return 0
    named = [column for column, name in enumerate(table.names) if re.search(r"time|stamp|^t$", name.lower())]
    if len(named) == 1:
        return named[0]
    # A decimal comma gives two columns too, so the second must look like a time by itself.
    if table.width == 2 and is_count and any("." in row[1] or len(row[1]) > 9 for row in table.rows):
        return 1
    raise table.error(0, f"{table.width} values; expected one time in seconds, with a decimal point")


def _dates(path: Path, lines: list[tuple[int, str]]) -> Table:
    """They name no time zone, and are read as UTC."""
    table = Table(path, ["time [ns]"], [], [])
    for number, line in lines:
        if table.rows or re.search(r"\d:\d", line):  # Anything before the first time is a heading.
            try:
                table.rows.append([str(np.datetime64(line.strip('",; '), "ns").astype(np.int64))])
            except ValueError:
                raise InputError(f"{path}, line {number}: {line[:40]!r} is not YYYY-MM-DD hh:mm:ss.fff") from None
            table.line_numbers.append(number)
    return table
