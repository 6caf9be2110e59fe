"""The figures of docs/maps.md: python -m benchmarks.maps"""

import argparse
import logging
import math
import re
import tempfile
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, replace
from multiprocessing import get_context
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from benchmarks import recordings
from mola_lo_py import Config, LidarOdometry
from mola_lo_py.estimate import Estimate
from mola_lo_py.files.clouds import read_cloud, write_cloud
from mola_lo_py.files.trajectories import Trajectory
from mola_lo_py.geometry import Array, lie
from mola_lo_py.mapping import Fix, Localizer, PoseGuess, WholeMap, warm_up
from mola_lo_py.sensors.measurements import Scan
from mola_lo_py.simulation import ImuSample, Scenario, Simulation
from mola_lo_py.simulation.shapes import HALF_X, HALF_Y, YAW

# The run that makes the map, and how the second differs: it comes back the other way, with another lidar.
VISITS = {
    "street": (Scenario("street", duration_s=15), {"lidar": "spin16", "return_from_m": 130, "duration_s": 10}),
    "warehouse": (
        Scenario("warehouse", duration_s=35, speed=2.5),
        {"lidar": "mid360", "motion": "handheld", "speed": 1.3, "return_from_m": 25, "duration_s": 10},
    ),
    "room": (
        Scenario("room", lidar="spin32", duration_s=15, speed=1.2),
        {"lidar": "mid360", "motion": "robot", "speed": 0.6, "return_from_m": 7, "duration_s": 10},
    ),
    "hallway": (
        Scenario("hallway", "robot", "spin32", duration_s=15, speed=2),
        {"lidar": "mid360", "motion": "legged", "speed": 1.2, "return_from_m": 24, "duration_s": 10},
    ),
}
# Metres ahead, metres to the left, and degrees. Racks repeat every 2.8 m, and rows every 5 to 6 m.
FAR_OFF = [(0, 0, 180), (0, 0, 90), (8.4, 0, 0), (0, -11, 0), (-14, 6, 180)]
Drive = Iterator[tuple[LidarOdometry, Estimate, float]]


@dataclass(frozen=True)
class Survey:
    points: Array
    trajectory: Trajectory

    def T_map_world(self, simulation: Simulation) -> Array:
        """Fitted to the mapping run's attitudes and positions. The second run has no say in it."""
        poses, truth = self.trajectory.poses, simulation.T_world_base(self.trajectory.stamps_ns)
        T = np.eye(4)
        T[:3, :3] = Rotation.from_matrix(poses[:, :3, :3] @ truth[:, :3, :3].transpose(0, 2, 1)).mean().as_matrix()
        T[:3, 3] = (poses[:, :3, 3] - truth[:, :3, 3] @ T[:3, :3].T).mean(axis=0)
        return T


@dataclass(frozen=True)
class Outcome:
    fixes: list[Fix]
    lock_s: float
    """After the first estimate that is not `initializing`; negative if before it, and NaN if never."""
    cost: float
    """CPU time from the lock on, of odometry and localiser, over that of the odometry alone."""

    @property
    def locked(self) -> list[Fix]:
        return [fix for fix in self.fixes if fix.is_localized]


def drive(measurements: Iterable[object], odometry: LidarOdometry) -> Drive:
    """Each scan's estimate, and the CPU seconds that it took."""
    for item in measurements:
        if isinstance(item, ImuSample):
            odometry.add_imu(*item)
        else:
            started = time.process_time()
            estimate = odometry.add_scan(item.stamp_ns, item.points, item.time_offsets, item.intensities)
            yield odometry, estimate, time.process_time() - started


def simulated(simulation: Simulation, config: Config) -> Drive:
    return drive(simulation.measurements(), LidarOdometry(config, simulation.T_base_lidar, simulation.T_base_imu))


def survey(run: Drive, config: Config) -> Survey:
    whole_map, estimates = WholeMap(config), []
    for odometry, estimate, _ in run:
        whole_map.add(odometry)
        estimates.append(estimate)
    poses = np.array([odometry.finalized(estimate).pose for estimate in estimates])
    return Survey(whole_map.snapshot().cloud()[0], Trajectory(np.array([each.stamp_ns for each in estimates]), poses))


def localize(run: Drive, localizers: list[Localizer]) -> list[Outcome]:
    """One odometry serves all."""
    fixes, seconds, published_ns = [], [], []
    for odometry, estimate, odometry_s in run:
        published_ns += [estimate.stamp_ns] * (estimate.status != "initializing")
        fixes.append([])
        seconds.append([odometry_s])
        for localizer in localizers:
            started = time.process_time()
            fixes[-1].append(localizer.update(odometry, estimate))
            seconds[-1].append(time.process_time() - started)
    outcomes = []
    for column, own in enumerate(zip(*fixes, strict=True), start=1):
        first = next((row for row, fix in enumerate(own) if fix.is_localized), None)
        totals = np.sum(seconds[0 if first is None else first + 1 :], axis=0)
        lock_s = math.nan if first is None else (own[first].stamp_ns - published_ns[0]) * 1e-9
        outcomes.append(Outcome(list(own), lock_s, 1 + totals[column] / totals[0]))
    return outcomes


def guessing(points: Array, config: Config, T_map_base: Array, offset: tuple[float, float, float]) -> Localizer:
    localizer, (ahead, left, turn_deg) = Localizer(points, config), offset
    yaw = math.atan2(T_map_base[1, 0], T_map_base[0, 0])
    x, y, z = T_map_base[:3, 3] + lie.exp_rotation(np.array((0, 0, yaw))) @ (ahead, left, 0)
    localizer.set_pose(PoseGuess(x, y, z, math.degrees(yaw) + turn_deg))
    return localizer


def errors_m(fixes: list[Fix], truth: Array) -> Array:
    return np.linalg.norm(np.array([fix.pose for fix in fixes])[:, :3, 3] - truth[:, :3, 3], axis=1)


def _describe(outcome: Outcome, T_map_base_at) -> str:
    if not outcome.locked:
        return f"not localised: {outcome.fixes[-1].reason}"
    errors = errors_m(outcome.locked, T_map_base_at(np.array([fix.stamp_ns for fix in outcome.locked])))
    sigma = math.sqrt(np.mean([fix.covariance[:3, :3].trace() for fix in outcome.locked]))
    return (
        f"lock {outcome.lock_s:+.1f} s, {len(errors)} of {len(outcome.fixes)} scans, "
        f"RMS {100 * math.sqrt(np.mean(errors**2)):.1f} cm (sigma {100 * sigma:.1f}), cost {outcome.cost:.2f}"
    )


def _visits(config: Config, seeds: list[int]) -> Iterator[tuple[str, Survey, Array, Simulation]]:
    for name, (first, changes) in VISITS.items():
        for seed in seeds:
            mapping = Simulation(replace(first, seed=seed))
            surveyed = survey(simulated(mapping, config), config)
            second = Simulation(replace(mapping.scenario, visit=1, moved_share=0.1, **changes))
            yield f"{name} {seed}", surveyed, surveyed.T_map_world(mapping), second


def revisit(config: Config, seeds: list[int]) -> None:
    """From 2 m and 20 degrees off; then from far off, and in the next seed's world."""
    for name, surveyed, T_map_world, second in _visits(config, seeds):
        T_start = T_map_world @ second.T_world_base(second.start_ns + 10**8)
        (outcome,) = localize(simulated(second, config), [guessing(surveyed.points, config, T_start, (1.2, -1.6, 20))])
        print(f"{name}: {_describe(outcome, lambda ns, T=T_map_world, run=second: T @ run.T_world_base(ns))}")

        short = replace(second.scenario, duration_s=4)
        far_off = [guessing(surveyed.points, config, T_start, offset) for offset in FAR_OFF]
        outcomes = localize(simulated(Simulation(short), config), far_off)
        elsewhere = [guessing(surveyed.points, config, T_start, (0, 0, turn)) for turn in (0, 180)]
        outcomes += localize(simulated(Simulation(replace(short, seed=short.seed + 1)), config), elsewhere)
        print(f"  far off, or in a wrong map: {sum(bool(each.locked) for each in outcomes)} of {len(outcomes)} locked")


def kitti_halves(scans: list[Scan], config: Config) -> tuple[Outcome, Trajectory]:
    surveyed = survey(drive(scans[::2], LidarOdometry(config)), config)
    localizer = guessing(surveyed.points, config, np.eye(4), (0, 0, 0))
    odd = [scan for scan in scans[1::2] if scan.stamp_ns < surveyed.trajectory.stamps_ns[-1]]
    return localize(drive(odd, LidarOdometry(config)), [localizer])[0], surveyed.trajectory


def kitti(config: Config, _: list[int]) -> None:
    outcome, mapping = kitti_halves(recordings.load("kitti-01", 0).scans, config)
    print(f"KITTI 01, odd scans in the even ones' map: {_describe(outcome, mapping.at)}")


def wall_thickness_m(points: Array) -> float:
    """The standard deviation about the best plane."""
    return math.sqrt(np.linalg.eigvalsh(np.cov(points.T))[0])


def hall_walls(points_world: Array, simulation: Simulation, heights: tuple[float, float]) -> Iterator[Array]:
    """The points within 15 cm of each wall of a room or warehouse, short of its corners."""
    hall = simulation.world.shapes_near(0.0, 0.0, 0.0)[0]
    points = points_world @ lie.exp_rotation(np.array((0, 0, hall[YAW])))
    points = points[(heights[0] < points[:, 2]) & (points[:, 2] < heights[1])]
    for across, half, other_half in ((0, hall[HALF_X], hall[HALF_Y]), (1, hall[HALF_Y], hall[HALF_X])):
        for side in (-half, half):
            yield points[(np.abs(points[:, across] - side) < 0.15) & (np.abs(points[:, 1 - across]) < other_half - 0.3)]


def walls(config: Config, seeds: list[int]) -> None:
    # Above the crates and the furniture, and below the beams.
    for world, heights in (("warehouse", (2.5, 5.0)), ("room", (2.12, 2.24))):
        for seed in seeds:
            simulation = Simulation(Scenario(world, seed=seed, duration_s=30))
            surveyed = survey(simulated(simulation, config), config)
            points = lie.transform_points(lie.inverse(surveyed.T_map_world(simulation)), surveyed.points)
            worst = max(wall_thickness_m(wall) for wall in hall_walls(points, simulation, heights) if len(wall) > 30)
            print(f"{world} {seed}: the thickest wall is {worst / simulation.scenario.range_noise_m:.2f} x the noise")


def large(config: Config, seeds: list[int]) -> None:
    """A street and copies of it side by side, in UTM coordinates and in no order. A fresh process reads them."""
    mapping = Simulation(replace(VISITS["street"][0], seed=seeds[0]))
    surveyed = survey(simulated(mapping, config), config)
    T_map_odom = lie.exp(np.array((5e5, 5.4e6, 300, 0, 0, 0)))
    rows = np.random.default_rng(0).permutation(10_000_000)
    points = surveyed.points[rows % len(surveyed.points)] + T_map_odom[:3, 3]
    points[:, 1] += 400 * (rows // len(surveyed.points))
    second = replace(mapping.scenario, visit=1, moved_share=0.1, **VISITS["street"][1])
    with tempfile.TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("spawn")) as pool:
        write_cloud(Path(folder, "map.pcd"), points, np.zeros(len(points)))
        T_map_world = T_map_odom @ surveyed.T_map_world(mapping)
        print(pool.submit(_use_large, Path(folder, "map.pcd"), config, second, T_map_world).result())


def _use_large(path: Path, config: Config, scenario: Scenario, T_map_world: Array) -> str:
    second, started = Simulation(scenario), (time.perf_counter(), time.process_time())
    T_start = T_map_world @ second.T_world_base(second.start_ns + 10**8)
    localizer = guessing(read_cloud(path).points, config, T_start, (1.2, -1.6, 20))
    loading = f"{time.perf_counter() - started[0]:.1f} s ({time.process_time() - started[1]:.1f} s of CPU)"
    (outcome,) = localize(simulated(second, config), [localizer])
    # Not getrusage, whose peak starts at the parent's.
    gigabytes = int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) * 1024e-9
    result = _describe(outcome, lambda stamps_ns: T_map_world @ second.T_world_base(stamps_ns))
    return f"10 million points: loaded in {loading}, at most {gigabytes:.2f} GB; {result}"


def main() -> None:
    parts = {part.__name__: part for part in (revisit, kitti, walls, large)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--seeds", nargs="+", type=int, default=[11, 12, 13])
    parser.add_argument("--method", default=Config().registration.method)
    args = parser.parse_args()
    logging.disable(logging.WARNING)
    config = Config().update({"threads": 1, "registration.method": args.method})
    warm_up(config)
    for name in args.only:
        parts[name](config, args.seeds)


if __name__ == "__main__":
    main()
