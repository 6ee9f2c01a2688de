"""ResNet and ResNeXt, with the stride on the 3x3 convolution. Modules are named as in timm."""

from dataclasses import dataclass

import flax.linen as nn
from jaxtyping import Array, Float

from dhd_jax.models.layers import Conv, FrozenNorm, GroupNorm


@dataclass(frozen=True)
class Architecture:
    """Blocks in each stage; the first stage's inner and output channels, which double at each later one."""

    blocks: tuple[int, int, int, int]
    imagenet: str | None
    inner: int = 64
    outer: int = 64
    groups: int = 1
    bottleneck: bool = False
    stem: int = 64
    stem_size: int = 7


ARCHITECTURES = {
    "resnet10_slim": Architecture((1, 1, 1, 1), None, 16, 16, stem=16, stem_size=3),
    "resnet18": Architecture((2, 2, 2, 2), "timm/resnet18.a1_in1k"),
    "resnet34": Architecture((3, 4, 6, 3), "timm/resnet34.a1_in1k"),
    "resnet50": Architecture((3, 4, 6, 3), "timm/resnet50.a1_in1k", 64, 256, 1, True),
    "resnet101": Architecture((3, 4, 23, 3), "timm/resnet101.a1h_in1k", 64, 256, 1, True),
    "resnext50_32x4d": Architecture((3, 4, 6, 3), "timm/resnext50_32x4d.a1h_in1k", 128, 256, 32, True),
    "resnext101_32x8d": Architecture((3, 4, 23, 3), "timm/resnext101_32x8d.tv_in1k", 256, 256, 32, True),
}
Norm = type[FrozenNorm] | type[GroupNorm]


def _conv_norm(x: Array, norm: Norm, suffix: object, features: int, size: int, stride: int, groups: int = 1) -> Array:
    conv = Conv(features, size, stride, groups, False, nn.initializers.he_normal(), name=f"conv{suffix}")
    return norm(name=f"bn{suffix}")(conv(x))


class Block(nn.Module):
    """One residual block of `stage`, counted from 0."""

    architecture: Architecture
    norm: Norm
    stage: int
    stride: int

    @nn.compact
    def __call__(self, x: Array) -> Array:
        inner, outer = self.architecture.inner << self.stage, self.architecture.outer << self.stage
        layers = [(inner, 3, self.stride, 1), (outer, 3, 1, 1)]
        if self.architecture.bottleneck:
            layers = [(inner, 1, 1, 1), (inner, 3, self.stride, self.architecture.groups), (outer, 1, 1, 1)]
        y = x
        for number, layer in enumerate(layers, 1):
            y = _conv_norm(y if number == 1 else nn.relu(y), self.norm, number, *layer)
        if y.shape != x.shape:
            x = _conv_norm(x, self.norm, "_shortcut", outer, 1, self.stride)
        return nn.relu(x + y)


class ResNet(nn.Module):
    """Returns C3, C4 and C5. Without pretrained statistics to freeze, it uses GroupNorm."""

    architecture: Architecture
    pretrained: bool = True
    remat: bool = False

    @nn.compact
    def __call__(self, x: Float[Array, "n h w 3"]) -> list[Array]:
        norm = FrozenNorm if self.pretrained else GroupNorm
        block = nn.remat(Block) if self.remat else Block
        x = _conv_norm(x, norm, 1, self.architecture.stem, self.architecture.stem_size, 2)
        x = nn.relu(nn.max_pool(x, (3, 3), (2, 2), ((1, 1), (1, 1))))
        stages = []
        for stage, count in enumerate(self.architecture.blocks):
            for number in range(count):
                stride = 2 if stage and not number else 1
                x = block(self.architecture, norm, stage, stride, name=f"layer{stage + 1}_{number}")(x)
            stages.append(x)
        return stages[1:]
