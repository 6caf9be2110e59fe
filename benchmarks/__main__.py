"""Run this odometry and its peers on the same scans in memory, and compare accuracy and time per scan."""

import argparse
import os
import sys
from collections.abc import Iterator
from importlib.metadata import PackageNotFoundError, version
from typing import get_args

from benchmarks import recordings
from benchmarks.measure import Result, measure
from benchmarks.peer_settings import ALTERNATIVES, BEST, settings_for
from benchmarks.systems import OURS, SYSTEMS, Settings
from mola_lo_py import Config, InputError
from mola_lo_py.config import Method

_ROW = "{:<12} {:>8} {:>8} {:>8} {:>8} {:>7} {:>7} {:>7} {:>7}  {}"
_HEADINGS = ("system", "ATE m", "drift %", "mean ms", "p99 ms", "ATE x", "drift x", "mean x", "p99 x", "setting")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("--recordings", nargs="+", choices=recordings.NAMES, help="default: all that are at hand")
    parser.add_argument("--systems", nargs="+", choices=list(SYSTEMS), default=list(SYSTEMS))
    parser.add_argument("--methods", nargs="+", choices=get_args(Method), default=[Config().registration.method])
    parser.add_argument("--seeds", nargs="+", type=int, default=[0], help="of the simulated recordings")
    parser.add_argument("--duration", type=float, metavar="SECONDS", help="of the simulated recordings")
    parser.add_argument("--threads", type=int, choices=range(1, 65), default=2, metavar="N")
    parser.add_argument("--rounds", type=int, choices=range(1, 21), default=1, metavar="N", help="the fastest counts")
    parser.add_argument("--alternatives", action="store_true", help="run every documented setting of the peers")
    args = parser.parse_args()
    _reserve_stdout()
    try:
        _compare(args)
    except PackageNotFoundError as error:
        parser.exit(1, f"{error}. Install the peers with: pip install '.[benchmark]'\n")
    except InputError as error:
        parser.exit(1, f"{error}\n")
    return 0


def _compare(args: argparse.Namespace) -> None:
    peers = [f"{peer} {version(peer)}" for peer in args.systems if peer != OURS]
    print(", ".join([f"{args.threads} threads", *peers]))
    print("Columns marked x are ratios to our first row: above 1, that row is less accurate or slower.")
    names = args.recordings or (recordings.NAMES if recordings.data_folder() else recordings.SIMULATED)
    if not args.recordings and not recordings.data_folder():
        print("Skipping the KITTI drives: MOLA_LO_DATA is unset.")
    for name in names:
        for seed in args.seeds if name in recordings.SIMULATED else [0]:
            if entrants := list(_entrants(name, args)):
                _table(name, seed, entrants, args)


def _entrants(name: str, args: argparse.Namespace) -> Iterator[tuple[str, str, Settings]]:
    """System, label and settings. Recordings with an IMU are for the peer that uses one, the others for the rest."""
    if OURS in args.systems:
        yield from ((OURS, method, {"registration.method": method}) for method in args.methods)
    for peer, best in BEST[name].items():
        if peer in args.systems:
            for label in ALTERNATIVES[peer] if args.alternatives else [best]:
                yield peer, label, settings_for(peer, name, label)


def _table(name: str, seed: int, entrants: list[tuple[str, str, Settings]], args: argparse.Namespace) -> None:
    recording = recordings.load(name, seed, args.duration)
    title = f"{name}, seed {seed}" if name in recordings.SIMULATED else name
    print(f"\n{title}: {len(recording.scans)} scans\n{_ROW.format(*_HEADINGS)}")
    # In turns, so that a spell in which the machine is slow does not fall on one system alone.
    rounds = [
        [measure(SYSTEMS[system], recording, settings, args.threads) for system, _, settings in entrants]
        for _ in range(args.rounds)
    ]
    reference = None
    for (system, label, _), results in zip(entrants, zip(*rounds, strict=True), strict=True):
        result = min(results, key=lambda each: each.mean_ms)
        if reference is None and system == OURS:
            reference = result
        print(_ROW.format(system, *_figures(result), *_ratios(result, reference), label), flush=True)


def _figures(result: Result) -> list[str]:
    return [f"{result.ate_m:.4f}", f"{result.drift_percent:.4f}", f"{result.mean_ms:.2f}", f"{result.p99_ms:.2f}"]


def _ratios(result: Result, reference: Result | None) -> list[str]:
    if reference is None or reference is result:
        return [""] * 4
    return [f"{value / vars(reference)[key]:.2f}" for key, value in vars(result).items()]


def _reserve_stdout() -> None:
    """Keep it for the tables. What RKO-LIO's C++ prints there, also on exit, goes to stderr instead."""
    sys.stdout = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)


if __name__ == "__main__":
    sys.exit(main())
