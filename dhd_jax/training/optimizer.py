"""The optimiser and its schedule."""

import optax

from dhd_jax.config import Config
from dhd_jax.models.parameters import Params

MOMENTUM = 0.9


def learning_rate(config: Config, steps: int) -> optax.Schedule:
    """A linear rise that starts above zero, then the paper's one drop or a cosine."""
    peak, warmup = config.learning_rate, int(config.warmup * steps)
    if config.schedule == "step":
        main = optax.piecewise_constant_schedule(peak, {round(0.8 * steps) - warmup: 0.1})
    else:
        main = optax.cosine_decay_schedule(peak, steps - warmup)
    return optax.join_schedules([optax.linear_schedule(peak / (warmup + 1), peak, warmup), main], [warmup])


def make_optimizer(config: Config, steps: int) -> optax.GradientTransformation:
    """SGD or AdamW. Only kernels decay."""

    def kernels(params: Params) -> dict[str, bool]:
        return {name: name.endswith("/kernel") for name in params}

    def backbone(params: Params) -> dict[str, bool]:
        return {name: name.startswith("backbone/") for name in params}

    decay = optax.add_decayed_weights(config.weight_decay, kernels)
    direction = [decay, optax.trace(MOMENTUM)] if config.optimizer == "sgd" else [optax.scale_by_adam(), decay]
    return optax.chain(
        optax.clip_by_global_norm(config.clip_norm) if config.clip_norm else optax.identity(),
        *direction,
        optax.masked(optax.scale(config.backbone_rate), backbone),
        optax.scale_by_learning_rate(learning_rate(config, steps)),
    )
