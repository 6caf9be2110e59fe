"""Print every setting, with comments, as a ROS 2 parameter file."""

import argparse

from mola_lo_py.cli.options import add_settings, settings_from
from mola_lo_py.files.settings import parameter_file, reference_page


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_settings(parser)
    parser.add_argument("--markdown", action="store_true", help="print a reference page instead")


def main(args: argparse.Namespace) -> int:
    print((reference_page if args.markdown else parameter_file)(settings_from(args)), end="")
    return 0
