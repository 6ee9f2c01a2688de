"""A setting of the C allocator that XLA's CPU back end gains from."""

import ctypes
import platform

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # From glibc's malloc.h.


def keep_freed_memory() -> None:
    """Stops glibc from returning XLA's temporaries to the system after each call, to be faulted in again."""
    if platform.libc_ver()[0] == "glibc":
        for option, value in (_M_ARENA_MAX, 1), (_M_MMAP_MAX, 0), (_M_TRIM_THRESHOLD, -1):
            ctypes.CDLL(None).mallopt(option, value)
