"""Everything that a run has seen, as one thinned cloud."""

import logging
import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mola_lo_py.config import Config
from mola_lo_py.geometry import Array, lie
from mola_lo_py.mapping.anchors import Anchors
from mola_lo_py.mapping.fix import Fix
from mola_lo_py.mapping.placement import placement_of
from mola_lo_py.mapping.voxels import INTENSITY, Voxels, without_fringes
from mola_lo_py.odometry import LidarOdometry

log = logging.getLogger(__name__)

_SCANS_AT_ONE_PLACE = 100  # A non-repeating pattern has filled in by then. More would add only dust and passers-by.
_SAME_PLACE_M, _SAME_PLACE_RAD = 0.1, 0.03


@dataclass(frozen=True)
class Snapshot:
    """The map as it was. Any thread may read it while the map goes on growing."""

    _keys: Array
    _means: Array
    _voxel_size: float
    _anchors: Anchors

    def __len__(self) -> int:
        return len(self._keys)

    def cloud(self) -> tuple[Array, Array]:
        """(N, 3) points and (N,) intensities, which are zero if the scans had none. This is the slow part of saving."""
        rows = without_fringes(self._keys, self._means, self._voxel_size)
        return self._anchors.carried(rows[:, :3]) if len(rows) else np.empty((0, 3)), rows[:, INTENSITY].copy()


class WholeMap:
    """Keeps the mean point and intensity of each voxel, in `odom` or, given fixes, in the frame of their map.

    A reset of the odometry starts a new map, as nothing ties the two `odom`s together. `on_restart` gets the old.
    """

    def __init__(self, config: Config | None = None, on_restart: Callable[[Snapshot], None] | None = None) -> None:
        self._voxel_size = (config or Config()).mapping.voxel_size
        self._on_restart = on_restart
        self._frame: object = None
        self._clear()

    def __len__(self) -> int:
        return self._voxels.count

    def add(self, odometry: LidarOdometry, fix: Fix | None = None) -> None:
        """Call after each scan. One that did not register is left out."""
        if (placement := placement_of(odometry)) is None:
            return
        if placement.frame is not self._frame:
            self._restart()
            self._frame = placement.frame
        position = placement.T_local_base[:3, 3]
        T_target_local = placement.T_odom_local if fix is None else fix.T_map_local
        self._latest.clear()
        self._latest.note(position, T_target_local)
        if fix.is_localized if fix else placement.is_settled:
            self._anchors.note(position, T_target_local)
        # Thinned more finely than the map, so that a voxel's count tells a surface from the noise beside it.
        if self._is_news(placement.T_local_base) and (scan := odometry.registered_scan(self._voxel_size / 2)):
            points, intensities = scan
            known = np.zeros(len(points)) if intensities is None else np.where(np.isfinite(intensities), intensities, 0)
            self._voxels.add(lie.transform_points(placement.T_local_base, points), known.astype(np.float32))
            self._scans_here += 1

    def snapshot(self) -> Snapshot:
        """Copies no points, so it takes no time. Call it from the thread that calls `add`."""
        return Snapshot(*self._voxels.views(), self._voxel_size, (self._anchors or self._latest).copy())

    def _restart(self) -> None:
        if len(self):
            log.warning("The odometry started afresh, and so does the map.")
            if self._on_restart:
                self._on_restart(self.snapshot())
        self._clear()

    def _clear(self) -> None:
        self._voxels = Voxels(self._voxel_size)
        self._anchors, self._latest = Anchors(), Anchors()
        self._T_local_place, self._scans_here = np.eye(4), 0

    def _is_news(self, T_local_base: Array) -> bool:
        motion = lie.log(lie.inverse(self._T_local_place) @ T_local_base)
        if math.hypot(*motion[:3]) > _SAME_PLACE_M or math.hypot(*motion[3:]) > _SAME_PLACE_RAD:
            self._T_local_place, self._scans_here = T_local_base, 0
        return self._scans_here < _SCANS_AT_ONE_PLACE
