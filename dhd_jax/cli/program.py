"""What every command shares: a fault ends in one line and an exit status, with no traceback."""

import argparse
import io
import signal
import sys
import warnings
from collections.abc import Callable
from typing import Any, NoReturn

from dhd_jax.errors import InputError


class Parser(argparse.ArgumentParser):
    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, **options)

    def error(self, message: str) -> NoReturn:
        self.exit(2, f"error: {message} (see {self.prog} --help)\n")


def run_program(command: Callable[[argparse.Namespace], int | None], arguments: argparse.Namespace) -> NoReturn:
    """Exits with the command's status: 1 for bad input, and 128 + n after signal n."""
    from dhd_jax.console import say
    from dhd_jax.runtime import tune_process

    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # For class names that the terminal cannot spell.
    warnings.filterwarnings("ignore", module="PIL")  # Our own limits and messages cover what it warns of.
    try:
        tune_process()
        sys.exit(command(arguments) or 0)
    except InputError as error:
        say(f"error: {error}")
    except OSError as error:
        say(f"error: {error.filename}: {error.strerror}" if error.filename else f"error: {error}")
    except KeyboardInterrupt as interruption:
        say(str(interruption) or "Stopped.")
        sys.exit(128 + getattr(interruption, "number", signal.SIGINT))
    sys.exit(1)
