"""Showing a parked platform as perfectly still, without the jitter of registration. The filter never sees this."""

import math

import numpy as np

from mola_lo_py.geometry import Array, lie

_BAND_M, _BAND_RAD = 0.012, math.radians(0.2)
_CALM_NS = 2 * 10**9  # Within half the band for this long is slower than 3 mm/s.


class Standstill:
    """A pose is held only while the estimate stays within the band about it, so holding never adds up to drift."""

    def __init__(self) -> None:
        # The map's frame is the first pose, and the platform may be parked there.
        self._T_map_place, self._since_ns, self._is_holding = np.eye(4), 0, True

    def follow(self, stamp_ns: int, T_map_lidar: Array) -> None:
        if _bands(self._offset(T_map_lidar)) > (2.0 if self._is_holding else 0.5):
            self._T_map_place, self._since_ns, self._is_holding = T_map_lidar, stamp_ns, False
        elif not self._is_holding and stamp_ns - self._since_ns >= _CALM_NS:
            self._T_map_place, self._is_holding = T_map_lidar, True

    def shown(self, T_map_lidar: Array) -> Array:
        """Between one band away and two, it catches up without a jump."""
        if not self._is_holding:
            return T_map_lidar
        offset = self._offset(T_map_lidar)
        T_shown: Array = self._T_map_place @ lie.exp(offset * min(max(_bands(offset) - 1.0, 0.0), 1.0))
        return T_shown

    def _offset(self, T_map_lidar: Array) -> Array:
        return lie.log(lie.inverse(self._T_map_place) @ T_map_lidar)


def _bands(offset: Array) -> float:
    x, y, z, rx, ry, rz = offset.tolist()
    return max(math.hypot(x, y, z) / _BAND_M, math.hypot(rx, ry, rz) / _BAND_RAD)
