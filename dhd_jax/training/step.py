"""One optimisation step, sharded over every device by pmap."""

from collections.abc import Callable
from typing import Any, NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import optax
from jax import lax
from jaxtyping import Array, Int

from dhd_jax.methods.common.method import AXIS, Metrics, Objective
from dhd_jax.models.parameters import Params


class State(NamedTuple):
    """All that training changes."""

    params: Params
    optimizer: optax.OptState
    failures: Int[Array, ""]
    """How many steps in a row were not finite, and so changed nothing."""


class Fixed(NamedTuple):
    """Weights that are read but never differentiated, and that the optimiser never sees."""

    frozen: Params
    guide: Params


def make_step(model: nn.Module, objective: Objective, optimizer: optax.GradientTransformation) -> Callable:
    """Returns `step(state, fixed, batch, stop) -> (state, metrics)`, with a leading device axis on all.

    `stop` is summed into the metrics, so that every process learns at the same step that one wants to end.
    """

    def step(state: State, fixed: Fixed, batch: Any, stop: Array) -> tuple[State, Metrics]:
        def share_of_loss(params: Params) -> tuple[Array, Metrics]:
            losses, watched = objective(model, params | fixed.frozen, fixed.guide, batch)
            loss = jnp.stack(list(losses.values())).sum()
            return loss, {"loss": loss, **losses, **watched, "stop": stop}

        grads, metrics = lax.psum(jax.grad(share_of_loss, has_aux=True)(state.params), AXIS)
        norm = optax.tree.norm(grads)
        finite = jnp.isfinite(metrics["loss"]) & jnp.isfinite(norm)
        updates, moments = optimizer.update(grads, state.optimizer, state.params)
        moved = State(optax.apply_updates(state.params, updates), moments, jnp.zeros_like(state.failures))
        state = optax.tree.where(finite, moved, state._replace(failures=state.failures + 1))
        return state, metrics | {"gradient_norm": norm, "failures": state.failures}

    return jax.pmap(step, AXIS, donate_argnums=0)
