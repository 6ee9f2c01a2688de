"""The training loop, for any model and objective."""

import signal
import time
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax.jax_utils import replicate

from dhd_jax.config import Recipe
from dhd_jax.console import say
from dhd_jax.data.prefetch import prefetch
from dhd_jax.errors import InputError
from dhd_jax.methods.common.method import AXIS, Metrics, Objective
from dhd_jax.models.parameters import Params
from dhd_jax.training.checkpoints import Checkpoints
from dhd_jax.training.distributed import is_leader, naming_lost_peers
from dhd_jax.training.log import Record, stage_log
from dhd_jax.training.optimizer import make_optimizer
from dhd_jax.training.signals import Interrupted, stop_requests
from dhd_jax.training.step import Fixed, State, make_step

MAX_FAILURES = 10


class Stage(NamedTuple):
    """One model's training."""

    name: str
    model: Any
    """A Linen module with a `Recipe` as its `config`."""
    objective: Objective
    batch: Callable[[int], Any]
    """Gives any step's batch, so that a run can be resumed."""
    steps: int
    validate: Callable[[Params], dict[str, float]] | None = None
    """Gives more metrics for each step that is saved."""


def require_even_shares(recipe: Recipe) -> None:
    if recipe.batch_size % jax.device_count():
        raise InputError(f"batch_size ({recipe.batch_size}) must be a multiple of the {jax.device_count()} devices")


def _to_host(tree: Any) -> Any:
    """One device's copy of a replicated tree."""
    return jax.tree.map(lambda leaf: np.array(leaf.addressable_data(0)).reshape(leaf.shape[1:]), tree)


class _Monitor:
    """Records each step's metrics one step late, so that the device always has the next step to work on."""

    def __init__(self, stage: Stage, record: Record) -> None:
        self.stage, self.record = stage, record
        self.stop_agreed, self.failures = False, 0
        self._unread: tuple[int, Metrics] | None = None
        self._clock = time.perf_counter()

    def add(self, number: int, metrics: Metrics) -> None:
        self.catch_up()
        self._unread = number, metrics

    def catch_up(self, **more: float) -> None:
        if self._unread is None:
            return
        (number, on_device), self._unread = self._unread, None
        metrics = {name: float(value) for name, value in _to_host(on_device).items()} | more
        self.stop_agreed |= metrics.pop("stop") > 0
        self.failures = int(metrics.pop("failures"))
        before, self._clock = self._clock, time.perf_counter()
        self.record(
            number, metrics | {"images_per_second": self.stage.model.config.batch_size / (self._clock - before)}
        )
        if self.failures >= min(MAX_FAILURES, self.stage.steps):
            raise InputError(
                f"the {self.stage.name}'s loss or gradient was not finite for {self.failures} steps in a row, up to "
                f"step {number}. Its checkpoints are intact; try a lower --learning-rate in a new run"
            )


def fit(stage: Stage, params: Params, fixed: Fixed, run: Path) -> Params:
    """Trains from `params`, or from the stage's newest checkpoint in `run`, and returns the last step's weights."""
    config, checkpoints = stage.model.config, Checkpoints(run / "checkpoints" / stage.name)
    optimizer = make_optimizer(config, stage.steps)
    take_step = make_step(stage.model, stage.objective, optimizer)
    start, state = checkpoints.restore(jax.device_get(State(params, jax.jit(optimizer.init)(params), jnp.int32(0))))
    state, fixed = replicate((state, fixed), axis_name=AXIS)

    def save(number: int) -> None:
        monitor.catch_up()
        if is_leader() and not monitor.failures:
            checkpoints.save(number, _to_host(state))

    say(f"{stage.name}: {f'resuming after step {start} of ' if start else ''}{stage.steps} steps; compiling first ...")
    log = stage_log(run, stage.name, start, stage.steps) if is_leader() else nullcontext(lambda *_: None)
    with naming_lost_peers(checkpoints.resume_hint), log as record, stop_requests() as signals:
        monitor, batches = _Monitor(stage, record), prefetch(stage.batch, range(start, stage.steps))
        for number in range(start + 1, stage.steps + 1):
            try:
                batch = next(batches)
            except (InputError, OSError) as error:
                save(number - 1)
                raise InputError(f"{error}. {checkpoints.resume_hint()}") from error
            state, metrics = take_step(state, fixed, batch, np.full(jax.local_device_count(), len(signals), np.float32))
            monitor.add(number, metrics)
            due = number % config.checkpoint_every == 0 or number == stage.steps
            if due and stage.validate:
                monitor.catch_up(**stage.validate(_to_host(state.params)))
            if due or monitor.stop_agreed:
                save(number)
            if monitor.stop_agreed:
                break
        if monitor.stop_agreed or (signals and jax.process_count() == 1):
            raise Interrupted(f"Stopped. {checkpoints.resume_hint()}", signals[0] if signals else signal.SIGTERM)
    return _to_host(state.params)
