"""Lidar odometry for bags, folders of scans and KITTI drives."""

import argparse
import errno
import gc
import importlib
import logging
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from mola_lo_py.errors import InputError
from mola_lo_py.sensors.memory import keep_freed_memory

COMMANDS = ("run", "eval", "demo", "simulate", "train", "config", "warmup")


def main(argv: Sequence[str] | None = None) -> int:
    arguments = list(sys.argv[1:] if argv is None else argv) or ["--help"]
    try:
        args = _parser(arguments).parse_args(arguments)
        logging.basicConfig(format="%(message)s")
        logging.getLogger("mola_lo_py").setLevel(logging.INFO)
        keep_freed_memory()
        return int(args.main(args))
    except BrokenPipeError:  # As in `mola-lo config | head`. Python flushes stdout once more on exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except InputError as error:
        return _fail(str(error))
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else str(error)
        return _fail(f"the disk is full ({cause})" if error.errno == errno.ENOSPC else cause)
    except MemoryError:
        return _fail("out of memory")
    except KeyboardInterrupt:
        return 130
    finally:
        if argv is None:  # The process ends here, and need not first search Numba's objects for garbage.
            gc.freeze()


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}; see {self.prog} --help")


def _parser(arguments: list[str]) -> argparse.ArgumentParser:
    parser = _Parser(prog="mola-lo", description=__doc__)
    subparsers = parser.add_subparsers(required=True, metavar="COMMAND")
    # A command does not pay for the imports of the others.
    for name in arguments[:1] if arguments and arguments[0] in COMMANDS else COMMANDS:
        command = importlib.import_module(f"mola_lo_py.cli.{name}")
        subparser = subparsers.add_parser(name, help=command.__doc__, description=command.__doc__)
        command.add_arguments(subparser)
        subparser.set_defaults(main=command.main)
    return parser


def _fail(cause: str) -> int:
    print("mola-lo: error:", " ".join(cause.splitlines()), file=sys.stderr)
    return 1
