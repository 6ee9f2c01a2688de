"""Messages and progress bars, on standard error. Users' text is never read as markup."""

import re
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import contextmanager
from datetime import timedelta
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

Item = TypeVar("Item")
_SECONDS_BETWEEN_LINES = 30
console = Console(stderr=True, markup=False, emoji=False, highlight=False)


def printable(text: str) -> str:
    """Spells out control characters, so that a name in a data set cannot drive the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", lambda match: ascii(match[0])[1:-1], text)


def say(message: str) -> None:
    """Prints one line."""
    console.print(printable(message), soft_wrap=True)


@contextmanager
def progress(description: str, total: int | None, done: int = 0) -> Iterator[Callable[..., None]]:
    """Yields `reach(count, status="")`, which moves a bar on a terminal, and elsewhere prints a line now and then."""
    bar = Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(20),
        MofNCompleteColumn(),
        TimeRemainingColumn(),
        TextColumn("{task.fields[status]}", markup=False),
        console=console,
        disable=not console.is_terminal,
        refresh_per_second=2,
        speed_estimate_period=120,
        transient=True,
    )
    task, printed = bar.add_task(description, total=total, completed=done, status=""), bar.get_time()

    def reach(count: int, status: str = "") -> None:
        nonlocal printed
        bar.update(task, completed=count, status=status)
        if not console.is_terminal and bar.get_time() - printed > _SECONDS_BETWEEN_LINES:
            printed, seconds = bar.get_time(), bar.tasks[0].time_remaining
            left = f"{timedelta(seconds=seconds)} left" if seconds else ""
            say("  ".join(filter(None, [f"{description} {count}/{total or '?'}", status, left])))

    with bar:
        yield reach


def tracked(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """Yields `items`, and shows the progress."""
    with progress(description, len(items) if isinstance(items, Sized) else total) as reach:
        for count, item in enumerate(items, 1):
            yield item
            reach(count)
