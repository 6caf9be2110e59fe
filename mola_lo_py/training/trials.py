"""Simulated runs to learn from: any world, platform and sensor, with the flaws and mishaps of real recordings."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np
from scipy.spatial.transform import Rotation

from mola_lo_py.geometry import Array
from mola_lo_py.sensors.measurements import ImuSample, Scan
from mola_lo_py.simulation import Scenario, Simulation
from mola_lo_py.simulation.scenario import WORLDS
from mola_lo_py.training.driving import Trial

Item = TypeVar("Item")

# Repeats are weights. spin32, and the noise levels between these, are kept for judging the model.
_WORLDS = (*WORLDS, "street", "street", "street", "warehouse", "room", "hallway")
_LIDARS = ("spin16", "spin16", "spin64", "spin64", "spin64", "spin128", "mid360", "mid360", "avia")
_RANGE_NOISES_M = (0.002, 0.006, 0.01, 0.01, 0.02, 0.02, 0.02, 0.035, 0.05, 0.07)
_BEAM_ERRORS_DEG = (0.0, 0.0, 0.01, 0.02, 0.05, 0.1)
_FIRST_SEED = 1_000_000  # Smaller seeds are those of tests and benchmarks.
_SCANS = 70


def trial(seed: int, index: int) -> Trial:
    rng = np.random.default_rng([seed, index])
    simulation = Simulation(random_scenario(rng))
    scans, imu = list(_scans(simulation, rng)), [ImuSample(*sample) for sample in simulation.imu()]
    if rng.random() < 0.3:
        scans = _pick(rng, (_occluded, _occluded, _accompanied, _accompanied, _with_gaps))(scans, rng)
    return Trial(simulation, scans, _miscalibrated(imu, rng) if rng.random() < 0.4 else imu)


def random_scenario(rng: np.random.Generator) -> Scenario:
    world, lidar, rate_hz = _pick(rng, _WORLDS), _pick(rng, _LIDARS), _pick(rng, (10,) * 7 + (20, 5))
    beam_error, imu_grade = _pick(rng, _BEAM_ERRORS_DEG), _log_uniform(rng, 0.2, 5)
    scenario = Scenario(
        world,
        lidar=lidar,
        seed=int(rng.integers(_FIRST_SEED, 2**32)),
        duration_s=(2.5 if world == "tunnel" else 1) * _SCANS / rate_hz,
        traffic=_pick(rng, (0, 1, 1, 1, 3, 10)),
        lidar_rpy_deg=_pick(rng, [(0, 0, 0)] * 3 + [(0, 0, 0) if lidar == "avia" else _any_mount(rng)] * 2),
        lidar_rate_hz=rate_hz,
        columns=_pick(rng, (512, 1024, 1800) if lidar == "spin16" else (512, 512, 1024)),
        instant_sweep=bool(rng.random() < 0.2),
        range_noise_m=_pick(rng, _RANGE_NOISES_M),
        dropout=_pick(rng, (0.0, 0.02, 0.08)),
        outliers=_pick(rng, (0.0, 0.0005, 0.005)),
        beam_angle_error_deg=beam_error,
        beam_range_error_m=beam_error * rng.uniform(0.1, 0.4),
        elevation_error_deg=_pick(rng, (0.0, 0.0, 0.0, rng.uniform(-0.25, 0.25))),
        imu_rate_hz=_pick(rng, (10, 50, 100, 100, 200, 200, 200, 400, 1000)),
        accelerometer_noise=4e-3 * imu_grade * _log_uniform(rng, 0.5, 2),
        gyroscope_noise=3e-4 * imu_grade * _log_uniform(rng, 0.5, 2),
        accelerometer_bias=_log_uniform(rng, 0.01, 0.2),
        gyroscope_bias=_log_uniform(rng, 5e-4, 0.02),
    )
    return replace(scenario, **_random_motion(scenario, rng))


def _random_motion(scenario: Scenario, rng: np.random.Generator) -> dict[str, Any]:
    motion = _pick(rng, (scenario.habitat.motion,) * 5 + ("robot", "handheld", "handheld", "legged", "drone"))
    choices: dict[str, Any] = {"motion": motion, "turn_rate_deg_s": _log_uniform(rng, 20, 600)}
    if motion == scenario.habitat.motion:
        choices["speed"] = scenario.habitat.speed_limit * rng.uniform(0.4, 1.3)
    pace: Sequence[dict[str, float]] = ({}, {}, {}, {"rest_s": rng.uniform(0.5, 3)}, {"stop_every_s": 1.5})
    return choices | (_pick(rng, pace) if rng.random() < 0.97 else {"speed": 0.0})


def _scans(simulation: Simulation, rng: np.random.Generator) -> Iterator[Scan]:
    """Some lidars have half as many beams, and some drivers give no point times."""
    beam_stride = _pick(rng, (1, 2)) if simulation.scenario.lidar == "spin64" else 1
    has_times = rng.random() > 0.07
    for scan in simulation.scans():
        whole = Scan(scan.stamp_ns, scan.points, scan.time_offsets, scan.end_ns - scan.stamp_ns)
        if not has_times:
            whole = Scan((scan.stamp_ns + scan.end_ns) // 2, scan.points)
        yield _part(whole, scan.rings % beam_stride == 0) if beam_stride > 1 else whole


def _occluded(scans: list[Scan], rng: np.random.Generator) -> list[Scan]:
    """Now and then, all but a window is covered."""
    covered = list(scans)
    for span in _spans(len(scans), rng):
        centre, half_width = rng.uniform(-np.pi, np.pi), _log_uniform(rng, 0.05, 2)
        covered[span] = [_part(scan, _in_sector(scan, centre, half_width)) for scan in scans[span]]
    return covered


def _accompanied(scans: list[Scan], rng: np.random.Generator) -> list[Scan]:
    """Now and then, much of the view moves along with the lidar, or past it, as a crowd or a train does."""
    crowded = list(scans)
    for span in _spans(len(scans), rng):
        sector = rng.uniform(-np.pi, np.pi), rng.uniform(0.5, 3)
        crowd = _part(scans[span.start], _in_sector(scans[span.start], *sector))
        stride = (rng.normal(size=3) * (1, 1, 0) * _pick(rng, (0.0, 0.1, 0.3))).astype(np.float32)
        for count, index in enumerate(range(len(scans))[span]):
            rest = _part(scans[index], ~_in_sector(scans[index], *sector))
            points = np.concatenate((rest.points, crowd.points + count * stride))
            timed = rest.time_offsets is not None and crowd.time_offsets is not None
            times = np.append(rest.time_offsets, crowd.time_offsets) if timed else None  # type: ignore[arg-type]
            crowded[index] = replace(rest, points=points, time_offsets=times)
    return crowded


def _with_gaps(scans: list[Scan], rng: np.random.Generator) -> list[Scan]:
    """Dropped scans make for poor predictions."""
    kept = rng.random(len(scans)) > _pick(rng, (0.0, 0.3, 0.6))
    for span in _spans(len(scans), rng):
        kept[span] = False
    return [scan for scan, keep in zip(scans, kept, strict=True) if keep]


def _miscalibrated(imu: list[ImuSample], rng: np.random.Generator) -> list[ImuSample]:
    """A mount, a scale and a clock that are each a little off."""
    size = _log_uniform(rng, 0.2, 2)
    wrong = Rotation.from_rotvec(rng.normal(0, 0.005 * size, 3)).as_matrix() * rng.normal(1, 0.003 * size, 3)
    late_ns = round(rng.normal(0, 2e6 * size))
    return [
        ImuSample(each.stamp_ns + late_ns, wrong @ each.acceleration, wrong @ each.angular_velocity) for each in imu
    ]


def _spans(count: int, rng: np.random.Generator) -> list[slice]:
    return [slice(start, start + rng.integers(1, 15)) for start in range(rng.integers(5, 20), count - 5, 25)]


def _in_sector(scan: Scan, centre: float, half_width: float) -> Array:
    azimuths = np.arctan2(scan.points[:, 1], scan.points[:, 0])
    inside: Array = np.cos(azimuths - centre) > np.cos(half_width)
    return inside


def _part(scan: Scan, kept: Array) -> Scan:
    times = None if scan.time_offsets is None else scan.time_offsets[kept]
    return replace(scan, points=scan.points.compress(kept, axis=0), time_offsets=times)


def _any_mount(rng: np.random.Generator) -> tuple[float, float, float]:
    return _pick(rng, (0, 0, 0, 180)), _pick(rng, (0, 0, rng.uniform(-30, 30))), rng.uniform(-180, 180)


def _pick(rng: np.random.Generator, choices: Sequence[Item]) -> Item:
    return choices[int(rng.integers(len(choices)))]


def _log_uniform(rng: np.random.Generator, least: float, most: float) -> float:
    return float(np.exp(rng.uniform(np.log(least), np.log(most))))
