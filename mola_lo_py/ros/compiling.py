"""Stopping a node that is still compiling. A signal handler must not raise there: LLVM's callbacks swallow it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from numba.core import event


@contextmanager
def interruptible(stop: threading.Event) -> Iterator[None]:
    """Once `stop` is set, the compiler's next pass raises KeyboardInterrupt."""

    class Check(event.Listener):  # type: ignore[misc]
        def on_start(self, _: event.Event) -> None:
            if stop.is_set():
                raise KeyboardInterrupt

        def on_end(self, _: event.Event) -> None:
            pass

    with event.install_listener("numba:run_pass", Check()):
        yield
