"""Time `register` and small_gicp's `align`, from raw clouds to result, on the same pairs at the same downsampling."""

import argparse
import sys
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from importlib.metadata import PackageNotFoundError, version

import numpy as np

from benchmarks import recordings
from mola_lo_py import Config, register
from mola_lo_py.config import Method
from mola_lo_py.files.clouds import read_cloud
from mola_lo_py.geometry import Array, lie
from mola_lo_py.simulation import Scenario, Simulation

_METHODS: list[Method] = ["gicp", "vgicp"]
_SCENARIOS = {
    "street-64": Scenario("street", "car", "spin64", duration_s=8),
    "street-128": Scenario("street", "car", "spin128", duration_s=8),
    "warehouse-16": Scenario("warehouse", "robot", "spin16", duration_s=8),
    "warehouse-32": Scenario("warehouse", "robot", "spin32", duration_s=8),
    "warehouse-livox": Scenario("warehouse", "handheld", "mid360", duration_s=8),
}
_REAL = ["scan-pair", "kitti-01", "kitti-0009"]
_GUESS_SIGMAS = np.repeat((0.15, np.radians(0.5)), 3)
_ROW = "{:<16} {:<6} {:>5} {:>9} {:>9} {:>7} {:>9} {:>9} {:>9} {:>9}"
_HEADINGS = ("pairs", "method", "count", "our ms", "their ms", "speed x", "our mm", "their mm", "our deg", "their deg")


@dataclass(frozen=True)
class Pair:
    source: Array
    target: Array
    T_true: Array
    T_guess: Array


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.pair", description=__doc__)
    parser.add_argument("--pairs", nargs="+", choices=[*_REAL, *_SCENARIOS], help="default: all that are at hand")
    parser.add_argument("--count", type=int, choices=range(1, 41), default=8, metavar="N", help="pairs per recording")
    parser.add_argument("--repeats", type=int, choices=range(1, 101), default=5, metavar="N")
    parser.add_argument("--seed", type=int, default=0, help="of the simulated pairs and of the guesses")
    parser.add_argument("--downsampling", type=float, default=0.25, metavar="METRES")
    parser.add_argument("--threads", type=int, choices=range(1, 65), default=2, metavar="N")
    args = parser.parse_args()
    names = args.pairs or [*(_REAL if recordings.data_folder() else []), *_SCENARIOS]
    if set(names) & set(_REAL) and not recordings.data_folder():
        parser.exit(1, "The real pairs need MOLA_LO_DATA to name the folder that holds them.\n")
    try:
        print(f"{args.threads} threads, {args.downsampling:g} m voxels, small_gicp {version('small_gicp')}")
    except PackageNotFoundError as error:
        parser.exit(1, f"{error}. Install the peers with: pip install '.[benchmark]'\n")
    print("Means over the pairs: of the fastest repeat, and of the error against the truth.")
    print(_ROW.format(*_HEADINGS))
    for name in names:
        pairs = list(_pairs(name, args.count, args.seed))
        for method in _METHODS:
            ours, theirs = np.mean([_compare(pair, method, args) for pair in pairs], axis=0)
            figures = (ours[0], theirs[0], theirs[0] / ours[0], ours[1], theirs[1])
            cells = [f"{each:.2f}" for each in figures] + [f"{each[2]:.4f}" for each in (ours, theirs)]
            print(_ROW.format(name, method, len(pairs), *cells), flush=True)
    return 0


def _compare(pair: Pair, method: Method, args: argparse.Namespace) -> Array:
    """Milliseconds, millimetres and degrees: a row for us and one for the peer. They take turns, so share any load."""
    import small_gicp

    config = Config(threads=args.threads).update({"registration.pair.downsampling": args.downsampling})
    options = {"downsampling_resolution": args.downsampling, "num_threads": args.threads}
    # Both get float64, which spares the peer a conversion.
    source, target = (np.ascontiguousarray(points, dtype=float) for points in (pair.source, pair.target))
    systems = (
        lambda: register(source, target, method, pair.T_guess, config).T_target_source,
        lambda: small_gicp.align(target, source, pair.T_guess, method.upper(), **options).T_target_source,
    )
    return np.min([[_measure(system, pair.T_true) for system in systems] for _ in range(args.repeats + 1)][1:], axis=0)


def _measure(system: Callable[[], Array], T_true: Array) -> tuple[float, float, float]:
    time.sleep(0.02)  # OpenMP's idle threads spin for a while, and would hold a core.
    started = time.perf_counter()
    T = system()
    seconds = time.perf_counter() - started
    error = np.linalg.inv(T_true) @ T
    return 1e3 * seconds, 1e3 * np.linalg.norm(error[:3, 3]), np.degrees(np.linalg.norm(lie.log_rotation(error)))


def _pairs(name: str, count: int, seed: int) -> Iterator[Pair]:
    """The scan pair starts from the identity; the others from the truth, disturbed at random."""
    if name == "scan-pair":
        folder = recordings.data_folder() / name
        source, target = (read_cloud(folder / f"{role}.ply").points for role in ("source", "target"))
        yield Pair(source, target, np.loadtxt(folder / "T_target_source.txt"), np.eye(4))
        return
    rng = np.random.default_rng(seed)
    scans = (
        _kitti_scans(name, count) if name in _REAL else _simulated_scans(replace(_SCENARIOS[name], seed=seed), count)
    )
    for (target, T_world_target), (source, T_world_source) in scans:
        T_true = np.linalg.inv(T_world_target) @ T_world_source
        yield Pair(source, target, T_true, T_true @ lie.exp(rng.normal(0, _GUESS_SIGMAS)))


def _kitti_scans(name: str, count: int) -> Iterator[list[tuple[Array, Array]]]:
    recording = recordings.load(name, 0)
    for first in np.linspace(0, len(recording.scans) - 2, count).astype(int):
        scans = recording.scans[first : first + 2]
        yield [(scan.points, recording.T_world_lidar(np.array([scan.end_ns]))[0]) for scan in scans]


def _simulated_scans(scenario: Scenario, count: int) -> Iterator[list[tuple[Array, Array]]]:
    """Scans 0.2 s apart, deskewed with the true motion, since neither library is given point times."""
    simulation = Simulation(scenario)

    def deskewed(index: int) -> tuple[Array, Array]:
        scan = simulation.scan(index)
        stamps_ns = scan.stamp_ns + np.rint(scan.time_offsets * 1e9).astype(np.int64)
        poses = simulation.T_world_base(np.append(stamps_ns, scan.end_ns)) @ simulation.T_base_lidar
        steps = np.linalg.inv(poses[-1]) @ poses[:-1]
        return np.einsum("nij,nj->ni", steps[:, :3, :3], scan.points) + steps[:, :3, 3], poses[-1]

    for first in np.linspace(0, 10 * scenario.duration_s - 4, count).astype(int).tolist():
        yield [deskewed(first), deskewed(first + 2)]


if __name__ == "__main__":
    sys.exit(main())
