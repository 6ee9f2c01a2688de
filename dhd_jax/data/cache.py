"""Arrays that are slow to make, kept in the user's cache. Past a limit, the least recently used are deleted."""

import hashlib
import shutil
import threading
import zipfile
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from dhd_jax.errors import InputError
from dhd_jax.files import replacing
from dhd_jax.runtime import cache_folder

MAX_BYTES = 20 * 2**30
_LEAST_FREE_BYTES = 4 * 2**30  # So that the cache is never why a checkpoint cannot be saved.
_lock = threading.Lock()
_room: dict[Path, int] = {}


def remembered(key: bytes, make: Callable[[], Sequence[np.ndarray]]) -> list[np.ndarray]:
    """`make()`, or what it gave before for this `key`."""
    folder, name = cache_folder() / "arrays", hashlib.sha256(key).hexdigest()
    path = folder / name[:2] / f"{name[2:]}.npz"
    with suppress(OSError, ValueError, EOFError, zipfile.BadZipFile), path.open("rb") as file:  # Absent or damaged.
        arrays = list(np.load(file).values())
        path.touch()
        return arrays
    arrays = list(make())
    with suppress(OSError, InputError):  # A cache that cannot be written only costs time.
        _make_room(folder, sum(array.nbytes for array in arrays))
        if shutil.disk_usage(folder).free > _LEAST_FREE_BYTES:
            with replacing(path, durable=False) as partial, partial.open("wb") as written:
                np.savez(written, *arrays)
    return arrays


def _make_room(folder: Path, size: int) -> None:
    """Looks at the folder on a process's first write, and then only when it would be full."""
    with _lock:
        if _room.get(folder, 0) < size:
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            entries = sorted(((path.stat(), path) for path in folder.glob("*/*")), key=lambda pair: pair[0].st_mtime_ns)
            held = sum(stat.st_size for stat, _ in entries)
            for stat, path in entries:
                if held <= 0.9 * MAX_BYTES:
                    break
                path.unlink(missing_ok=True)
                held -= stat.st_size
            _room[folder] = MAX_BYTES - held
        _room[folder] -= size
