"""Which files make up a bag, and in what order."""

import re
from contextlib import suppress
from decimal import Decimal
from pathlib import Path

import yaml

from mola_lo_py.errors import InputError

MOST_BAG_FILES = 10_000
COMPRESSED = ".zstd"  # What `ros2 bag record --compression-mode file` adds to a name.
MAGIC = {
    ".mcap": b"\x89MCAP0\r\n",
    ".db3": b"SQLite format 3\0",
    ".bag": b"#ROSBAG V2.0\n",
    ".active": b"#ROSBAG V2.0\n",  # What `rosbag record` leaves when it is killed.
    ".cdr": b"\0",
}
"""How a file begins, by its suffix."""

_DATE = r"\d{4}[-_]\d\d[-_]\d\d-\d\d[-_]\d\d[-_]\d\d"  # `rosbag record --split` gives each part its own.


def natural_order(path: Path) -> list[str | Decimal]:
    """A key that puts `_10` after `_9`, and `1.5` after `1.25`."""
    parts = re.split(r"([0-9]+(?:\.[0-9]+)?)", path.name)
    return [Decimal(part) if index % 2 else part for index, part in enumerate(parts)]


def plain_name(path: Path) -> Path:
    """Its name once decompressed."""
    return Path(path.name.removesuffix(COMPRESSED))


def is_bag_file(path: Path) -> bool:
    # macOS leaves a hidden ._twin of each file on other systems' disks.
    return plain_name(path).suffix in MAGIC and not path.name.startswith("._") and path.is_file()


def bag_files(path: Path) -> list[Path]:
    """The file itself, or the parts of the one recording in a folder."""
    found = sorted(filter(is_bag_file, path.iterdir() if path.is_dir() else [path]), key=natural_order, reverse=True)
    # If a part is there both ways, its compression may not have finished.
    files = list({plain_name(file): file for file in found}.values())[::-1]
    if not files:
        raise InputError(
            f"{path} is neither a bag ({', '.join(MAGIC)}, or a folder of one), a folder of PCD, PLY or .bin scans, "
            f"nor a KITTI drive{_hint_at_folders(path)}"
        )
    if len(files) > MOST_BAG_FILES:
        raise InputError(f"{path} has {len(files):,} bag files; the limit is {MOST_BAG_FILES:,}")
    if len(files) == 1 or _are_parts(files):
        return files
    if listed := _listed(path / "metadata.yaml", files):
        return listed
    raise InputError(f"{path} holds several recordings; name one of: {_some([file.name for file in files])}")


def _are_parts(files: list[Path]) -> bool:
    names = [re.sub(_DATE, "", plain_name(file).name.removesuffix(".active")) for file in files]
    return len(set(names)) == len(names) and len({re.sub(r"_\d+(?=\.\w+$)", "", name) for name in names}) == 1


def _listed(metadata: Path, files: list[Path]) -> list[Path]:
    with suppress(OSError, yaml.YAMLError, LookupError, TypeError):
        names = yaml.safe_load(metadata.read_bytes())["rosbag2_bagfile_information"]["relative_file_paths"]
        by_name = {plain_name(file): file for file in files}
        return [by_name[plain_name(Path(name))] for name in names]
    return []


def _hint_at_folders(path: Path) -> str:
    folders = sorted(entry.name for entry in path.iterdir() if entry.is_dir()) if path.is_dir() else []
    return f"; if one of its folders is, name that: {_some(folders)}" if folders else ""


def _some(names: list[str]) -> str:
    return ", ".join(names[:10]) + (f" and {len(names) - 10} more" if len(names) > 10 else "")
