"""Sharing a kernel's rows among threads. Each row is computed alone, so the thread count never changes a result."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypeVar

import numba

from mola_lo_py.schema import Auto

Result = TypeVar("Result")

# Unlike os.cpu_count(), this heeds taskset and a container's cpuset.
USABLE_CORES: int = numba.config.NUMBA_DEFAULT_NUM_THREADS
# Below this many rows a share takes less time than waking a thread for it.
_LEAST_SHARE = 600


class Threads:
    def __init__(self, count: int | Auto = 1) -> None:
        self.count = min(2, USABLE_CORES) if count == "auto" else count
        self._pool = ThreadPoolExecutor(max(self.count - 1, 1))

    def share(self, function: Callable[..., None], rows: int, *arguments: Any) -> None:
        """Call `function(start, stop, *arguments)` on spans that cover range(rows)."""
        shares = max(min(self.count, rows // _LEAST_SHARE), 1)
        edges = [rows * share // shares for share in range(shares + 1)]
        others = [self._pool.submit(function, edges[i], edges[i + 1], *arguments) for i in range(1, shares)]
        function(0, edges[1], *arguments)
        for other in others:
            other.result()

    def start(self, job: Callable[[], None]) -> Callable[[], None]:
        """Run a job beside the caller, or with one thread at once. Returns the function that waits for it."""
        if self.count > 1:
            return self._pool.submit(job).result
        job()
        return lambda: None

    def both(self, function: Callable[[Any], Result], first: Any, second: Any) -> tuple[Result, Result]:
        """`function` of each, side by side. It must not itself use these threads."""
        if self.count == 1:
            return function(first), function(second)
        other = self._pool.submit(function, second)
        return function(first), other.result()
