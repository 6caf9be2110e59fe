"""Everything that can be chosen about a simulated run."""

import zlib
from collections.abc import Mapping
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


def _one_of(default: str | None, choices: tuple[str, ...], description: str) -> Any:
    return field(default=default, metadata={"description": description, "choices": choices})


def _within(default: Any, least: float, most: float, description: str, shape: tuple[int, ...] = ()) -> Any:
    return field(default=default, metadata={"description": description, "limits": (least, most), "shape": shape})


@dataclass(frozen=True)
class Scenario:
    """A run's world, motion and sensors, in SI units unless a name says otherwise. None means "what fits"."""

    world: str = _one_of("street", tuple(WORLDS), "Where the run takes place.")
    motion: str | None = _one_of(None, MOTIONS, "What carries the sensors.")
    lidar: str | None = _one_of(None, LIDARS, "The scan pattern.")
    seed: int = _within(0, 0, 2**32, "Decides the world, the route and all noise.")
    duration_s: float = _within(20.0, 0.1, 86_400, "The length of the run.")

    traffic: float = _within(1.0, 0, 10, "Scales the number of moving vehicles and people.")
    room_size_m: float | None = _within(None, 4, 40, "The longer side of the room.")
    circle_radius_m: float | None = _within(None, 8, 1000, "Go round in a circle, and so never stop accelerating.")
    visit: int = _within(0, 0, 2**32, "Another number: the same world with another line, pace, traffic and noise.")
    return_from_m: float | None = _within(None, 0, 500, "Start this far along the route, and follow it backwards.")
    moved_share: float = _within(
        0.0, 0, 1, "The share of the objects that has been moved by up to a metre, and turned."
    )

    speed: float | None = _within(None, 0, 50, "The cruising speed. 0 parks the platform.")
    start_speed: float | None = _within(None, 0, 50, "Start at this speed, and change to the cruising speed.")
    rest_s: float = _within(0.0, 0, 86_400, "Stand perfectly still for this long, then pull away.")
    acceleration: float | None = _within(None, 0.05, 10, "Of pulling away and of braking.")
    speed_variation: float | None = _within(None, 0, 0.9, "The share by which the speed strays from cruising.")
    stop_every_s: float | None = _within(None, 0.1, 86_400, "Stop and go: cruise for about this long between stops.")
    turn_rate_deg_s: float = _within(90.0, 0, 1000, "The peak rate of a handheld swing. Bends of the route add to it.")

    lidar_xyz: tuple[float, float, float] | None = _within(
        None, -5, 5, "The lidar's position in the base frame.", shape=(3,)
    )
    lidar_rpy_deg: tuple[float, float, float] = _within(
        (0, 0, 0), -360, 360, "The lidar's roll, pitch and yaw on the base.", shape=(3,)
    )
    imu_xyz: tuple[float, float, float] | None = _within(
        None, -5, 5, "The IMU's position in the base frame.", shape=(3,)
    )
    imu_rpy_deg: tuple[float, float, float] = _within(
        (2, -3, 90), -360, 360, "The IMU's roll, pitch and yaw on the base.", shape=(3,)
    )
    rig_rpy_deg: tuple[float, float, float] = _within(
        (0, 0, 0), -360, 360, "Turns base and sensors about the lidar.", shape=(3,)
    )

    lidar_rate_hz: float = _within(10.0, 1, 50, "Scans a second.")
    columns: int = _within(1024, 16, 16_384, "Firings in one turn of a spinning lidar.")
    max_range_m: float | None = _within(None, 1, 300, "The lidar sees no farther.")
    instant_sweep: bool = _within(False, 0, 1, "Take each scan in one instant, without point times, as Gazebo does.")
    range_noise_m: float = _within(0.02, 0, 1, "Standard deviation square on. It doubles towards grazing incidence.")
    dropout: float = _within(0.02, 0, 1, "The share of strong returns that is lost. Faint ones: up to ten times that.")
    outliers: float = _within(0.0005, 0, 1, "The share of returns that comes from dust, short of the surface.")
    beam_angle_error_deg: float = _within(0.02, 0, 2, "Standard deviation of each beam's fixed errors of direction.")
    beam_range_error_m: float = _within(0.005, 0, 0.5, "Standard deviation of each beam's fixed error of range.")
    elevation_error_deg: float = _within(0.0, -5, 5, "Added to every beam's reported elevation: -0.2 reads low.")

    imu_rate_hz: float = _within(200.0, 1, 2000, "IMU samples a second.")
    accelerometer_noise: float = _within(4e-3, 0, 1, "Noise density, in m/s^2 per root hertz.")
    gyroscope_noise: float = _within(3e-4, 0, 1, "Noise density, in rad/s per root hertz.")
    accelerometer_bias: float = _within(0.05, 0, 5, "The length of the bias vector at the start, in m/s^2.")
    gyroscope_bias: float = _within(4e-3, 0, 1, "The length of the bias vector at the start, in rad/s.")

    def __post_init__(self) -> None:
        for each in fields(self):
            value = getattr(self, each.name)
            if value is not None or each.default is not None:
                _check(each.name, value, each.metadata)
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
        visit = [self.visit] if self.visit and purpose not in ("route", "ground", "stretch") else []
        return np.random.default_rng([self.seed, zlib.crc32(purpose.encode()), index % 2**32, *visit])


def _check(name: str, value: Any, rules: Mapping[str, Any]) -> None:
    if "choices" in rules:
        if value not in rules["choices"]:
            raise InputError(f"{name} must be one of {', '.join(rules['choices'])}, not {value!r}")
        return
    (least, most), numbers = rules["limits"], np.asarray(value, dtype=float)
    if numbers.shape != rules["shape"] or not np.all((least <= numbers) & (numbers <= most)):
        wanted = "three numbers" if rules["shape"] else "a number"
        raise InputError(f"{name} must be {wanted} from {least} to {most}, not {value!r}")
