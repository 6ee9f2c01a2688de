"""The optimiser and its schedule."""

import jax
import optax

from dhd_jax.config import Recipe
from dhd_jax.models.parameters import Params

MOMENTUM = 0.9
_DROPS = {"step": [0.8], "two_steps": [0.5, 0.75]}
_ADAM_RMS = 0.2  # The typical size of Adam's update, so that one rate serves both.


def learning_rate(config: Recipe, steps: int) -> optax.Schedule:
    """A linear rise that starts above zero, then drops to a tenth or a cosine."""
    peak, warmup = config.learning_rate, int(config.warmup * steps)
    if drops := _DROPS.get(config.schedule):
        main = optax.piecewise_constant_schedule(peak, {round(share * steps) - warmup: 0.1 for share in drops})
    else:
        main = optax.cosine_decay_schedule(peak, steps - warmup)
    return optax.join_schedules([optax.linear_schedule(peak / (warmup + 1), peak, warmup), main], [warmup])


def _kernels(params: Params) -> dict[str, bool]:
    return {name: name.endswith("/kernel") for name in params}


def _backbone(params: Params) -> dict[str, bool]:
    return {name: name.startswith("backbone") for name in params}


def _muon() -> optax.GradientTransformation:
    """Muon (Jordan et al., 2024) for the kernels after the backbone, and Adam for the rest.

    Orthogonalising the backbone's far larger kernels would cost a quarter of a step on the CPU.
    """

    def as_matrices(kernels: Params) -> Params:
        return jax.tree.map(lambda _: optax.contrib.MuonDimensionNumbers((0, 1, 2), 3), kernels)

    def as_large_as_adams(update: jax.Array, _: object) -> jax.Array:
        return update * _ADAM_RMS * max(update[..., 0].size, update.shape[-1]) ** 0.5

    def labels(params: Params) -> dict[str, str]:
        kernel, backbone = _kernels(params), _backbone(params)
        return {name: "muon" if kernel[name] and not backbone[name] else "adam" for name in params}

    orthogonal = optax.contrib.scale_by_muon(beta=MOMENTUM, weight_dimension_numbers=as_matrices)
    muon = optax.chain(orthogonal, optax.stateless_with_tree_map(as_large_as_adams))
    return optax.partition({"muon": muon, "adam": optax.scale_by_adam()}, labels)


def make_optimizer(config: Recipe, steps: int) -> optax.GradientTransformation:
    """Only kernels decay: through the gradient under SGD, and apart from it otherwise."""

    def at_own_rates(updates: Params, _: object) -> Params:
        rates = {name: config.backbone_rate if inside else 1 for name, inside in _backbone(updates).items()}
        return {
            name: x * rates[name] * (config.offset_rate if "/offsets/" in name else 1) for name, x in updates.items()
        }

    decay = optax.add_decayed_weights(config.weight_decay, _kernels)
    direction = {
        "sgd": [decay, optax.trace(MOMENTUM)],
        "adamw": [optax.scale_by_adam(), decay],
        "muon": [_muon(), decay],
    }[config.optimizer]
    return optax.chain(
        optax.clip_by_global_norm(config.clip_norm) if config.clip_norm else optax.identity(),
        *direction,
        optax.stateless(at_own_rates),
        optax.scale_by_learning_rate(learning_rate(config, steps)),
    )
