"""What a process that streams clouds asks of its allocator."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD = -1, -3  # From malloc.h.


def keep_freed_memory() -> None:
    """glibc would hand each cloud's memory back to the kernel, and pay in page faults for the next."""
    if platform.libc_ver()[0] == "glibc":
        libc = ctypes.CDLL(None)
        libc.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)  # The most that it allows.
        libc.mallopt(_M_TRIM_THRESHOLD, 128 * 2**20)
