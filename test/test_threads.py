"""Sharing rows among threads."""

import os
import subprocess
import sys
import threading

import numpy as np
import pytest

from mola_lo_py.threads import Threads


def visit(start, stop, visits, threads):
    visits[start:stop] += 1
    threads.add(threading.get_ident())


@pytest.mark.parametrize("count", [1, 2, 3])
@pytest.mark.parametrize("rows", [0, 10, 30_001])
def test_every_row_is_visited_once_and_small_jobs_stay_on_the_caller_s_thread(rows, count):
    visits, used = np.zeros(rows), set()
    Threads(count).share(visit, rows, visits, used)
    assert (visits == 1).all()
    assert len(used) <= count
    assert (used == {threading.get_ident()}) == (count == 1 or rows <= 10)


def test_another_thread_s_error_reaches_the_caller():
    with pytest.raises(ZeroDivisionError):
        Threads(2).share(lambda start, stop: 1 / (30_000 - stop), 30_000)


@pytest.mark.parametrize("count", [1, 2])
def test_both_keeps_the_order(count):
    (first, here), (second, there) = Threads(count).both(lambda x: (-x, threading.get_ident()), 1, 2)
    assert (first, second, len({here, there})) == (-1, -2, count)


@pytest.mark.skipif(not hasattr(os, "sched_setaffinity"), reason="only Linux can confine a process to a core")
def test_a_process_confined_to_one_core_uses_one_thread():
    confine = f"import os; os.sched_setaffinity(0, [{min(os.sched_getaffinity(0))}])"
    program = f"{confine}; from mola_lo_py.threads import Threads; print(Threads('auto').count)"
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "1"
