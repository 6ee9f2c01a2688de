"""Object detection that learns from depth and then needs RGB alone.

The public names load on first use, so that importing the package does not import JAX.
"""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dhd_jax.errors import InputError
    from dhd_jax.inference.detector import Detections, Detector
    from dhd_jax.models.layers import DeformConv
    from dhd_jax.ops.deform import deform_conv2d
    from dhd_jax.runtime import tune_process
    from dhd_jax.settings import make_config
    from dhd_jax.training.stages import train

_HOMES = {
    "DeformConv": "models.layers",
    "Detections": "inference.detector",
    "Detector": "inference.detector",
    "InputError": "errors",
    "deform_conv2d": "ops.deform",
    "make_config": "settings",
    "tune_process": "runtime",
    "train": "training.stages",
}
__all__ = [
    "DeformConv",
    "Detections",
    "Detector",
    "InputError",
    "deform_conv2d",
    "make_config",
    "train",
    "tune_process",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
