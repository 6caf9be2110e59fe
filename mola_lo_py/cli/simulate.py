"""Write a simulated run as a ROS 2 bag, with its exact truth."""

import argparse
import dataclasses
import json
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation
from tqdm import tqdm

from mola_lo_py.errors import InputError
from mola_lo_py.files.trajectories import tum_line
from mola_lo_py.simulation import Scenario, Simulation
from mola_lo_py.simulation.bag import write_bag

TRUTH, SCENARIO = "truth.tum", "scenario.json"
SIGNATURE = "Simulated by mola-lo"
_TRUTH_PERIOD_NS = 5_000_000
_TRUTH_BLOCK = 10_000


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="DIR", help="the bag's folder, new or empty")
    parser.add_argument("--storage", choices=["mcap", "sqlite3"], default="mcap", help="default: mcap")
    group = parser.add_argument_group("scenario", "In SI units unless a name says otherwise.")
    for each in dataclasses.fields(Scenario):
        default = "" if each.default is None else f" Default: {each.default}."
        group.add_argument(
            "--" + each.name.replace("_", "-"),
            default=each.default,
            help=each.metadata["description"] + default,
            **_parsing(each),
        )


def _parsing(each: dataclasses.Field[Any]) -> dict[str, Any]:
    if "choices" in each.metadata:
        return {"choices": each.metadata["choices"]}
    if each.type is bool:
        return {"action": "store_true"}
    return {"type": int if each.type is int else float, "nargs": 3 if each.metadata["shape"] else None, "metavar": "N"}


def main(args: argparse.Namespace) -> int:
    simulation = Simulation(Scenario(**{each.name: getattr(args, each.name) for each in dataclasses.fields(Scenario)}))
    record(simulation, args.out, args.storage)
    print(f"{simulation.num_scans} scans over {simulation.length_m:.1f} m, in {args.out}; truth in {args.out / TRUTH}")
    return 0


def record(simulation: Simulation, folder: Path, storage: str = "mcap") -> None:
    """Make `folder` a bag that also holds the truth and the scenario. An interrupted call leaves it empty."""
    folder.mkdir(parents=True, exist_ok=True)
    if any(folder.iterdir()):
        raise InputError(f"{folder} is not empty, and nothing is overwritten; remove it, or choose another --out")
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        bag = Path(scratch, "simulated")
        scans = tqdm(write_bag(simulation, bag, storage), total=simulation.num_scans, unit="scan", disable=None)
        _write_truth(simulation, [scan.end_ns for scan in scans], bag / TRUTH)
        (bag / SCENARIO).write_text(json.dumps(dataclasses.asdict(simulation.scenario), indent=2) + "\n")
        for file in list(bag.iterdir()):
            file.rename(folder / file.name)


def _write_truth(simulation: Simulation, sweep_ends_ns: list[int], path: Path) -> None:
    """With the very stamps that the odometry reports, so that comparing them needs no interpolation."""
    regular_ns = simulation.start_ns + np.arange(0, simulation.end_ns - simulation.start_ns + 1, _TRUTH_PERIOD_NS)
    stamps_ns = np.union1d(regular_ns, sweep_ends_ns)
    with path.open("w", encoding="utf-8") as file:
        file.write(f"# {SIGNATURE}: the pose of base_link, with z up\n")
        for block in np.array_split(stamps_ns, len(stamps_ns) // _TRUTH_BLOCK + 1):
            poses = simulation.T_world_base(block)
            rows = np.hstack([poses[:, :3, 3], Rotation.from_matrix(poses[:, :3, :3]).as_quat()])
            file.writelines(map(tum_line, block.tolist(), rows.tolist()))
