"""The node as a command."""

import sys

from mola_lo_py.errors import InputError
from mola_lo_py.ros.process import run_process, stop_requests
from mola_lo_py.sensors.memory import keep_freed_memory

_USAGE = "usage: python -m mola_lo_py.ros [--ros-args [-p NAME:=VALUE] [--params-file FILE] [-r points:=TOPIC]]"


def main() -> int:
    if {"-h", "--help"} & set(sys.argv):
        print(_USAGE)
        return 0
    return run_process("lidar_odometry", _spin)


def _spin(arguments: list[str]) -> None:
    if arguments:
        raise InputError(f"unexpected argument {arguments[0]!r}; parameters and remappings go after --ros-args")
    stop = stop_requests()
    from mola_lo_py.ros.compiling import interruptible
    from mola_lo_py.ros.node import LidarOdometryNode

    keep_freed_memory()
    with interruptible(stop):
        node = LidarOdometryNode()
    node.spin(stop)
    node.destroy_node()
