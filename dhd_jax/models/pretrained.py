"""Pretrained weights for a backbone, from a checkpoint in safetensors form."""

from pathlib import Path

import numpy as np
import safetensors.numpy

from dhd_jax.errors import InputError
from dhd_jax.hub import download
from dhd_jax.models.catalogue import BACKBONES
from dhd_jax.models.parameters import Params, require_fit, shapes_of


def load_backbone(backbone: str, weights: str) -> Params:
    """The backbone's parameters. `weights` is "imagenet" for its usual ones, a name on the hub, or a file."""
    kind, architecture = BACKBONES[backbone]
    source = architecture.hub if weights == "imagenet" else weights
    if source is None:
        raise InputError(f"{backbone} has no ImageNet weights; pass --weights none")
    path = _locate(source)
    try:
        tensors = {name: value.astype(np.float32) for name, value in safetensors.numpy.load_file(path).items()}
    except (OSError, TypeError, safetensors.SafetensorError) as error:
        raise InputError(f"{path}: not a readable safetensors file: {error}") from error
    model = kind(architecture)
    params = model.converted(tensors)
    require_fit(params, shapes_of(model), f"{source}: these are not the weights of a {backbone}")
    return params


def _locate(source: str) -> Path:
    path = Path(source).expanduser()
    if path.exists() or path.suffix == ".safetensors":
        return path / "model.safetensors" if path.is_dir() else path
    advice = "download its model.safetensors and pass --weights FILE"
    return download(source, ["model.safetensors"], advice) / "model.safetensors"
