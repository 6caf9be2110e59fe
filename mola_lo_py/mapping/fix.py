"""What the localiser says about one scan."""

import math
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from mola_lo_py.estimate import Estimate, Status
from mola_lo_py.geometry import Array, lie

FixState = Literal["searching", "localized", "odometry"]

_FAILURE_M, _FAILURE_RAD = 0.3, math.radians(3.0)


@dataclass(frozen=True)
class Fix:
    stamp_ns: int
    state: FixState
    """searching: the pose is only the guess, moved by odometry. odometry: it was localised, but is not now."""
    reason: str
    """In plain words, why it is not localised. Empty while it is."""
    pose: Array
    """(4, 4) `T_map_base`."""
    covariance: Array
    """(6, 6) over x y z rx ry rz, in the map's axes: of the error against the map, so it grows while not localised."""
    T_map_odom: Array
    """(4, 4) `pose` times the inverse of the estimate's. Provisional while that is `initializing`."""
    T_map_local: Array
    """(4, 4) from the odometry's own rigid frame, for `WholeMap`."""
    agreement: float
    """From 0 to 1: how well the scan last agreed with the map, along the axis that agreed least. 0 unless localised."""

    @property
    def is_localized(self) -> bool:
        return self.state == "localized"

    def applied_to(self, estimate: Estimate) -> Estimate:
        """This scan's estimate in the map's frame. It is `lost` while searching and `coasting` on odometry alone."""
        statuses: dict[FixState, Status] = {"searching": "lost", "odometry": "coasting", "localized": estimate.status}
        status = "lost" if estimate.status == "lost" else statuses[self.state]
        failure = max(estimate.failure_probability, self._chance_of_being_off())
        return replace(estimate, pose=self.pose, covariance=self.covariance, failure_probability=failure, status=status)

    def revised_by(self, later: "Fix", planar: bool) -> "Fix":
        """This scan, placed by the fix of one that came soon after it, with no reset between them."""
        pose = later.T_map_local @ lie.inverse(self.T_map_local) @ self.pose
        pose = lie.on_floor(pose) if planar else pose
        lever = np.eye(6)
        lever[:3, 3:] = lie.skew(later.pose[:3, 3] - pose[:3, 3])
        T_map_odom, covariance = pose @ lie.inverse(self.pose) @ self.T_map_odom, lie.carried(lever, later.covariance)
        return replace(later, stamp_ns=self.stamp_ns, pose=pose, covariance=covariance, T_map_odom=T_map_odom)

    def _chance_of_being_off(self) -> float:
        if self.state == "searching":
            return 1.0
        variances = self.covariance.diagonal().reshape(2, 3).sum(axis=1)
        return 1.0 - math.prod(map(math.erf, (_FAILURE_M, _FAILURE_RAD) / np.sqrt(2 * variances)))
