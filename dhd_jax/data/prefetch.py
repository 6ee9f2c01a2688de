"""Loading in background threads, so that the device does not wait for files."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

from dhd_jax.cores import usable_cores

Item = TypeVar("Item")
Result = TypeVar("Result")
THREADS = min(usable_cores(), 16)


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
