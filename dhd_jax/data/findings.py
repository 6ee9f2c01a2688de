"""What is wrong with a data set, collected so that all of it can be reported at once."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from dhd_jax.errors import InputError


@dataclass
class Findings:
    """Errors stop training. Warnings name faulty data that training works around. Notes only inform."""

    errors: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    @contextmanager
    def collecting(self) -> Iterator[None]:
        """Records an `InputError` from the block, and goes on after it."""
        try:
            yield
        except InputError as error:
            self.errors.append(str(error))

    def raise_errors(self) -> None:
        if errors := list(dict.fromkeys(self.errors)):
            more = f" (and {len(errors) - 1} more; `dhd check` lists them all)" if len(errors) > 1 else ""
            raise InputError(errors[0] + more)
