"""What only long or hard runs show: staying level, crossing a tunnel, and an hour without growth or creep."""

import argparse
import logging
import resource
import time

import numpy as np

from mola_lo_py import LidarOdometry
from mola_lo_py.files.metrics import height_errors
from mola_lo_py.geometry import lie
from mola_lo_py.simulation import ImuSample, Scenario, Simulation
from mola_lo_py.training.driving import Trial

_STARTS = {"at rest": {"rest_s": 2}, "accelerating": {"start_speed": 0}, "trotting": {"motion": "legged"}}
_LIGHT = {"lidar": "spin16", "columns": 512, "imu_rate_hz": 100}
_PARTS_OF_A_SOAK, _PULLING_AWAY_S = 6, 20


def level(seed: int, _: float) -> None:
    """2 km of street with beams that read 0.2 degrees low."""
    trial = Trial.of(Scenario(lidar="spin32", columns=512, seed=seed, duration_s=205, elevation_error_deg=-0.2))
    held, free = trial.drive(), trial.drive({"imu_gravity_correction.enabled": False})
    heights = height_errors(held.poses, held.truth), height_errors(free.poses, free.truth, level=False)
    with_it, without = (np.abs(each).max() for each in heights)
    print(
        f"{trial.simulation.length_m:.0f} m: tilt after 10 s at most {held.tilts_deg()[100:].max():.2f} deg, "
        f"height error at most {with_it:.1f} m, and {without:.1f} m without the correction"
    )


def starts(seed: int, _: float) -> None:
    """The greatest tilt in the first 6 s."""
    drives = {
        name: Trial.of(Scenario(lidar="spin32", seed=seed, duration_s=6, **choices)).drive()
        for name, choices in _STARTS.items()
    }
    print(*(f"{name} {drive.tilts_deg().max():.2f} deg" for name, drive in drives.items()), sep=", ")


def tunnel(seed: int, _: float) -> None:
    """Through 120 m of smooth tunnel, at changing speed."""
    drives = [
        Trial.of(Scenario("tunnel", seed=seed, speed=speed, duration_s=200 / speed)).drive() for speed in (20, 10)
    ]
    blind_s = [drive.statuses.count("degenerate") / 10 for drive in drives]
    print(
        *(f"{s:.1f} s blind: drift {d.drift_percent():.2f} %" for s, d in zip(blind_s, drives, strict=True)), sep=", "
    )


def moving(seed: int, seconds: float) -> None:
    """A long drive."""
    _soak(Simulation(Scenario(seed=seed, duration_s=seconds, **_LIGHT)))


def parked(seed: int, seconds: float) -> None:
    """Parked in traffic, then pulling away."""
    duration_s = seconds + _PULLING_AWAY_S
    simulation = Simulation(Scenario(seed=seed, duration_s=duration_s, rest_s=seconds, **_LIGHT))
    stamps_ns, poses = _soak(simulation)
    at_rest = poses[stamps_ns < simulation.start_ns + seconds * 1e9]
    creep = np.array([lie.log(lie.inverse(at_rest[0]) @ pose) for pose in at_rest])
    shift, turn = (np.linalg.norm(part, axis=1).max() for part in (creep[:, :3], creep[:, 3:]))
    T_start, T_end = simulation.T_world_base(stamps_ns[[len(at_rest) - 1, -1]])
    miss = (lie.inverse(at_rest[-1]) @ poses[-1] - lie.inverse(T_start) @ T_end)[:3, 3]
    print(f"    Parked, at most {1e3 * shift:.1f} mm and {np.degrees(turn):.3f} deg from the first pose;", end=" ")
    print(f"then {np.linalg.norm(miss):.3f} m off after {simulation.length_m:.0f} m")


def _soak(simulation: Simulation) -> tuple[np.ndarray, np.ndarray]:
    """Stamps and poses from the capture on. Prints the time per scan and the process's peak memory as it goes."""
    odometry = LidarOdometry(T_base_lidar=simulation.T_base_lidar, T_base_imu=simulation.T_base_imu)
    count, part = simulation.num_scans, simulation.num_scans // _PARTS_OF_A_SOAK
    stamps_ns, poses, seconds, done = np.zeros(count, np.int64), np.ones((count, 4, 4)), np.ones(count), 0
    for each in simulation.measurements():
        if isinstance(each, ImuSample):
            odometry.add_imu(*each)
            continue
        started = time.perf_counter()
        estimate = odometry.add_scan(each.stamp_ns, each.points, each.time_offsets)
        seconds[done], poses[done] = time.perf_counter() - started, estimate.pose
        stamps_ns[done], done = estimate.stamp_ns * (estimate.status != "initializing"), done + 1
        if done % part == 0:
            megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
            print(
                f"\n    {done} scans: {1e3 * np.median(seconds[done - part : done]):.2f} ms, {megabytes:.0f} MB", end=""
            )
    print()
    return stamps_ns[stamps_ns > 0], poses[stamps_ns > 0]


CASES = {case.__name__: case for case in (level, starts, tunnel, moving, parked)}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.long_runs", description=__doc__)
    parser.add_argument("case", choices=CASES, help="one to a process, so that its peak memory is its own")
    parser.add_argument("--seeds", nargs="+", type=int, default=[0])
    parser.add_argument("--seconds", type=float, default=3600, help="of moving and parked")
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    print(CASES[args.case].__doc__)
    for seed in args.seeds:
        print(f"  Seed {seed}:", end=" ", flush=True)
        CASES[args.case](seed, args.seconds)


if __name__ == "__main__":
    main()
