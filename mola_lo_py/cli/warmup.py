"""Compile all kernels now, so that no later run has to."""

import argparse

import numpy as np

from mola_lo_py.files.kitti import raise_elevations
from mola_lo_py.jit import cache_folder
from mola_lo_py.warmup import warm_up


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """There are none."""


def main(args: argparse.Namespace) -> int:
    warm_up()
    raise_elevations(np.zeros((1, 4), np.float32), 0.0)
    print(f"The kernels are ready, in {cache_folder()}")
    return 0
