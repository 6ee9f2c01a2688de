"""ResNet and ResNeXt, with the stride on the 3x3 convolution. Modules are named as in timm."""

import re
from dataclasses import dataclass

import flax.linen as nn
import numpy as np
from jaxtyping import Array

from dhd_jax.models.backbone import Architecture, Backbone
from dhd_jax.models.layers import Conv, FrozenNorm, GroupNorm, PyramidDeformConv
from dhd_jax.ops.pyramid import pack, strided, unpack

Norm = type[FrozenNorm] | type[GroupNorm]
_INIT = nn.initializers.he_normal()
_BATCH_NORM_EPSILON = 1e-5
_RENAMES = {r"^(layer\d)\.": r"\1_", r"downsample\.0": "conv_shortcut", r"downsample\.1": "bn_shortcut", r"\.": "/"}


@dataclass(frozen=True)
class ResNetShape(Architecture):
    """The first stage's inner and output channels double at each later one."""

    inner: int = 64
    outer: int = 64
    groups: int = 1
    bottleneck: bool = False
    stem: int = 64
    stem_size: int = 7


def _conv_norm(x: Array, norm: Norm, suffix: object, features: int, size: int, stride: int, groups: int = 1) -> Array:
    return norm(name=f"bn{suffix}")(Conv(features, size, stride, groups, False, _INIT, name=f"conv{suffix}")(x))


class Block(nn.Module):
    """One residual block of `stage`, counted from 0. Its second layer is the one that can be deformable."""

    architecture: ResNetShape
    norm: Norm
    stage: int
    stride: int
    deformable: bool

    @nn.compact
    def __call__(self, x: Array) -> tuple[Array, tuple[Array, ...]]:
        inner, outer = self.architecture.inner << self.stage, self.architecture.outer << self.stage
        layers = [(inner, 3, self.stride, 1), (outer, 3, 1, 1)]
        if self.architecture.bottleneck:
            layers = [(inner, 1, 1, 1), (inner, 3, self.stride, self.architecture.groups), (outer, 1, 1, 1)]
        y, offsets = x, []
        for number, (features, size, stride, groups) in enumerate(layers, 1):
            y = y if number == 1 else nn.relu(y)
            if number == 2 and self.deformable:
                packed, levels = pack([y])
                packed, shifts = PyramidDeformConv(features, stride, groups, _INIT, name="conv2")(packed, levels)
                y = self.norm(name="bn2")(unpack(packed, strided(levels, stride))[0])
                offsets.append(shifts)
            else:
                y = _conv_norm(y, self.norm, number, features, size, stride, groups)
        if y.shape != x.shape:
            x = _conv_norm(x, self.norm, "_shortcut", outer, 1, self.stride)
        return nn.relu(x + y), tuple(offsets)


class ResNet(Backbone):
    """Without pretrained statistics to freeze, it uses GroupNorm."""

    architecture: ResNetShape

    @property
    def norm(self) -> Norm:
        return FrozenNorm if self.pretrained else GroupNorm

    @nn.nowrap
    def stem(self, x: Array) -> Array:
        x = _conv_norm(x, self.norm, 1, self.architecture.stem, self.architecture.stem_size, 2)
        return nn.relu(nn.max_pool(x, (3, 3), (2, 2), ((1, 1), (1, 1))))

    @nn.nowrap
    def block(self, stage: int, number: int, deformable: bool, name: str) -> nn.Module:
        kind = nn.remat(Block) if self.remat else Block
        return kind(self.architecture, self.norm, stage, 2 if stage and not number else 1, deformable, name=name)

    @nn.nowrap
    def converted(self, tensors: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """From timm or torchvision: kernels turn to HWIO, and each batch norm's four vectors fold into two."""
        params = {}
        for name, value in tensors.items():
            if not name.startswith("fc.") and not name.endswith("num_batches_tracked"):
                for pattern, replacement in _RENAMES.items():
                    name = re.sub(pattern, replacement, name)
                params[name] = value
        for layer in {name.rpartition("/")[0] for name in params}:
            statistics = [f"{layer}/{name}" for name in ("weight", "bias", "running_mean", "running_var")]
            if all(name in params for name in statistics):
                weight, bias, mean, variance = map(params.pop, statistics)
                scale = weight / np.sqrt(variance + _BATCH_NORM_EPSILON)
                params |= {f"{layer}/frozen_scale": scale, f"{layer}/frozen_shift": bias - mean * scale}
            elif np.ndim(params.get(f"{layer}/weight", 0)) == 4:
                params[f"{layer}/kernel"] = params.pop(f"{layer}/weight").transpose(2, 3, 1, 0).copy()
        return params
