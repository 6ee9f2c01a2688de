"""The weights that each stage starts from: random, pretrained, or another run's."""

import re
from pathlib import Path

import jax

from dhd_jax.config import Config
from dhd_jax.data.dataset import Category
from dhd_jax.errors import InputError
from dhd_jax.inference.stored import Trained
from dhd_jax.methods.common.method import Role
from dhd_jax.methods.common.roles import build_model
from dhd_jax.models.network import Network
from dhd_jax.models.parameters import Params, initial_params, require_fit, shapes_of


def starting_params(model: Network, backbone: Params, given: Params) -> Params:
    """`given`; then `backbone` for each of the model's backbones; and random values for the rest."""
    names = {name: re.sub(r"^backbone\w*/", "", name) for name in shapes_of(model)}
    known = {name: backbone[inner] for name, inner in names.items() if inner != name and inner in backbone}
    known |= {name: value for name, value in given.items() if name in names}
    if len(known) < len(names):
        known = jax.device_get(initial_params(model, model.config.seed)) | known
    return {name: known[name] for name in sorted(names)}


def reused(trained: Trained, role: Role, source: Path, config: Config, classes: list[Category]) -> Params:
    """Another run's network, if it fits this one. A student loses its classifier if the classes differ."""
    theirs = trained.model.config
    same = [category.name for category in trained.classes] == [category.name for category in classes]
    if role == "teacher" and not same:
        raise InputError(f"{source}: its teacher was trained on other classes, or on these in another order")
    if role == "teacher" and theirs.encoding != config.encoding:
        raise InputError(f"{source}: its teacher reads {theirs.encoding}, not {config.encoding}")
    if role == "estimator" and theirs.crf != config.crf:
        raise InputError(f"{source}: its estimator was trained with --crf {theirs.crf}")
    complaint = f"{source}: its {role} is another network; use the preset and settings that it was trained with"
    require_fit(trained.params, shapes_of(build_model(config, role, len(trained.classes))), complaint)
    return {name: value for name, value in trained.params.items() if same or not name.startswith("classifier")}
