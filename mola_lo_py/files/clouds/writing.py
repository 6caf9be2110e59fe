"""Saving a cloud, so that neither a crash nor a mistyped name costs a file."""

import logging
import os
from pathlib import Path

import numpy as np

from mola_lo_py.errors import InputError
from mola_lo_py.files.clouds import pcd, ply
from mola_lo_py.files.clouds.records import Field
from mola_lo_py.files.replacing import replacing
from mola_lo_py.geometry import Array

log = logging.getLogger(__name__)

_HEADERS = {".pcd": pcd.header, ".ply": ply.header}
_SIGNATURE = "written by mola_lo_py"
_FLOAT32_REACH = 131_072  # Up to here, float32 rounds by under 4 mm.
_ROWS_AT_ONCE = 1 << 16


def check_destination(path: Path | str) -> None:
    """Raise `InputError` if `write_cloud` would refuse this path. For asking before the work is done."""
    path = Path(path)
    if path.suffix.lower() not in _HEADERS:
        raise InputError(f"cannot save {path}: its name must end in .pcd or .ply")
    try:
        if path.exists() and not _is_replaceable(path):
            raise InputError(f"{path} exists and is not a cloud that mola_lo_py saved; move it, or choose another name")
        folder = next(parent for parent in path.resolve().parents if parent.exists())
    except OSError as error:
        raise InputError(f"cannot save {path}: {error.strerror}") from None
    if not folder.is_dir() or not os.access(folder, os.W_OK | os.X_OK):
        raise InputError(f"cannot save {path}: {folder} is not a writable folder")


def write_cloud(path: Path | str, points: Array, intensities: Array | None = None) -> None:
    """Save (N, 3) points as binary PCD or PLY, by the name's ending, and make any folders that are missing.

    The file appears whole or not at all. Only a cloud that this function wrote is replaced.
    """
    check_destination(path)
    header = _HEADERS[Path(path).suffix.lower()]
    is_far = len(points) and max(points.max(), -points.min()) > _FLOAT32_REACH
    if is_far and header is pcd.header:
        log.warning("%s needs float64, which Open3D's io.read_point_cloud misreads in PCD. It reads PLY right.", path)
    columns = {axis: (points[:, index], "<f8" if is_far else "<f4") for index, axis in enumerate("xyz")}
    if intensities is not None:
        columns["intensity"] = (intensities, "<f4")
    fields = [Field(name, np.dtype(code)) for name, (_, code) in columns.items()]
    with replacing(Path(path)) as file:
        file.write("\n".join([*header(fields, len(points), _SIGNATURE), ""]).encode())
        for first in range(0, len(points), _ROWS_AT_ONCE):
            parts = [values[first : first + _ROWS_AT_ONCE].astype(code) for values, code in columns.values()]
            file.write(np.rec.fromarrays(parts).tobytes())


def _is_replaceable(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        opening = file.read(100)
    return not opening or _SIGNATURE.encode() in opening
