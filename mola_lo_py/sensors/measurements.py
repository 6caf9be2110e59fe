"""What sensors measure, free of any message format."""

from dataclasses import dataclass

from mola_lo_py.geometry import Array


@dataclass(frozen=True)
class Scan:
    """The arguments of `LidarOdometry.add_scan`, and when the sweep ended."""

    stamp_ns: int
    points: Array
    """(N, 3), misses included. Often a read-only view of a message's bytes."""
    time_offsets: Array | None = None
    """(N,) seconds from `stamp_ns`, of either sign."""
    end_offset_ns: int = 0
    """The largest of `time_offsets`."""
    intensities: Array | None = None
    """(N,), on the sensor's own scale."""
    received_ns: int = 0
    """When its cloud came, for a caller that measures latency. Nothing is computed from it."""

    @property
    def end_ns(self) -> int:
        return self.stamp_ns + self.end_offset_ns


@dataclass(frozen=True)
class ImuSample:
    """The arguments of `LidarOdometry.add_imu`, in the IMU's own frame."""

    stamp_ns: int
    acceleration: Array
    angular_velocity: Array


@dataclass(frozen=True)
class Attitude:
    """The arguments of `LidarOdometry.add_attitude`."""

    stamp_ns: int
    quaternion_xyzw: tuple[float, float, float, float]


Measurement = Scan | ImuSample | Attitude
