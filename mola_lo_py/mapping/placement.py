"""Where the odometry is in its own rigid frame, called `local` here.

`odom` will not do for maps: it is provisional at first, levelling turns it, and `planar` poses have no tilt.
"""

from dataclasses import dataclass

from mola_lo_py.geometry import Array, lie
from mola_lo_py.odometry import LidarOdometry


@dataclass(frozen=True)
class Placement:
    T_local_base: Array
    T_odom_local: Array
    T_base_lidar: Array
    is_settled: bool
    """Whether `odom` is no longer provisional."""
    frame: object
    """Another object after each reset."""

    @property
    def up_base(self) -> Array:
        """The z axis of `odom`, in the base's axes."""
        up: Array = self.T_odom_local[2, :3] @ self.T_local_base[:3, :3]
        return up


def placement_of(odometry: LidarOdometry) -> Placement | None:
    """As of the last scan. None if there was none, or if the odometry passed over it for its stamp."""
    if (step := odometry.last_step()) is None:
        return None
    frame, T_base_lidar = odometry.frames()
    T_local_base = step.state.T_map_lidar @ lie.inverse(T_base_lidar)
    return Placement(T_local_base, frame.T_odom_map, T_base_lidar, frame.is_settled, frame)
