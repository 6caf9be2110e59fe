"""What the odometry says about one instant."""

from dataclasses import dataclass
from typing import Literal

from mola_lo_py.geometry import Array

Status = Literal["initializing", "ok", "degenerate", "coasting", "lost"]


@dataclass(frozen=True)
class Estimate:
    """The state of the base frame, in the frames and order of `nav_msgs/Odometry`."""

    stamp_ns: int
    """The instant described: the sweep's end when points carry times."""
    pose: Array
    """(4, 4) `T_odom_base`."""
    covariance: Array
    """(6, 6) over x y z rx ry rz, in the axes of `odom`. It is local: it does not grow with distance."""
    twist: Array
    """(6,) vx vy vz wx wy wz, in the axes of the base."""
    twist_covariance: Array
    """(6, 6), in the order and axes of `twist`."""
    failure_probability: float
    status: Status
