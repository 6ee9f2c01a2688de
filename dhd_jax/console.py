"""Messages and progress bars, on standard error. Users' text is never read as markup."""

import re
from collections.abc import Iterable, Iterator, Sized
from typing import TypeVar

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

Item = TypeVar("Item")
console = Console(stderr=True, markup=False, emoji=False, highlight=False)


def printable(text: str) -> str:
    """Spells out control characters, so that a name in a data set cannot drive the terminal."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", lambda match: ascii(match[0])[1:-1], text)


def say(message: str) -> None:
    """Prints one line."""
    console.print(printable(message), soft_wrap=True)


def progress_bar() -> Progress:
    """A bar whose tasks take a `status` field. It shows only on a terminal."""
    return Progress(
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


def tracked(items: Iterable[Item], description: str, total: int | None = None) -> Iterator[Item]:
    """Yields `items` under a progress bar."""
    with progress_bar() as bar:
        task = bar.add_task(description, total=len(items) if isinstance(items, Sized) else total, status="")
        for item in items:
            yield item
            bar.advance(task)
