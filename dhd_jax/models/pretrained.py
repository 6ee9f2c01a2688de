"""ImageNet weights for a backbone, from a timm or torchvision checkpoint in safetensors form."""

import re
from pathlib import Path

import numpy as np
import safetensors.numpy

from dhd_jax.errors import InputError
from dhd_jax.models.parameters import Params, require_fit, shapes_of
from dhd_jax.models.resnet import ARCHITECTURES, ResNet

_BATCH_NORM_EPSILON = 1e-5
_RENAMES = {r"^(layer\d)\.": r"\1_", r"downsample\.0": "conv_shortcut", r"downsample\.1": "bn_shortcut", r"\.": "/"}


def load_backbone(backbone: str, weights: str) -> Params:
    """The backbone's parameters. `weights` is "imagenet", a name on the Hugging Face hub, or a file."""
    architecture = ARCHITECTURES[backbone]
    source = architecture.imagenet if weights == "imagenet" else weights
    if source is None:
        raise InputError(f"{backbone} has no ImageNet weights; pass --weights none")
    path = _locate(source)
    try:
        tensors = safetensors.numpy.load_file(path)
    except (OSError, TypeError, safetensors.SafetensorError) as error:
        raise InputError(f"{path}: not a readable safetensors file: {error}") from error
    params = _converted(tensors)
    require_fit(params, shapes_of(ResNet(architecture)), f"{source}: these are not the weights of a {backbone}")
    return params


def _locate(source: str) -> Path:
    path = Path(source).expanduser()
    if path.exists() or path.suffix == ".safetensors":
        return path / "model.safetensors" if path.is_dir() else path
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(source, "model.safetensors"))
    except Exception as error:  # The hub's errors and its HTTP client's share no base class.
        raise InputError(
            f"{source}: not a file, and cannot be had from the Hugging Face hub ({type(error).__name__}); "
            "download its model.safetensors and pass --weights FILE"
        ) from error


def _converted(tensors: dict[str, np.ndarray]) -> Params:
    """Renames, turns kernels to HWIO, and folds each batch norm's four vectors into two."""
    params = {}
    for name, value in tensors.items():
        if not name.startswith("fc.") and not name.endswith("num_batches_tracked"):
            for pattern, replacement in _RENAMES.items():
                name = re.sub(pattern, replacement, name)
            params[name] = value.astype(np.float32)
    for layer in {name.rpartition("/")[0] for name in params}:
        statistics = [f"{layer}/{name}" for name in ("weight", "bias", "running_mean", "running_var")]
        if all(name in params for name in statistics):
            weight, bias, mean, variance = map(params.pop, statistics)
            scale = weight / np.sqrt(variance + _BATCH_NORM_EPSILON)
            params |= {f"{layer}/frozen_scale": scale, f"{layer}/frozen_shift": bias - mean * scale}
        elif np.ndim(params.get(f"{layer}/weight", 0)) == 4:
            params[f"{layer}/kernel"] = params.pop(f"{layer}/weight").transpose(2, 3, 1, 0).copy()
    return params
