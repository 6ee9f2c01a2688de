"""Loading in background threads, so that the device does not wait for files."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")
THREADS = min(os.cpu_count() or 1, 16)


def prefetch(function: Callable[[Item], Result], items: Iterable[Item], ahead: int = 2 * THREADS) -> Iterator[Result]:
    """`map` in threads, in order, with no more than `ahead` results held in advance."""
    pool = ThreadPoolExecutor(THREADS)
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(function, item))
            if len(pending) > ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
