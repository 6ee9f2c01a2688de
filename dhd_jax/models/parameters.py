"""A model's parameters as one flat dictionary, with names such as `backbone/layer1_0/conv1/kernel`."""

import re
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
    variables = model.init(key, jnp.zeros(model.least_input))
    return flatten_dict(variables["params"], sep="/")


def shapes_of(model: nn.Module) -> Params:
    """The shape and type of each parameter, at no cost in memory."""
    return jax.eval_shape(partial(initial_params, model), 0)


def apply(model: nn.Module, params: Params, *inputs: Any, **options: Any) -> Any:
    """Runs `model` on a batch."""
    return model.apply({"params": unflatten_dict(params, sep="/")}, *inputs, **options)


def within(params: Params, module: str) -> Params:
    """A submodule's parameters, under its own names for them."""
    return {name.removeprefix(f"{module}/"): value for name, value in params.items() if name.startswith(f"{module}/")}


def under(module: str, params: Params) -> Params:
    """The inverse of `within`."""
    return {f"{module}/{name}": value for name, value in params.items()}


def split_frozen(params: Params, config: Config) -> tuple[Params, Params]:
    """The parameters to train; and the rest: what is named frozen, and the start of each pretrained backbone."""
    stages = ["conv1/|stem/", "layer1_", "layer2_", "layer3_", "layer4_|norm/"][
        : config.frozen_stages * config.pretrained
    ]
    fixed = re.compile("|".join([r"(.*/)?frozen_", *(rf"backbone\w*/({stage})" for stage in stages)]))
    frozen = {name: value for name, value in params.items() if fixed.match(name)}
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
