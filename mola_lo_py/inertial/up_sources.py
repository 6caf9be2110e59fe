"""Which way is up in the lidar's frame, by the accelerometer or by an external odometry."""

import math
from collections import deque
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from mola_lo_py.config import GravityCorrectionConfig, OdometryAttitudeConfig
from mola_lo_py.errors import InputError
from mola_lo_py.geometry import Array
from mola_lo_py.inertial import STANDARD_GRAVITY
from mola_lo_py.inertial.readings import TIME_JUMP_NS

_GATE = 2.0  # m/s^2 from gravity's strength.


@dataclass(frozen=True)
class Up:
    up_body: Array
    sigma_rad: float
    dispersion_rad: float = 0.0


def accelerometer_up(forces: Array, config: GravityCorrectionConfig) -> Up | None:
    """From the (N, 3) specific forces that are young enough, oldest first."""
    strengths = np.sqrt(np.einsum("ij,ij->i", forces, forces))
    passed = np.abs(strengths - STANDARD_GRAVITY) <= _GATE
    forces = forces[passed]
    directions = forces / strengths[passed, None]
    up_body, centre = forces[-config.averaging_samples :].sum(axis=0), directions.sum(axis=0)
    if not (up_body.any() and centre.any()):
        return None
    angles = np.arccos((directions @ (centre / math.hypot(*centre))).clip(-1.0, 1.0))
    dispersion = math.sqrt(angles @ angles / len(angles))
    sigma = math.hypot(math.radians(config.sigma_deg), dispersion if config.adaptive_sigma else 0.0)
    return Up(up_body / math.hypot(*up_body), sigma, dispersion)


class ExternalAttitude:
    """The base's attitude in some level frame. Its yaw is never used."""

    def __init__(self, config: OdometryAttitudeConfig, T_base_lidar: Array) -> None:
        self._config = config
        self._R_base_lidar = T_base_lidar[:3, :3]
        self._ups: deque[tuple[int, tuple[float, float, float]]] = deque(maxlen=4096)

    def add(self, stamp_ns: int, quaternion_xyzw: ArrayLike) -> None:
        try:
            x, y, z, w = map(float, np.asarray(quaternion_xyzw, dtype=float).tolist())
        except (TypeError, ValueError):
            raise InputError(f"quaternion_xyzw must be four numbers, not {quaternion_xyzw!r}") from None
        if self._ups and stamp_ns < self._ups[-1][0] - TIME_JUMP_NS:
            self._ups.clear()
        # All zeros is how publishers say that they have no attitude.
        if 0.5 < math.hypot(x, y, z, w) < 2 and not (self._ups and stamp_ns <= self._ups[-1][0]):
            self._ups.append((stamp_ns, (2 * (x * z - w * y), 2 * (y * z + w * x), w * w + z * z - x * x - y * y)))

    def up(self, stamp_ns: int) -> Up | None:
        """From the newest attitude that is not after the stamp, unless it is stale."""
        while len(self._ups) > 1 and self._ups[1][0] <= stamp_ns:
            self._ups.popleft()
        if not self._ups or not 0 <= (stamp_ns - self._ups[0][0]) * 1e-9 <= (self._config.max_age_seconds or math.inf):
            return None
        up_base = self._ups[0][1]
        return Up(np.array(up_base) @ self._R_base_lidar / math.hypot(*up_base), math.radians(self._config.sigma_deg))
