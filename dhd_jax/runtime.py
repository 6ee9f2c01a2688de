"""Process-wide settings, and the user's cache folder."""

import ctypes
import os
import platform
from pathlib import Path

import platformdirs

_M_TRIM_THRESHOLD, _M_MMAP_MAX, _M_ARENA_MAX = -1, -4, -8  # From glibc's malloc.h.


def cache_folder() -> Path:
    """Where compiled programs and encoded depth are kept. All of it can be deleted at any time."""
    return Path(os.environ.get("DHD_CACHE") or platformdirs.user_cache_dir("dhd_jax"))


def keep_freed_memory() -> None:
    """Stops glibc from returning XLA's temporaries to the system after each call, to be faulted in again."""
    if platform.libc_ver()[0] == "glibc":
        for option, value in (_M_ARENA_MAX, 1), (_M_MMAP_MAX, 0), (_M_TRIM_THRESHOLD, -1):
            ctypes.CDLL(None).mallopt(option, value)


def tune_process() -> None:
    """Sets a process up as the `dhd` command does: freed memory is kept, and so are compiled programs.

    Call it before anything runs in JAX. A compilation cache that is already set is left as it is.
    """
    keep_freed_memory()
    import jax

    if not jax.config.values["jax_compilation_cache_dir"]:
        programs = cache_folder() / "programs"
        programs.mkdir(mode=0o700, parents=True, exist_ok=True)  # Whoever can write here can run code.
        jax.config.update("jax_compilation_cache_dir", str(programs))
        jax.config.update("jax_persistent_cache_min_compile_time_secs", 0.2)
