"""Everything that can be chosen about a simulated run."""

import math
import zlib
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

import numpy as np

from mola_lo_py.errors import InputError

Triple = tuple[float, float, float]


class Habitat(NamedTuple):
    """What suits a world when the scenario names nothing else."""

    motion: str
    lidar: str
    speed_limit: float
    fits_car: bool = True
    speed_variation: float = 0.15
    max_range_m: float | None = None


WORLDS = {
    "street": Habitat("car", "spin64", 10.0),
    "motorway": Habitat("car", "spin64", 30.0),
    "open": Habitat("car", "spin32", 6.0),
    # 120 m less twice 35 m leaves about 5 s at 10 m/s with neither portal in sight.
    "tunnel": Habitat("car", "spin32", 10.0, speed_variation=0.3, max_range_m=35.0),
    "warehouse": Habitat("robot", "spin32", 1.5),
    "room": Habitat("handheld", "mid360", 0.6, fits_car=False),
    "hallway": Habitat("legged", "spin16", 1.2, fits_car=False),
    "corridor": Habitat("robot", "spin16", 1.2, fits_car=False),
    "pipe": Habitat("drone", "spin32", 1.5, fits_car=False),
}
MOTIONS = ("car", "robot", "handheld", "legged", "drone")
LIDARS = ("spin16", "spin32", "spin64", "spin128", "mid360", "avia")


def _within(default: Any, least: float, most: float) -> Any:
    return field(default=default, metadata={"limits": (least, most)})


@dataclass(frozen=True)
class Scenario:
    """A run's world, motion and sensors, in SI units unless a name says otherwise. None means "what fits"."""

    world: str = "street"
    motion: str | None = None
    lidar: str | None = None
    seed: int = _within(0, 0, 2**63)
    duration_s: float = _within(20.0, 0.1, 86_400)

    traffic: float = _within(1.0, 0, 10)
    """Scales the number of moving vehicles and people."""
    room_size_m: float | None = _within(None, 4, 40)
    """The longer side of the room."""
    circle_radius_m: float | None = _within(None, 3, 1000)
    """Go round in a circle, so that the acceleration never ends. For street, motorway and open."""

    speed: float | None = _within(None, 0, 50)
    """The cruising speed. 0 parks the platform."""
    start_speed: float | None = _within(None, 0, 50)
    """The speed at the first instant, from which it accelerates to `speed`. None: already cruising."""
    rest_s: float = _within(0.0, 0, 86_400)
    """Stand perfectly still for this long, then pull away."""
    acceleration: float | None = _within(None, 0.05, 10)
    """Of pulling away and of braking."""
    speed_variation: float | None = _within(None, 0, 0.9)
    """The share by which the speed strays from `speed`."""
    stop_every_s: float | None = _within(None, 0.1, 86_400)
    """Stop and go: cruise for about this long, brake, wait a second or two, pull away."""
    turn_rate_deg_s: float = _within(90.0, 0, 1000)
    """The peak rate of a handheld sensor's swing. The route's bends add to it."""

    lidar_xyz: Triple | None = None
    lidar_rpy_deg: Triple = (0.0, 0.0, 0.0)
    imu_xyz: Triple | None = None
    imu_rpy_deg: Triple = (2.0, -3.0, 90.0)
    rig_rpy_deg: Triple = (0.0, 0.0, 0.0)
    """Turns the base frame and both sensors about the lidar: (180, 0, 0) carries them all upside down."""

    lidar_rate_hz: float = _within(10.0, 1, 50)
    columns: int = _within(1024, 16, 16_384)
    """Firings in one turn of a spinning lidar."""
    max_range_m: float | None = _within(None, 1, 300)
    instant_sweep: bool = False
    """Take each scan in one instant, without point times, as Gazebo does."""
    range_noise_m: float = _within(0.02, 0, 1)
    """Standard deviation on a surface seen square on. It doubles towards grazing incidence."""
    dropout: float = _within(0.02, 0, 1)
    """The share of strong returns that is lost. Faint ones are lost up to ten times as often."""
    outliers: float = _within(0.0005, 0, 1)
    """The share of returns that comes from dust, anywhere short of the surface."""
    beam_angle_error_deg: float = _within(0.02, 0, 2)
    """Standard deviation of each beam's fixed errors of azimuth and elevation."""
    beam_range_error_m: float = _within(0.005, 0, 0.5)
    """Standard deviation of each beam's fixed error of range."""
    elevation_error_deg: float = _within(0.0, -5, 5)
    """Added to the reported elevation of every beam: -0.2 reads low."""

    imu_rate_hz: float = _within(200.0, 1, 2000)
    accelerometer_noise: float = _within(4e-3, 0, 1)
    """m/s^2 per root hertz."""
    gyroscope_noise: float = _within(3e-4, 0, 1)
    """rad/s per root hertz."""
    accelerometer_bias: float = _within(0.05, 0, 5)
    """The length of the bias at the start. Its direction comes from the seed, and it wanders."""
    gyroscope_bias: float = _within(4e-3, 0, 1)

    def __post_init__(self) -> None:
        for name, choices in (("world", tuple(WORLDS)), ("motion", (None, *MOTIONS)), ("lidar", (None, *LIDARS))):
            if getattr(self, name) not in choices:
                raise InputError(f"{name} must be one of {', '.join(filter(None, choices))}: {getattr(self, name)!r}")
        for each in fields(self):
            value = getattr(self, each.name)
            if value is not None and each.metadata:
                least, most = each.metadata["limits"]
                if not least <= value <= most:
                    raise InputError(f"{each.name} must be between {least:g} and {most:g}: {value}")
            elif value is not None and each.name.endswith(("_xyz", "_rpy_deg")):
                if len(value) != 3 or not all(map(math.isfinite, value)):
                    raise InputError(f"{each.name} must be three finite numbers: {value}")
        if self.motion == "car" and not self.habitat.fits_car:
            raise InputError(f"a car does not fit in the world {self.world!r}; try the motion 'robot'")
        if self.rest_s and self.start_speed:
            raise InputError("rest_s and start_speed contradict each other; give one of them")
        if self.circle_radius_m and self.world not in ("street", "motorway", "open"):
            raise InputError("circle_radius_m needs the world street, motorway or open")
        if self.room_size_m and self.world != "room":
            raise InputError("room_size_m needs the world room")
        if self.duration_s * self.lidar_rate_hz < 1:
            raise InputError("duration_s is shorter than one sweep")

    @property
    def habitat(self) -> Habitat:
        return WORLDS[self.world]

    def random(self, purpose: str, index: int = 0) -> np.random.Generator:
        """A stream of its own for each purpose, so that changing one choice leaves the others' draws alone."""
        return np.random.default_rng([self.seed, zlib.crc32(purpose.encode()), index % 2**32])
