"""The one exception that users are meant to see."""

from collections.abc import Iterable


class InputError(ValueError):
    """Something given to the program cannot be used. The message names it and the cause."""


def some_of(items: Iterable[object], most: int = 5) -> str:
    """The first few of `items` for a message, with the number left out."""
    names = [str(item) for item in items]
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if len(names) > most else "")
