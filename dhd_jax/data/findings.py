"""What is wrong with a data set, collected so that all of it can be reported at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from dhd_jax.console import say
from dhd_jax.errors import InputError


@dataclass
class Findings:
    """Errors stop training. Warnings name faulty data that training works around. Notes only inform."""

    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @property
    def distinct_errors(self) -> list[str]:
        """A bad camera file, say, is met once for each image."""
        return list(dict.fromkeys(self.errors))

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Records an `InputError` from the block, and goes on after it."""
        try:
            yield
        except InputError as error:
            self.errors.append(str(error))

    def raise_first_error(self) -> None:
        if errors := self.distinct_errors:
            more = f" (and {len(errors) - 1} more; `dhd check` lists them all)" if len(errors) > 1 else ""
            raise InputError(errors[0] + more)

    def announce(self) -> None:
        """Raises the first error, or else prints the notes and the first warnings."""
        self.raise_first_error()
        for warning in self.warnings[:10]:
            say(f"warning: {warning}")
        if len(self.warnings) > 10:
            say(f"... and {len(self.warnings) - 10} more warnings, which `dhd check` lists")
        for note in self.notes:
            say(f"note: {note}")
