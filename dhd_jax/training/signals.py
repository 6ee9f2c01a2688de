"""Turns Ctrl-C and SIGTERM into a request that the loop can answer between steps."""

import signal
import threading
from collections.abc import Iterator
from contextlib import contextmanager


class Interrupted(KeyboardInterrupt):
    """Training stopped on a signal, and saved first."""

    def __init__(self, message: str, number: int) -> None:
        super().__init__(message)
        self.number = number


@contextmanager
def stop_requests() -> Iterator[list[int]]:
    """Yields a list that gains the number of a signal when it comes. A third Ctrl-C interrupts at once."""
    received: list[int] = []

    def handle(number: int, _: object) -> None:
        if number == signal.SIGINT and received.count(number) >= 2:  # Launchers such as make pass the first on again.
            raise KeyboardInterrupt
        received.append(number)

    on_main_thread = threading.current_thread() is threading.main_thread()  # No other may set handlers.
    before = {number: signal.signal(number, handle) for number in (signal.SIGINT, signal.SIGTERM) if on_main_thread}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, signal.SIG_DFL if handler is None else handler)
