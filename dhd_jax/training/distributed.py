"""Training on several machines, which share the run's folder. Only the first process writes to it."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import jax
from jax.experimental import multihost_utils

from dhd_jax.console import say
from dhd_jax.errors import InputError


def connect(coordinator: str, processes: int, process_id: int) -> None:
    """Joins the job. Process 0 listens on `coordinator` (host:port) alone. Call before anything runs in JAX."""
    if not 0 <= process_id < processes:
        raise InputError(f"--process-id must be from 0 to {processes - 1}, not {process_id}")
    if not coordinator.rpartition(":")[2].isdigit():
        raise InputError(f"--coordinator must be HOST:PORT, not {coordinator!r}")
    # On jax 0.12, a process that loads a cached program deadlocks with one that compiles it afresh.
    jax.config.update("jax_enable_compilation_cache", False)
    jax.config.update("jax_enable_preemption_service", False)  # It would swallow SIGTERM outside the loop.
    jax.distributed.initialize(coordinator, processes, process_id, coordinator_bind_address=coordinator)


def is_leader() -> bool:
    return jax.process_index() == 0


def meet(name: str) -> None:
    """Waits until every process has come this far."""
    if jax.process_count() > 1:
        with naming_lost_peers(lambda: "Its own output gives the cause."):
            multihost_utils.sync_global_devices(name)


@contextmanager
def naming_lost_peers(advice: Callable[[], str]) -> Iterator[None]:
    """Says what a failed exchange between processes means."""
    try:
        yield
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        if jax.process_count() == 1 or not any(name in str(error).lower() for name in ("gloo", "nccl")):
            raise
        raise InputError(f"lost contact with another process of this job. {advice()}") from error


@contextmanager
def leaving_on_error() -> Iterator[None]:
    """Ends one process of several at once on a fault. An orderly exit would wait for the others to end too."""
    try:
        yield
    except (InputError, OSError) as error:
        if jax.process_count() == 1:
            raise
        say(f"error: {error}")
        os._exit(1)
