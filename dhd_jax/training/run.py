"""A run's folder: claiming it, and making sure that it is only ever continued as the same run."""

import platform
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import filelock

from dhd_jax.config import Recipe
from dhd_jax.errors import InputError
from dhd_jax.files import PARTIAL, read_mapping, write_json
from dhd_jax.inference.stored import CONFIG, RECORD, read_record, save_config, weights_path
from dhd_jax.settings import FORMAT

_LOCK = ".lock"
_PACKAGES = "dhd_jax", "jax", "jaxlib", "flax", "optax", "orbax-checkpoint", "numpy", "pillow"
_MAY_CHANGE = "checkpoint_every", "remat"


def require_usable(run: Path) -> None:
    """Refuses a folder that holds something other than a run, or a run that is being trained."""
    if run.exists() and not run.is_dir():
        raise InputError(f"{run}: not a folder")
    if (run / _LOCK).exists():
        with _locked(run):
            pass
    if (run / RECORD).exists():
        read_record(run)
    elif run.exists() and any(not path.name.startswith(".") for path in run.iterdir()):
        raise InputError(f"{run}: holds files that are not a run; choose an empty or new folder for --out")


@contextmanager
def _locked(run: Path) -> Iterator[None]:
    """The system lets go of the lock when its process ends, however it ends."""
    with ExitStack() as stack:
        try:
            stack.enter_context(filelock.FileLock(run / _LOCK, blocking=False))
        except filelock.Timeout:
            raise InputError(f"{run}: another process is training this run") from None
        yield


@contextmanager
def claimed(run: Path, config: Recipe, classes: list[dict[str, Any]], inputs: dict[str, str | None]) -> Iterator[None]:
    """Holds the run while the block lasts. `inputs` are digests of the data and of any given weights."""
    run.mkdir(parents=True, exist_ok=True)
    with _locked(run):
        if (run / RECORD).exists() and (run / CONFIG).exists():
            _require_same(run, config, inputs)
        else:
            versions = {"python": platform.python_version()} | {name: version(name) for name in _PACKAGES}
            write_json(run / RECORD, {"format": FORMAT, "classes": classes, "inputs": inputs, "versions": versions})
            save_config(run, config)
        for left_by_a_crash in run.glob(f".*{PARTIAL}"):
            left_by_a_crash.unlink()
        yield


def _require_same(run: Path, config: Recipe, inputs: dict[str, str | None]) -> None:
    stored, stored_inputs = asdict(type(config)()) | read_mapping(run / CONFIG), read_record(run)["inputs"]
    changed = [
        (name, value) for name, value in asdict(config).items() if value != stored[name] and name not in _MAY_CHANGE
    ]
    differences = [f"{name} is {stored[name]} there and {value} here" for name, value in changed]
    differences += [f"the {name} differ" for name, value in inputs.items() if value != stored_inputs.get(name)]
    if differences:
        reuse_teacher = f" --teacher {run}" if weights_path(run, "teacher").exists() else ""
        raise InputError(
            f"{run}: holds a different run: {'; '.join(differences)}. To resume it, repeat its command. "
            f"To train longer or differently, start a new run: --out NEW --init {run}{reuse_teacher}"
        )
