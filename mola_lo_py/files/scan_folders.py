"""A folder with one PCD, PLY or .bin file for each scan."""

import logging
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from mola_lo_py.errors import InputError
from mola_lo_py.files import scan_times
from mola_lo_py.files.bag_files import natural_order
from mola_lo_py.files.clouds import Cloud, read_cloud
from mola_lo_py.geometry import Array
from mola_lo_py.schema import Auto
from mola_lo_py.sensors.decoding import check_point_count
from mola_lo_py.sensors.measurements import Scan
from mola_lo_py.sensors.pipeline import Pipeline

log = logging.getLogger(__name__)

MOST_SCAN_FILES = 1_000_000
_SUFFIXES = (".pcd", ".ply", ".bin")
_TIMES_FILES = [name + suffix for name in ("times", "timestamps") for suffix in (".txt", ".csv")]
_BIN_WIDTHS = (4, 3, 5, 6)  # Values to a point: x y z, and then intensity and whatever else. KITTI's comes first.
_BIN_SAMPLE = 6000


def scan_files(path: Path) -> list[Path]:
    """The file itself or those of a folder, in natural order. Empty if there are none."""
    files = [
        file
        for file in (path.iterdir() if path.is_dir() else [path])
        if file.suffix.lower() in _SUFFIXES and not file.name.startswith(".")
    ]
    if len(files) > MOST_SCAN_FILES:
        raise InputError(f"{path} has {len(files):,} scans; the limit is {MOST_SCAN_FILES:,}")
    return sorted(files, key=natural_order)


class ScanFolder:
    def __init__(self, path: Path, files: list[Path], rate_hz: float | Auto) -> None:
        self.files = _one_series(path, files)
        self.kind = self.files[0].suffix.lower()
        self._bin_width = _bin_width(self.files) if self.kind == ".bin" else 0
        self.stamps_from, stamps_ns = self._stamps(path, rate_hz)
        order = np.argsort(stamps_ns, kind="stable")
        self.files, self._stamps_ns = [self.files[index] for index in order], stamps_ns[order]
        log.info("Reading %d scans from %s files, with stamps from %s.", len(self.files), self.kind, self.stamps_from)

    def scans(self, pipeline: Pipeline) -> Iterator[Scan]:
        """A file that cannot be read is counted and skipped."""
        for file, stamp_ns in zip(self.files, self._stamps_ns.tolist(), strict=True):
            try:
                cloud = self._read(file)
            except InputError as error:
                pipeline.count_malformed_cloud(error)
            else:
                yield pipeline.clock.timed(Scan(stamp_ns, cloud.points, intensities=cloud.intensities), cloud.times)

    def _read(self, file: Path) -> Cloud:
        if self._bin_width:
            values = read_bin(file, self._bin_width)
            return Cloud(values[:, :3], values[:, 3] if self._bin_width > 3 else None, None)
        cloud = read_cloud(file)
        check_point_count(len(cloud.points))
        return cloud

    def _stamps(self, path: Path, rate_hz: float | Auto) -> tuple[str, Array]:
        if rate_hz != "auto":
            return "input.scan_rate_hz", scan_times.at_rate(self.files, rate_hz)
        named_ns = scan_times.from_names(self.files)
        # A times file beside the folder may be another sensor's, so the names go before it.
        folders = [path, *([path.resolve().parent] if named_ns is None else [])] if path.is_dir() else []
        for times in (folder / name for folder in folders for name in _TIMES_FILES):
            if times.is_file():
                return str(times), scan_times.for_files(scan_times.read_times(times), self.files, times)
        if named_ns is not None:
            return "their names", named_ns
        if self._have_absolute_times():
            return "their points", np.zeros(len(self.files), np.int64)
        if len(self.files) > 1:
            log.warning(
                "Neither the names nor a times.txt give the scans' times, so they are taken to come at %g Hz. "
                "--set input.scan_rate_hz=RATE states the rate.",
                scan_times.USUAL_RATE_HZ,
            )
        return "an assumed rate", scan_times.at_rate(self.files, scan_times.USUAL_RATE_HZ)

    def _have_absolute_times(self) -> bool:
        """Whether a scan's points are all well after those of the scan before, which offsets would not be."""
        middle = len(self.files) // 2
        try:
            times = [self._read(file).times for file in self.files[max(middle - 1, 0) : middle + 1]]
        except InputError:
            return False
        spread = [np.percentile(each, (25, 75)) for each in times if each is not None and len(each)]
        return len(spread) == 2 and bool(spread[1][0] > spread[0][1] > spread[0][0] > 1.0)


def read_bin(path: Path, width: int) -> Array:
    """(N, width) float32, from a file that holds nothing else."""
    count, left_over = divmod(path.stat().st_size, 4 * width)
    check_point_count(count)
    if left_over:
        log.warning("%s is cut short; its whole points are used.", path)
    return np.fromfile(path, "<f4", count=count * width).reshape(-1, width)


def _one_series(path: Path, files: list[Path]) -> list[Path]:
    """Names that differ only in their numbers. A stray cloud among them, such as a saved map, is left out."""
    series: dict[str, list[Path]] = {}
    for file in files:
        series.setdefault(re.sub(r"[0-9]+(\.[0-9]+)?", "0", file.name.lower()), []).append(file)
    largest, *others = sorted(series.values(), key=len, reverse=True)
    if len(largest) == 1 and len({file.suffix for file in files}) == 1:
        return files  # Named in some other way.
    if others and (len(largest) == 1 or (4 * len(others[0]) > len(largest) and len(others[0]) > 1)):
        raise InputError(f"{path} holds several series of scans, such as {largest[0].name} and {others[0][0].name}")
    if others:
        log.warning("Leaving out %d files named unlike the rest, such as %s.", len(files) - len(largest), others[0][0])
    return largest


def _bin_width(files: list[Path]) -> int:
    """The format has no header. The files' sizes rule widths out, and of the rest the right one lines the values up."""
    sizes = np.array([file.stat().st_size for file in files[:100]])
    widths = [width for width in _BIN_WIDTHS if np.mean(sizes % (4 * width) == 0) >= min(0.9, 1 - 1 / len(sizes))]
    if not widths:
        raise InputError(f"{files[0]} and the like are not rows of 3 to 6 float32 values, beginning with x y z")
    values = np.fromfile(files[int(sizes.argmax())], "<f4", count=_BIN_SAMPLE)
    values = np.nan_to_num(values, posinf=0, neginf=0).astype(float)
    if len(values) < 100:
        return widths[0]
    roughness = {width: np.median(abs(values[width:] - values[:-width])) for width in widths}
    return next(width for width in widths if roughness[width] <= 2 * min(roughness.values()))
