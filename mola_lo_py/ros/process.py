"""A ROS process: exit status 0 on a signal, and one line for a mistake."""

import importlib.util
import os
import signal
import sys
import threading
from collections.abc import Callable

from mola_lo_py.errors import InputError

_STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM)


def run_process(name: str, body: Callable[[list[str]], None]) -> int:
    """Call `body`, with ROS started, on the arguments that are not ROS's. Returns the exit status."""
    _on_stop_signals(signal.default_int_handler)
    try:
        _run(body)
    except (InputError, OSError) as error:
        print(f"{name}: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        pass
    finally:
        _on_stop_signals(signal.SIG_IGN)  # Under `ros2 launch` a second signal may follow the first.
    return 0


def stop_requests() -> threading.Event:
    """From now on a signal only sets this: an exception inside rclpy or Numba would end in a traceback."""
    stop = threading.Event()

    def request(*_: object) -> None:
        _on_stop_signals(signal.SIG_IGN)  # A second signal inside `set` would deadlock.
        stop.set()

    _on_stop_signals(request)
    return stop


def _run(body: Callable[[list[str]], None]) -> None:
    if importlib.util.find_spec("rclpy") is None:
        raise InputError("rclpy is not installed: source ROS 2, or install this package with its `ros` extra")
    # A sourced ROS has set this. rclpy's wheels need it too, and live in this environment.
    os.environ.setdefault("AMENT_PREFIX_PATH", sys.prefix)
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
    try:
        body(remove_ros_args()[1:])
    finally:
        rclpy.shutdown()


def _on_stop_signals(handler: "signal._HANDLER") -> None:
    for number in _STOP_SIGNALS:
        signal.signal(number, handler)
