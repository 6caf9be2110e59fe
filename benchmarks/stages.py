"""Where a scan's time goes, on one thread, beside the time that it takes merely to read its points once."""

import argparse
import time
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any
from unittest.mock import patch

from benchmarks import recordings
from benchmarks.systems import Clock, ours
from mola_lo_py.estimation.local_map import LocalMap
from mola_lo_py.estimation.rating import Rater
from mola_lo_py.estimation.sweep import Sampler
from mola_lo_py.registration.pairs import Matcher
from mola_lo_py.registration.solver import Solver

_STAGES = {
    "thin": (Sampler, "sweep"),
    "pair": (Matcher, "pair"),
    "solve": (Solver, "solve"),
    "rate": (Rater, "rate"),
    "map": (LocalMap, "insert"),
}
_COLUMNS = (*_STAGES, "rest", "all", "read once")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.stages", description=__doc__)
    parser.add_argument("--recordings", nargs="+", choices=recordings.NAMES, default=["street-imu"])
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    print(f"{'ms a scan':16}{'points':>8}", *(f"{name:>10}" for name in _COLUMNS), sep="")
    for name in args.recordings:
        recording = recordings.load(name, args.seed)
        scans, seconds = recording.scans, min((_timed(recording) for _ in range(3)), key=lambda each: each["all"])
        points = sum(len(scan.points) for scan in scans) // len(scans)
        print(f"{name:16}{points:8}", *(f"{1e3 * seconds[each] / len(scans):10.2f}" for each in _COLUMNS), sep="")


def _timed(recording: recordings.Recording) -> Counter:
    seconds, clock = Counter(), Clock()
    with ExitStack() as stack:
        for name, (owner, method) in _STAGES.items():
            stack.enter_context(patch.object(owner, method, _counted(getattr(owner, method), name, seconds)))
        list(ours(recording, {}, 1, clock))
    seconds["solve"] -= seconds["pair"]
    seconds["rest"], seconds["all"] = sum(clock.seconds) - seconds.total(), sum(clock.seconds)
    for scan in recording.scans:
        _counted(scan.points.copy, "read once", seconds)()
    return seconds


def _counted(function: Callable[..., Any], name: str, seconds: Counter) -> Callable[..., Any]:
    def timed(*arguments: Any) -> Any:
        started = time.perf_counter()
        result = function(*arguments)
        seconds[name] += time.perf_counter() - started
        return result

    return timed


if __name__ == "__main__":
    main()
