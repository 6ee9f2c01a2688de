"""The layers that ONNX has operators for, which take the place of ours while a network is traced."""

from collections.abc import Callable
from typing import Any

import flax.linen as nn
import numpy as np
from jaxtyping import Array

from dhd_jax.export.translate import node
from dhd_jax.models.layers import Conv, GroupNorm, PyramidDeformConv, norm_groups
from dhd_jax.ops.norm import EPSILON
from dhd_jax.ops.pyramid import Levels, pack, strided, unpack


def intercept(original: Callable, inputs: tuple, options: dict[str, Any], context: nn.module.InterceptorContext) -> Any:
    """For `nn.intercept_methods`."""
    replacement = _REPLACEMENTS.get(type(context.module))
    if replacement is None or context.method_name != "__call__":
        return original(*inputs, **options)
    return replacement(context.module, context.module.variables["params"], *inputs, **options)


def _by_level(function: Callable[[Array], Array], x: Array, levels: Levels | None) -> Array:
    """Applies a function of NCHW maps to an NHWC map, or to each level of a packed array."""
    maps = [
        function(level.transpose(0, 3, 1, 2)).transpose(0, 2, 3, 1) for level in (unpack(x, levels) if levels else [x])
    ]
    return pack(maps)[0] if levels else maps[0]


def _convolve(operator: str, x: Array, kernel: np.ndarray, stride: int, *more: Any) -> Array:
    shape = len(x), kernel.shape[3], *strided(((x.shape[2], x.shape[3]),), stride)[0]
    geometry = {"strides": (stride,) * 2, "pads": (len(kernel) // 2,) * 4, "group": x.shape[1] // kernel.shape[2]}
    return node(operator, x, kernel.transpose(3, 2, 0, 1), *more, shape=shape, **geometry)


def _conv(
    layer: Conv | PyramidDeformConv, params: dict[str, np.ndarray], x: Array, levels: Levels | None = None
) -> Array:
    bias = [params["bias"]] if "bias" in params else []
    return _by_level(lambda level: _convolve("Conv", level, params["kernel"], layer.stride, *bias), x, levels)


def _deform(layer: PyramidDeformConv, params: dict[str, Any], x: Array, levels: Levels) -> tuple[Array, Array]:
    def one_level(level: Array) -> Array:
        offsets = _convolve("Conv", level, params["offsets"]["kernel"], layer.stride, params["offsets"]["bias"])
        return _convolve("DeformConv", level, params["kernel"], layer.stride, offsets)

    return _by_level(one_level, x, levels), _conv(layer, params["offsets"], x, levels)


def _group_norm(_: GroupNorm, params: dict[str, np.ndarray], x: Array, levels: Levels | None = None) -> Array:
    groups = norm_groups(x.shape[-1])

    def one_level(level: Array) -> Array:
        grouped, plain = level.reshape(len(level), groups, -1), (np.ones(groups, "f4"), np.zeros(groups, "f4"))
        y = node("InstanceNormalization", grouped, *plain, shape=grouped.shape, epsilon=EPSILON).reshape(level.shape)
        return y * params["scale"].reshape(1, -1, 1, 1) + params["bias"].reshape(1, -1, 1, 1)

    return _by_level(one_level, x, levels)


def _layer_norm(layer: nn.LayerNorm, params: dict[str, np.ndarray], x: Array) -> Array:
    return node("LayerNormalization", x, params["scale"], params["bias"], shape=x.shape, epsilon=layer.epsilon)


_REPLACEMENTS: dict[type, Callable] = {
    Conv: _conv,
    PyramidDeformConv: _deform,
    GroupNorm: _group_norm,
    nn.LayerNorm: _layer_norm,
}
