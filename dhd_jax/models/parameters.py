"""A model's parameters as one flat dictionary, with names such as `backbone/layer1_0/conv1/kernel`."""

from collections.abc import Mapping
from functools import partial
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp
from flax.traverse_util import flatten_dict, unflatten_dict

from dhd_jax.config import Config
from dhd_jax.errors import InputError, some_of

Params = dict[str, Any]


@partial(jax.jit, static_argnums=0)
def initial_params(model: nn.Module, seed: int) -> Params:
    """Random starting values."""
    key = jax.random.key(seed, impl="unsafe_rbg")  # The default generator compiles three times slower.
    variables = model.init(key, jnp.zeros((1, 32, 32, 3)))
    return flatten_dict(variables["params"], sep="/")


def shapes_of(model: nn.Module) -> Params:
    """The shape and type of each parameter, at no cost in memory."""
    return jax.eval_shape(partial(initial_params, model), 0)


def apply(model: nn.Module, params: Params, images: Any) -> Any:
    """Runs `model` on a batch."""
    return model.apply({"params": unflatten_dict(params, sep="/")}, images)


def split_frozen(params: Params, config: Config) -> tuple[Params, Params]:
    """The parameters to train; and the rest, which are batch statistics and a pretrained backbone's start."""
    parts = ["conv1/", "layer1_", "layer2_", "layer3_", "layer4_"]
    prefixes = tuple(f"backbone/{part}" for part in parts[: config.frozen_stages] if config.pretrained)
    frozen = {name: value for name, value in params.items() if name.startswith(prefixes) or "/frozen_" in name}
    return {name: value for name, value in params.items() if name not in frozen}, frozen


def require_fit(found: Mapping[str, Any], wanted: Mapping[str, Any], complaint: str) -> None:
    """Raises `complaint` with the names that are missing, surplus or of another shape, if there are any."""
    kinds = {
        "missing": wanted.keys() - found.keys(),
        "surplus": found.keys() - wanted.keys(),
        "of another shape": {name for name in found.keys() & wanted.keys() if found[name].shape != wanted[name].shape},
    }
    if faults := [f"{kind}: {some_of(sorted(names))}" for kind, names in kinds.items() if names]:
        raise InputError(f"{complaint} ({'; '.join(faults)})")
