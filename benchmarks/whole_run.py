"""`mola-lo run` as a whole process on a simulated bag: its speed, and where the time goes."""

import argparse
import json
import resource
import subprocess
import sys
import tempfile
import time
from collections import deque
from contextlib import ExitStack
from pathlib import Path

from mola_lo_py import Config
from mola_lo_py.cli.simulate import record
from mola_lo_py.files.bag_files import bag_files
from mola_lo_py.files.bag_source import BagSource
from mola_lo_py.files.bags import Bag
from mola_lo_py.files.results import SUMMARY, TRAJECTORY
from mola_lo_py.sensors.memory import keep_freed_memory
from mola_lo_py.sensors.pipeline import Pipeline
from mola_lo_py.simulation import Scenario, Simulation


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=120.0, help="the length of the 64x1024 drive")
    parser.add_argument("--storage", choices=["mcap", "sqlite3"], default="mcap")
    parser.add_argument("--bag", type=Path, help="time this bag instead")
    parser.add_argument("--repeats", type=int, default=3, help="the median run is shown")
    args = parser.parse_args()
    keep_freed_memory()
    with tempfile.TemporaryDirectory() as scratch:
        bag = args.bag or Path(scratch, "bag")
        if args.bag is None:
            scenario = Scenario(lidar="spin64", columns=1024, duration_s=args.seconds)
            record(Simulation(scenario), bag, args.storage)
        _timed_run(bag, Path(scratch, "first"))  # Compiles the kernels if need be, and fills the page cache.
        runs = [_timed_run(bag, Path(scratch, str(index))) for index in range(args.repeats)]
        _show(bag, sorted(runs, key=lambda run: run["process_s"])[len(runs) // 2])


def _timed_run(bag: Path, out: Path) -> dict:
    poses, cpu_before_s, started = out / TRAJECTORY, _children_cpu_s(), time.perf_counter()
    command = [sys.executable, "-m", "mola_lo_py.cli", "run", bag, "--out", out]
    with tempfile.TemporaryFile() as said, subprocess.Popen(command, stdout=said, stderr=said) as process:
        while process.poll() is None and not (poses.exists() and poses.stat().st_size):
            time.sleep(0.005)
        first_pose_s = time.perf_counter() - started
        if process.wait():
            said.seek(0)
            sys.exit(said.read().decode())
    times = {"process_s": time.perf_counter() - started, "cpu_s": _children_cpu_s() - cpu_before_s}
    return {**times, "first_pose_s": first_pose_s, **json.loads((out / SUMMARY).read_text())}


def _children_cpu_s() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _reading_s(bag: Path) -> float:
    buffer, started = bytearray(1 << 20), time.perf_counter()
    for path in bag_files(bag):
        with path.open("rb", buffering=0) as file:
            while file.readinto(buffer):
                pass
    return time.perf_counter() - started


def _decoding_s(bag: Path) -> float:
    with ExitStack() as stack:
        measurements = BagSource(Bag(bag, stack), Config()).measurements(Pipeline(Config()))
        started = time.perf_counter()
        deque(measurements, maxlen=0)
        return time.perf_counter() - started


def _show(bag: Path, run: dict) -> None:
    scans, timing = run["counts"]["scans"], run["timing"]
    odometry_s = timing["odometry_ms_per_scan"] * scans / 1e3
    gigabytes = sum(path.stat().st_size for path in bag_files(bag)) / 1e9
    print(f"{scans} scans, {timing['recording_s']:.1f} s, {gigabytes:.2f} GB")
    print(
        f"{timing['recording_s'] / run['process_s']:.1f} times real time; first pose at {run['first_pose_s']:.2f} s\n"
    )
    rows = {
        "The whole process": run["process_s"],
        "  imports, the report, and exit": run["process_s"] - timing["wall_s"],
        "  the odometry, with loading its kernels": odometry_s,
        "  opening, queueing, writing, waiting for the reader": timing["wall_s"] - odometry_s,
        "Its CPU time, all threads": run["cpu_s"],
        "Reading and decoding alone (a thread of its own in a run)": _decoding_s(bag),
        "Merely reading the file once, from the page cache": _reading_s(bag),
    }
    print(f"{'':58}{'s':>7}{'ms a scan':>11}")
    for name, seconds in rows.items():
        print(f"{name:58}{seconds:7.2f}{1e3 * seconds / scans:11.2f}")


if __name__ == "__main__":
    main()
