"""Enough of a run's scans to draw its map, however long it is."""

import numpy as np

from mola_lo_py.geometry import Array, lie

_MOST_POINTS = 1_000_000
_MOST_SCANS = 2000
_STILL = 0.02  # In metres and in radians.


class Scenery:
    """Keeps every n-th scan, and doubles n whenever it is full. Standing still adds nothing."""

    def __init__(self) -> None:
        self._scans: list[tuple[Array, Array]] = []
        self._points = 0
        self._stride, self._countdown = 1, 0
        self._last_pose = np.full((4, 4), np.inf)

    def wants(self, pose: Array) -> bool:
        """Asked once for each scan."""
        self._countdown -= 1
        if self._countdown > 0:
            return False
        self._countdown = self._stride
        # Until there is something to draw, even a standing robot's scans are wanted.
        if self._scans and abs(pose - self._last_pose).max() < _STILL:
            return False
        self._last_pose = pose
        return True

    def add(self, T_world_base: Array, points_base: Array) -> None:
        self._scans.append((T_world_base, points_base.astype(np.float32)))
        self._points += len(points_base)
        if self._points > _MOST_POINTS or len(self._scans) > _MOST_SCANS:
            self._scans, self._stride = self._scans[::2], 2 * self._stride
            self._points = sum(len(points) for _, points in self._scans)

    def points(self) -> tuple[Array, Array]:
        """(N, 3) points in the world, and (N,) their heights above the base that saw them."""
        clouds = [lie.transform_points(pose, points.astype(float)) for pose, points in self._scans]
        heights = [cloud[:, 2] - pose[2, 3] for cloud, (pose, _) in zip(clouds, self._scans, strict=True)]
        return np.concatenate([np.empty((0, 3)), *clouds]), np.concatenate([np.empty(0), *heights])
