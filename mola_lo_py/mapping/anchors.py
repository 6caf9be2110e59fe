"""Carrying a rigid map into a frame that moved against it during the run, as `odom` does when it is levelled.

One transform would leave a long drive's map beside its trajectory, and one per scan would double every wall that was
seen before and after. So each place keeps its last transform, and a point takes a smooth blend of those around it.
"""

import math

import numpy as np

from mola_lo_py.geometry import Array, lie

_SPACING_M = 25.0
_BLENDED = 8
_POINTS_AT_ONCE = 1 << 16


class Anchors:
    def __init__(self) -> None:
        self._of_place: dict[tuple[int, ...], tuple[Array, Array]] = {}

    def __bool__(self) -> bool:
        return bool(self._of_place)

    def note(self, position_local: Array, T_target_local: Array) -> None:
        self._of_place[tuple(round(value / _SPACING_M) for value in position_local)] = position_local, T_target_local

    def clear(self) -> None:
        self._of_place.clear()

    def copy(self) -> "Anchors":
        anchors = Anchors()
        anchors._of_place = self._of_place.copy()
        return anchors

    def carried(self, points_local: Array) -> Array:
        """(N, 3) float64 points in the target frame."""
        from scipy.spatial import cKDTree

        places, transforms = map(np.array, zip(*self._of_place.values(), strict=True))
        is_rigid = len(places) <= _BLENDED or np.ptp(transforms, axis=0).max() == 0
        tree, carried = cKDTree(places), np.empty((len(points_local), 3))
        for points, out in zip(*(_in_parts(rows) for rows in (points_local, carried)), strict=True):
            if is_rigid:
                T = lie.orthonormalized(transforms.mean(axis=0))[None]
            else:
                # A weight reaches zero just as its anchor drops out of the nearest, so the blend has no seams.
                distances, nearest = tree.query(points, _BLENDED + 1)
                weights = (1 - (distances / distances[:, -1:]) ** 2) ** 2 + 1e-12
                T = np.einsum("nk,nkij->nij", weights / weights.sum(axis=1, keepdims=True), transforms[nearest, :3])
            out[:] = (T[:, :3, :3] @ points[:, :, None])[:, :, 0] + T[:, :3, 3]
        return carried


def _in_parts(rows: Array) -> list[Array]:
    return np.array_split(rows, max(math.ceil(len(rows) / _POINTS_AT_ONCE), 1))
