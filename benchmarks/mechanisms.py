"""What each part of the gravity correction is worth: one simulated run with it, and the same run without."""

import argparse
import logging
from dataclasses import replace

import numpy as np
from scipy.spatial.transform import Rotation

from mola_lo_py.sensors.measurements import Attitude, ImuSample
from mola_lo_py.simulation import Scenario
from mola_lo_py.training.driving import Drive, Trial

SMALL = {"lidar": "spin16", "columns": 512}
Figures = tuple[float, float]


def prior_in_a_pipe(seed: int) -> Figures:
    """The prior, in a round pipe with an IMU that has no rates: the greatest tilt, in degrees."""
    trial = _without_rates(Trial.of(Scenario("pipe", "drone", seed=seed, duration_s=10, rest_s=1, **SMALL)))
    held, free = trial.drive(), _drive(trial, enabled=False)
    return _greatest_tilt_change_deg(held), _greatest_tilt_change_deg(free)


def adaptive_sigma(seed: int) -> Figures:
    """Adaptive sigma, in stop-and-go driving with `map_gravity` off: the RMS tilt, in degrees."""
    scenario = Scenario(seed=seed, duration_s=16, rest_s=1, stop_every_s=1.5, acceleration=3, **SMALL)
    trial = Trial.of(scenario)
    return tuple(_rms(_drive(trial, map_gravity=False, adaptive_sigma=on).tilts_deg()) for on in (True, False))


def deferred_capture(seed: int) -> Figures:
    """The deferred capture, on a robot that trots and then stands: the tilt at the end, in degrees."""
    scenario = Scenario("warehouse", "legged", seed=seed, duration_s=4, start_speed=1, speed=0, acceleration=5, **SMALL)
    trial = Trial.of(scenario)
    drives = (_drive(trial, map_gravity=False, map_origin_max_dispersion_deg=gate) for gate in (1.0, 0.0))
    return tuple(float(drive.tilts_deg()[-1]) for drive in drives)


def odometry_attitude(seed: int) -> Figures:
    """`odometry_attitude`, driving in a circle with `map_gravity` off: the RMS tilt, in degrees."""
    trial = Trial.of(Scenario(seed=seed, duration_s=6, circle_radius_m=25, speed=8, **SMALL))
    stamps_ns = [sample.stamp_ns for sample in trial.imu[::4]]
    noise = Rotation.from_rotvec(np.random.default_rng(seed).normal(0, np.radians(0.2), (len(stamps_ns), 3)))
    quaternions = (Rotation.from_matrix(trial.simulation.T_world_base(stamps_ns)[:, :3, :3]) * noise).as_quat()
    trial = replace(trial, attitudes=list(map(Attitude, stamps_ns, quaternions)))
    return tuple(_rms(_drive(trial, map_gravity=False, odometry_attitude=on).tilts_deg()) for on in (True, False))


def map_gravity(seed: int) -> Figures:
    """`map_gravity`, starting while accelerating: the RMS tilt, in degrees."""
    trial = Trial.of(Scenario(seed=seed, duration_s=6, start_speed=0, **SMALL))
    return tuple(_rms(_drive(trial, map_gravity=on).tilts_deg()) for on in (True, False))


EXPERIMENTS = (prior_in_a_pipe, adaptive_sigma, deferred_capture, odometry_attitude, map_gravity)


def _drive(trial: Trial, **gravity_settings: float) -> Drive:
    return trial.drive({f"imu_gravity_correction.{name}": value for name, value in gravity_settings.items()})


def _without_rates(trial: Trial) -> Trial:
    return replace(trial, imu=[ImuSample(each.stamp_ns, each.acceleration, np.full(3, np.nan)) for each in trial.imu])


def _greatest_tilt_change_deg(drive: Drive) -> float:
    """Since the first pose, so that an odom that was never levelled is judged alike."""
    poses = drive.truth[0] @ np.linalg.inv(drive.poses[0]) @ drive.poses
    return float(np.degrees(np.arccos(np.sum(poses[:, 2, :3] * drive.truth[:, 2, :3], axis=1).clip(-1, 1))).max())


def _rms(values: np.ndarray) -> float:
    return float(np.sqrt(np.mean(values**2)))


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.mechanisms", description=__doc__)
    parser.add_argument("--seeds", nargs="+", type=int, default=[0, 1, 2])
    seeds = parser.parse_args().seeds
    logging.disable(logging.WARNING)
    for experiment in EXPERIMENTS:
        with_it, without = np.transpose([experiment(seed) for seed in seeds]).round(2)
        print(f"{experiment.__doc__}\n    with {with_it}, without {without}", flush=True)


if __name__ == "__main__":
    main()
