"""The processor's cores, and even shares of work for them."""

import os


def usable_cores() -> int:
    """How many this process may run on. Only Linux lets that be fewer than the machine has."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def largest_divisor(number: int, limit: int) -> int:
    """The largest that is within `limit`, and at least 1."""
    return max((count for count in range(1, min(number, limit) + 1) if number % count == 0), default=1)
