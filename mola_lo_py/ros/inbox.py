"""The bounded hand-over from the thread that receives messages to the one that estimates."""

import threading
import time
from collections import Counter, deque
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

Kind = Literal["cloud", "imu", "attitude", "reset"]


class Received(NamedTuple):
    kind: Kind
    message: Any
    wall_ns: int


class Inbox:
    """Keeps the order of arrival. `put` never waits: the oldest message of a kind makes room for the newest."""

    def __init__(self, limits: Mapping[Kind, int]) -> None:
        self._limits = limits
        self._items: deque[Received] = deque()
        self._counts: Counter[Kind] = Counter()
        self._ready = threading.Condition()
        self._eager = False
        self.dropped: Counter[Kind] = Counter()

    def __len__(self) -> int:
        return len(self._items)

    def put(self, kind: Kind, message: Any) -> None:
        with self._ready:
            if self._counts[kind] == self._limits[kind]:
                del self._items[next(index for index, item in enumerate(self._items) if item.kind == kind)]
                self.dropped[kind] += 1
            else:
                self._counts[kind] += 1
            self._items.append(Received(kind, message, time.time_ns()))
            if self._eager or kind == "cloud":
                self._ready.notify()

    def reset(self) -> None:
        """Put a request to start afresh in place of all that waits."""
        with self._ready:
            self._items = deque([Received("reset", None, time.time_ns())])
            self._counts = Counter(["reset"])
            self._ready.notify()

    def take(self, eager: bool, timeout_s: float) -> Received | None:
        """The oldest message, waiting if there is none.

        Waking costs more than a sample does, so samples end the wait only if `eager`.
        """
        with self._ready:
            if not self._items:
                self._eager = eager
                self._ready.wait(timeout_s)
            if not self._items:
                return None
            self._counts[self._items[0].kind] -= 1
            return self._items.popleft()
