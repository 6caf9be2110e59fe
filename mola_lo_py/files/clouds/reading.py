"""The points of a file, whichever of the two formats it is in."""

import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mola_lo_py.errors import InputError
from mola_lo_py.files.clouds import pcd, ply
from mola_lo_py.files.clouds.records import Columns
from mola_lo_py.geometry import Array
from mola_lo_py.sensors.timing import TIME_FIELDS

# CloudCompare puts "scalar_" before the name of each field that it saves.
_INTENSITY_NAMES = ["intensity", "scalar_intensity"]
_TIME_NAMES = [prefix + name for prefix in ("", "scalar_") for name in TIME_FIELDS]


@dataclass(frozen=True)
class Cloud:
    points: Array
    """(N, 3), all finite. float32 where that holds the file's values exactly, and otherwise float64."""
    intensities: Array | None
    """(N,) float32."""
    times: Array | None
    """(N,), the values as the file has them: their unit and origin are unknown."""


def read_cloud(path: Path | str) -> Cloud:
    """Read a PCD or PLY file, or the vertices of a PLY mesh. Points with a NaN or infinite coordinate are left out."""
    try:
        columns = _columns(Path(path))
    except InputError as error:
        raise InputError(f"cannot read {path}: {error}") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    x, y, z = (columns[axis] for axis in "xyz")
    intensity_field, time_field = (next(filter(columns.__contains__, n), None) for n in (_INTENSITY_NAMES, _TIME_NAMES))
    with np.errstate(invalid="ignore", over="ignore"):  # Casting a signalling NaN warns.
        finite = np.isfinite(x) & np.isfinite(y) & np.isfinite(z)
        kept = slice(None) if finite.all() else finite
        points = np.empty((np.count_nonzero(finite), 3), np.result_type(x.dtype, y.dtype, z.dtype, np.float32))
        points[:, 0], points[:, 1], points[:, 2] = x[kept], y[kept], z[kept]
        intensities = columns[intensity_field][kept].astype(np.float32) if intensity_field else None
        times = columns[time_field][kept].astype(columns[time_field].dtype.newbyteorder("=")) if time_field else None
    return Cloud(points, intensities, times)


def _columns(path: Path) -> Columns:
    with path.open("rb") as file:
        opening = file.read(1 << 14)
        if re.match(rb"(?i)(\xef\xbb\xbf)?\s*ply\s", opening):
            read = ply.read
        elif re.search(rb"(?im)^(\xef\xbb\xbf)?[ \t]*FIELDS\s", opening):
            read = pcd.read
        else:
            raise InputError("it has neither a PCD nor a PLY header" if opening else "it is empty")
        file.seek(0)
        columns = read(file, {"x", "y", "z", *_INTENSITY_NAMES, *_TIME_NAMES})
    if missing := [axis for axis in "xyz" if axis not in columns]:
        raise InputError(f"its points have no {', '.join(missing)}")
    return columns
