"""`run`'s side of maps: --save-map, --map and --initial-pose."""

import argparse
import logging
import re
from collections import Counter, deque
from dataclasses import replace
from pathlib import Path
from typing import Any

from mola_lo_py.config import Config
from mola_lo_py.errors import InputError
from mola_lo_py.estimate import Estimate
from mola_lo_py.files.clouds import check_destination, read_cloud, write_cloud
from mola_lo_py.mapping import Fix, Localizer, PoseGuess, Snapshot, WholeMap
from mola_lo_py.odometry import LidarOdometry

log = logging.getLogger(__name__)

_LONGEST_HOLD_NS = 5 * 10**9
_MOST_PERIODS = 1000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--save-map", metavar="FILE", help="save the whole run's cloud as .pcd or .ply")
    parser.add_argument("--map", metavar="FILE", help="a PCD or PLY cloud to localise in; poses are then in its frame")
    parser.add_argument("--initial-pose", metavar="X,Y,Z,YAW_DEG", help="roughly where in that map the run starts")
    # Before Python 3.14, argparse takes "-3,2,0,90" for an option.
    parser._negative_number_matcher = re.compile(r"-\.?\d")


def apply_arguments(args: argparse.Namespace, config: Config) -> None:
    given = {"mapping.file": args.save_map, "map": args.map, "localization.initial_pose": args.initial_pose}
    if "" in given.values():
        raise InputError("--save-map, --map and --initial-pose cannot be empty")
    config.update({key: value for key, value in given.items() if value is not None})
    if args.initial_pose and not config.map:
        raise InputError("--initial-pose is a pose in a map, so it needs --map")


def closing_lines(summary: dict[str, Any]) -> list[str]:
    lines = [f"{saved['points']:,} points in {saved['file']}" for saved in summary["saved_maps"]]
    if found := summary["localization"]:
        scans, after_s = found["scans"], found["first_localized_s"]
        share = f"for {scans.get('localized', 0)} of {sum(scans.values())} scans"
        lines.append("Not localised in the map" if after_s is None else f"Localised after {after_s:.1f} s, {share}")
    return lines


class MapSaver:
    def __init__(self, config: Config) -> None:
        self._path = Path(config.mapping.file).expanduser()
        check_destination(self._path)
        if config.map and self._path.exists() and self._path.resolve() == Path(config.map).expanduser().resolve():
            raise InputError(f"saving this run's map as {self._path} would replace the one it is localised in")
        self.map = WholeMap(config, on_restart=self._save_earlier)
        self.files: list[dict[str, Any]] = []

    def save(self) -> None:
        if len(self.map):
            self._write(self._path, self.map.snapshot())
        else:
            log.warning("No scan was registered, so no map is saved in %s.", self._path)

    def _save_earlier(self, snapshot: Snapshot) -> None:
        path = self._path.with_suffix(f".{len(self.files) + 1}{self._path.suffix}")
        self._write(path, snapshot)
        log.warning("The map so far is saved in %s.", path)

    def _write(self, path: Path, snapshot: Snapshot) -> None:
        points, intensities = snapshot.cloud()
        write_cloud(path, points, intensities)
        self.files.append({"file": str(path), "points": len(points)})


class Localization:
    """Carries estimates into the map's frame. Those before a lock wait a little for it, so that no start is bent."""

    def __init__(self, config: Config) -> None:
        if not config.localization.initial_pose:
            raise InputError("--map needs --initial-pose X,Y,Z,YAW_DEG; where the map's own run began, that is 0,0,0,0")
        PoseGuess.parse(config.localization.initial_pose)  # Before the map is read, which may take a while.
        self._map, self._planar = config.map, config.planar
        self._localizer = Localizer(read_cloud(Path(config.map).expanduser()).points, config)
        self._fixes: deque[Fix] = deque()
        self._held: deque[tuple[Estimate, Fix]] = deque()
        self._periods: list[dict[str, Any]] = []
        self._counts: Counter[str] = Counter()
        self._first_lock_s: float | None = None
        self._elapsed_s = 0.0
        """On the report's clock, which stops where time goes back."""
        self._last: Fix | None = None

    def observe(self, odometry: LidarOdometry, estimate: Estimate) -> Fix:
        fix = self._localizer.update(odometry, estimate)
        self._fixes.append(fix)
        self._elapsed_s += max(fix.stamp_ns - (self._last or fix).stamp_ns, 0) * 1e-9
        if fix.is_localized and self._first_lock_s is None:
            self._first_lock_s = self._elapsed_s
        if not self._last or self._last.state != fix.state:
            self._periods.append({"state": fix.state, "from_ns": fix.stamp_ns, "from_s": self._elapsed_s})
        self._periods[-1].update(until_s=self._elapsed_s, reason=fix.reason)
        self._counts[fix.state] += 1
        self._last = fix
        return fix

    def placed(self, estimates: list[Estimate]) -> list[Estimate]:
        """Takes every observed estimate, in order, and returns those that are ready."""
        ready: list[Estimate] = []
        for estimate in estimates:
            while (fix := self._fixes.popleft()).stamp_ns != estimate.stamp_ns:
                pass  # An error cost that scan its estimate.
            while self._held and not 0 <= fix.stamp_ns - self._held[0][1].stamp_ns < _LONGEST_HOLD_NS:
                ready.append(self._release())
            if fix.state == "searching":
                self._held.append((estimate, fix))
                continue
            while self._held:
                earlier, search = self._held.popleft()
                in_map = search.revised_by(fix, self._planar).applied_to(earlier)
                ready.append(replace(in_map, status="initializing") if in_map.status == "ok" else in_map)
            ready.append(fix.applied_to(estimate))
        return ready

    def finish(self) -> list[Estimate]:
        if self._last and self._first_lock_s is None:
            log.warning("Never localised: %s. The poses are only the initial pose and odometry.", self._last.reason)
        return [self._release() for _ in range(len(self._held))]

    def summary(self) -> dict[str, Any]:
        return {
            "map": self._map,
            "localized": bool(self._last and self._last.is_localized),
            "first_localized_s": self._first_lock_s,
            "scans": dict(self._counts),
            "periods": self._periods[:_MOST_PERIODS],
        }

    def _release(self) -> Estimate:
        estimate, fix = self._held.popleft()
        return fix.applied_to(estimate)
