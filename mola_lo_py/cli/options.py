"""Options that several commands share."""

import argparse
from pathlib import Path

from mola_lo_py.config import Config
from mola_lo_py.files.settings import load_config


def add_settings(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--config", type=Path, metavar="FILE", help="a YAML file or the node's parameter file")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE", help="one setting; may be repeated")


def settings_from(args: argparse.Namespace) -> Config:
    return load_config(args.config, args.set)
