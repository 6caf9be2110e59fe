"""Compile the kernels of every method, and of maps, so that no later run has to."""

import argparse
from typing import get_args

import numpy as np

from mola_lo_py import mapping
from mola_lo_py.config import Config, Method
from mola_lo_py.files.kitti import raise_elevations
from mola_lo_py.jit import cache_folder
from mola_lo_py.warmup import warm_up


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """There are none."""


def main(args: argparse.Namespace) -> int:
    warm_up()
    for method in get_args(Method):
        mapping.warm_up(Config().update({"registration.method": method}))
    raise_elevations(np.zeros((1, 4), np.float32), 0.0)
    print(f"The kernels are ready, in {cache_folder()}")
    return 0
