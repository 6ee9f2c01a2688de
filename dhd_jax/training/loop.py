"""The training loop, for any model and objective."""

import signal
import time
from collections import deque
from contextlib import nullcontext
from pathlib import Path
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from flax.jax_utils import replicate

from dhd_jax.console import say
from dhd_jax.errors import InputError
from dhd_jax.models.detectors import FCOS
from dhd_jax.models.parameters import Params, split_frozen
from dhd_jax.training.batches import Batches
from dhd_jax.training.checkpoints import Checkpoints
from dhd_jax.training.distributed import is_leader, naming_lost_peers
from dhd_jax.training.log import stage_log
from dhd_jax.training.objectives import Metrics, Objective
from dhd_jax.training.optimizer import make_optimizer
from dhd_jax.training.signals import Interrupted, stop_requests
from dhd_jax.training.step import Fixed, State, make_step

MAX_FAILURES = 10


class Stage(NamedTuple):
    """One model's training."""

    name: str
    model: FCOS
    objective: Objective
    batches: Batches
    steps: int


def _to_host(tree: Any) -> Any:
    """One device's copy of a replicated tree."""
    return jax.tree.map(lambda leaf: np.array(leaf.addressable_data(0)).reshape(leaf.shape[1:]), tree)


def fit(stage: Stage, params: Params, teacher: Params, run: Path) -> Params:
    """Trains from `params`, or from the stage's newest checkpoint in `run`, and returns the last step's weights."""
    config = stage.model.config
    params, frozen = split_frozen(params, config)
    optimizer = make_optimizer(config, stage.steps)
    checkpoints = Checkpoints(run / "checkpoints" / stage.name)
    start, state = checkpoints.restore(State(params, jax.jit(optimizer.init)(params), jnp.int32(0)))
    state, fixed = replicate((state, Fixed(frozen, teacher)))
    take_step = make_step(stage.model, stage.objective, optimizer)

    say(f"{stage.name}: {f'resuming after step {start} of ' if start else ''}{stage.steps} steps; compiling first ...")
    log = stage_log(run, stage.name, start, stage.steps) if is_leader() else nullcontext(lambda *_: None)
    with log as record, stop_requests() as signals, naming_lost_peers(checkpoints.resume_hint):
        unread: deque[tuple[int, Metrics]] = deque()
        stopping, failures, clock = False, 0, time.perf_counter()

        def read_oldest() -> None:
            nonlocal stopping, failures, clock
            number, on_device = unread.popleft()
            metrics = {name: float(value) for name, value in _to_host(on_device).items()}
            stopping, failures = metrics.pop("stop") > 0 or stopping, int(metrics.pop("failures"))
            before, clock = clock, time.perf_counter()
            record(number, metrics | {"images_per_second": config.batch_size / (clock - before)})
            if failures >= min(MAX_FAILURES, stage.steps):
                raise InputError(
                    f"{run}: the {stage.name}'s loss or gradient was not finite for {failures} steps in a "
                    "row, up to step "
                    f"{number}. Its checkpoints are intact; try a lower --learning-rate in a new run"
                )

        for number, batch in enumerate(stage.batches.between(start, stage.steps), start + 1):
            state, metrics = take_step(state, fixed, batch, np.full(jax.local_device_count(), len(signals), np.float32))
            unread.append((number, metrics))
            if len(unread) > 1:  # Read one step late, so that the device always has the next to work on.
                read_oldest()
            if stopping or number % config.checkpoint_every == 0 or number == stage.steps:
                read_oldest()
                if is_leader() and (stopping or not failures):
                    checkpoints.save(number, _to_host(state))
                if stopping:
                    break
        if stopping or (signals and jax.process_count() == 1):
            raise Interrupted(f"Stopped. {checkpoints.resume_hint()}", signals[0] if signals else signal.SIGTERM)
    return _to_host(state.params) | frozen
