"""Runs the node as a process: exit status 0 on a signal, and one line for a mistake."""

import importlib.util
import os
import signal
import sys
import threading

from mola_lo_py.errors import InputError

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)
_USAGE = "usage: python -m mola_lo_py.ros [--ros-args [-p NAME:=VALUE] [--params-file FILE] [-r points:=TOPIC]]"


def main() -> int:
    if {"-h", "--help"} & set(sys.argv):
        print(_USAGE)
        return 0
    _on_stop_signals(signal.default_int_handler)
    try:
        _run()
    except InputError as error:
        print(f"lidar_odometry: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        pass
    # Under `ros2 launch` a second signal may follow the first.
    _on_stop_signals(signal.SIG_IGN)
    return 0


def _run() -> None:
    if importlib.util.find_spec("rclpy") is None:
        raise InputError("rclpy is not installed: source ROS 2, or install this package with its `ros` extra")
    # A sourced ROS has set this. rclpy's wheels need it too, and live in this environment.
    os.environ.setdefault("AMENT_PREFIX_PATH", sys.prefix)
    import rclpy
    from rclpy.executors import SingleThreadedExecutor

    from mola_lo_py.ros.node import LidarOdometryNode

    _init_ros()
    try:
        node = LidarOdometryNode()
        executor = SingleThreadedExecutor()
        executor.add_node(node)
        # From here a signal only asks: an exception inside rclpy's message conversion would end in a traceback.
        stop = threading.Event()
        _on_stop_signals(lambda *_: stop.set())
        node.start()
        while not stop.is_set():
            executor.spin_once(timeout_sec=0.1)
        node.destroy_node()
    finally:
        rclpy.shutdown()


def _init_ros() -> None:
    import rclpy
    from rclpy.impl.implementation_singleton import rclpy_implementation
    from rclpy.signals import SignalHandlerOptions
    from rclpy.utilities import remove_ros_args

    try:
        rclpy.init(signal_handler_options=SignalHandlerOptions.NO)
    except rclpy_implementation.UnknownROSArgsError as error:
        raise InputError(f"unknown ROS arguments {error}; a parameter needs -p before it, a remapping -r") from None
    except RuntimeError as error:
        raise InputError(f"ROS cannot start: {' '.join(str(error).split())}") from None
    if strays := remove_ros_args()[1:]:
        raise InputError(f"unexpected argument {strays[0]!r}; parameters and remappings go after --ros-args")


def _on_stop_signals(handler: "signal._HANDLER") -> None:
    for number in _STOP_SIGNALS:
        signal.signal(number, handler)
