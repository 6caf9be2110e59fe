"""Reading on a second thread. File reads, decompression and kernels release the GIL, so they overlap."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from mola_lo_py.sensors.measurements import Measurement, Scan

_BATCHES_AHEAD = 3
_LARGEST_BATCH = 1000


def read_ahead(measurements: Iterator[Measurement | None], stack: ExitStack) -> Iterator[Measurement]:
    """The same measurements and errors, in the same order. The thread ends before anything already on `stack`."""
    pool = ThreadPoolExecutor(1, "reader")
    stack.callback(pool.shutdown, cancel_futures=True)
    pending = deque(pool.submit(_batch, measurements) for _ in range(_BATCHES_AHEAD))
    while batch := pending.popleft().result():
        pending.append(pool.submit(_batch, measurements))
        yield from filter(None, batch)


def _batch(measurements: Iterator[Measurement | None]) -> list[Measurement | None]:
    """Up to the next scan, since handing over each IMU sample would cost more than reading it."""
    batch = []
    for measurement in measurements:
        batch.append(measurement)
        if isinstance(measurement, Scan) or len(batch) == _LARGEST_BATCH:
            break
    return batch
