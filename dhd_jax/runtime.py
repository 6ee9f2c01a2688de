"""Process-wide settings, and the user's cache folder."""

import os
from pathlib import Path

import platformdirs

from dhd_jax.allocator import keep_freed_memory
from dhd_jax.cores import largest_divisor, usable_cores

_MOST_CPU_DEVICES = 16


def cache_folder() -> Path:
    """Where compiled programs and encoded depth are kept. All of it can be deleted at any time."""
    return Path(os.environ.get("DHD_CACHE") or platformdirs.user_cache_dir("dhd_jax"))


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


def share_batch_between_cores(batch_size: int) -> None:
    """Makes each core a device, which suits a network of narrow layers. A number that is already set is left as it is.

    Call it before anything runs in JAX.
    """
    import jax

    if jax.config.values["jax_num_cpu_devices"] < 0:
        jax.config.update("jax_num_cpu_devices", largest_divisor(batch_size, min(usable_cores(), _MOST_CPU_DEVICES)))
