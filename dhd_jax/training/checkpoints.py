"""One stage's Orbax checkpoints, of which the newest two are kept."""

import logging
import shutil
import sys
import zlib
from functools import cache
from pathlib import Path

import jax
import numpy as np
import orbax.checkpoint as ocp

from dhd_jax.console import say
from dhd_jax.errors import InputError
from dhd_jax.training.step import State

KEPT = 2


@cache
def _silence_echoes() -> None:
    """Orbax raises a failure once, and then each array that was under way prints a traceback of its own."""
    logging.getLogger("absl").addFilter(lambda record: "orbax" not in record.pathname)
    logging.getLogger("asyncio").addFilter(lambda record: "orbax" not in record.getMessage())
    report = sys.unraisablehook
    sys.unraisablehook = lambda event: None if str(event.exc_value) == "Event loop is closed" else report(event)


def _checkpointer() -> ocp.Checkpointer:
    """One that works alone: the state is replicated, so processes need not meet to save or restore it."""
    _silence_echoes()
    alone = ocp.options.MultiprocessingOptions(
        primary_host=jax.process_index(), active_processes={jax.process_index()}, barrier_sync_key_prefix="alone"
    )
    return ocp.Checkpointer(ocp.PyTreeCheckpointHandler(multiprocessing_options=alone), multiprocessing_options=alone)


def _named(state: State) -> dict[str, np.ndarray]:
    leaves = jax.tree.leaves_with_path(state)
    return {jax.tree_util.keystr(path, simple=True, separator="/").replace("/", ":"): value for path, value in leaves}


def _checksum(arrays: dict[str, np.ndarray]) -> np.ndarray:
    return np.array([zlib.crc32(np.ascontiguousarray(arrays[name]).data) for name in sorted(arrays)], np.uint32)


class Checkpoints:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve()
        self._saved = 0

    def steps(self) -> list[int]:
        """Oldest first. Orbax gives a checkpoint its number only once it is whole."""
        return sorted(int(path.name) for path in self.folder.glob("*") if path.name.isdigit())

    def save(self, step: int, state: State) -> None:
        """Writes a state that is on the host, and only then removes older ones."""
        arrays, path = _named(state), self.folder / str(step)
        if step == self._saved:
            return
        shutil.rmtree(path, ignore_errors=True)  # Only a damaged one can be there, or training would be past it.
        try:
            _checkpointer().save(path, {"state": arrays, "checksum": _checksum(arrays)})
        except (OSError, ValueError) as error:
            self._prune(step)
            raise InputError(f"{path}: cannot be saved: {_cause(error)}. {self.resume_hint()}") from error
        self._saved = step
        self._prune(step)

    def restore(self, like: State) -> tuple[int, State]:
        """The newest sound checkpoint and its step; or 0 and `like`, if none was ever saved."""
        names = list(_named(like))
        for step in reversed(steps := self.steps()):
            try:
                stored = _checkpointer().restore(self.folder / str(step))
                if not np.array_equal(stored["checksum"], _checksum(stored["state"])):
                    raise ValueError("its checksum does not match")
                state = jax.tree.unflatten(jax.tree.structure(like), [stored["state"][name] for name in names])
                self._saved = step
                return step, state
            except Exception as error:  # Orbax raises a bare Exception for some kinds of damage.
                say(f"{self.folder / str(step)}: this checkpoint is damaged, and is passed over: {_cause(error)}")
        if steps:
            raise InputError(f"{self.folder}: every checkpoint is damaged; delete the folder to start this stage again")
        return 0, like

    def resume_hint(self) -> str:
        steps = self.steps()
        point = f"the checkpoint of step {steps[-1]}" if steps else "the start of this stage"
        return f"The same command resumes from {point}."

    def _prune(self, step: int) -> None:
        """Leaves the newest checkpoints up to `step`. Any later one was found damaged."""
        kept = [str(number) for number in self.steps() if number <= step][-KEPT:]
        for path in self.folder.glob("*"):
            if path.name not in kept:
                shutil.rmtree(path, ignore_errors=True)


def _cause(error: BaseException) -> str:
    """The gist of an error from Orbax or TensorStore, whose messages run to pages."""
    text = " ".join(f"{error} {error.__cause__ or ''}".split())
    known = ("No space left on device", "Disk quota exceeded", "File too large", "Permission denied")
    return next((cause for cause in known if cause in text), text[:160])
