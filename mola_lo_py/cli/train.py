"""Train a covariance model on simulated runs, on recordings with truth, or on both."""

import argparse
import importlib.util
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path

from tqdm import tqdm

from mola_lo_py.cli.options import add_settings, settings_from
from mola_lo_py.errors import InputError
from mola_lo_py.threads import USABLE_CORES
from mola_lo_py.training import collecting
from mola_lo_py.training.examples import Examples
from mola_lo_py.uncertainty.model_file import write_model
from mola_lo_py.warmup import warm_up

_LIMITS = {"worlds": (0, 20_000), "steps": (100, 10**7), "seed": (0, 2**32), "jobs": (1, 1024)}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="the model file, which must be new")
    parser.add_argument(
        "--recording",
        type=Path,
        nargs=2,
        action="append",
        default=[],
        metavar=("INPUT", "TRUTH"),
        help="anything that `run` reads, and a TUM file of the frame that `run` reports; may be repeated",
    )
    parser.add_argument("--worlds", type=int, default=1000, metavar="N", help="simulated worlds; default %(default)s")
    parser.add_argument("--steps", type=int, default=40_000, metavar="N", help="of the optimiser; default %(default)s")
    parser.add_argument("--seed", type=int, default=0, metavar="N")
    parser.add_argument("--jobs", type=int, default=USABLE_CORES, metavar="N", help="processes that simulate")
    add_settings(parser)


def main(args: argparse.Namespace) -> int:
    _check(args)
    from mola_lo_py.training.fitting import fit

    config = settings_from(args)
    own = [collecting.recorded(source, truth, config) for source, truth in args.recording]
    worlds = own + _simulated(args.seed, args.worlds, args.jobs)
    count = sum(len(world.error) for world in worlds)
    note = (
        f"mola-lo train --seed {args.seed} --worlds {args.worlds} --steps {args.steps}: {count} examples "
        f"from {args.worlds} simulated worlds and {len(own)} recordings."
    )
    model, gain = fit(worlds, args.steps, args.seed, note)
    write_model(args.out, model)
    print(f"{note}\nWrote {args.out}. Use it with --set uncertainty.model={args.out}")
    if gain is not None:
        print(f"On the worlds held out it beats the analytic covariance by {gain:.2f} nats an example.")
    return 0


def _check(args: argparse.Namespace) -> None:
    """Everything that could go wrong at the end of a long run."""
    for name, (least, most) in _LIMITS.items():
        if not least <= getattr(args, name) <= most:
            raise InputError(f"--{name} must be from {least} to {most}")
    if not (args.worlds or args.recording):
        raise InputError("there is nothing to train on: give --worlds or --recording")
    if args.out.exists():
        raise InputError(f"{args.out} exists already")
    if not os.access(args.out.parent, os.W_OK):
        raise InputError(f"{args.out.parent} is not a folder that can be written to")
    if importlib.util.find_spec("torch") is None:
        raise InputError("training needs PyTorch: in the checkout, run pip install '.[train]'")


def _simulated(seed: int, count: int, jobs: int) -> list[Examples]:
    if count == 0:
        return []
    warm_up()  # Once, rather than in every process.
    with ProcessPoolExecutor(min(jobs, count), multiprocessing.get_context("spawn")) as pool:
        worlds = pool.map(partial(collecting.simulated, seed), range(count))
        return list(tqdm(worlds, "Simulating", count, unit="world", disable=None))
