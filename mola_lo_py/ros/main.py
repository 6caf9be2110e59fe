"""The node as a command."""

import ctypes
import platform
import sys

from mola_lo_py.errors import InputError
from mola_lo_py.ros.process import run_process, stop_requests

_USAGE = "usage: python -m mola_lo_py.ros [--ros-args [-p NAME:=VALUE] [--params-file FILE] [-r points:=TOPIC]]"
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # From malloc.h.


def main() -> int:
    if {"-h", "--help"} & set(sys.argv):
        print(_USAGE)
        return 0
    return run_process("lidar_odometry", _spin)


def _spin(arguments: list[str]) -> None:
    if arguments:
        raise InputError(f"unexpected argument {arguments[0]!r}; parameters and remappings go after --ros-args")
    from mola_lo_py.ros.node import LidarOdometryNode

    keep_freed_memory()
    node = LidarOdometryNode()
    node.spin(stop_requests())
    node.destroy_node()


def keep_freed_memory() -> None:
    """glibc would hand each cloud's memory back to the kernel, and pay in page faults for the next."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)  # The most that it allows.
        libc.mallopt(_M_TRIM_THRESHOLD, 128 * 2**20)
