"""The parts of an FCOS head. All work on a packed pyramid, so levels share their weights."""

import math
from typing import NamedTuple

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from dhd_jax.models.layers import Conv, GroupNorm, PyramidDeformConv
from dhd_jax.ops.pyramid import Levels, cells_of

Features = Float[Array, "n cells width"]
Offsets = tuple[Float[Array, "n cells 18"], ...]


class Towers(NamedTuple):
    """What a branch computes: features for each task, and the offsets of each deformable layer."""

    classification: Features
    regression: Features
    offsets: Offsets


class Tower(nn.Module):
    """`depth` plain layers."""

    depth: int

    @nn.compact
    def __call__(self, x: Features, levels: Levels) -> Features:
        for layer in range(self.depth):
            x = Conv(x.shape[-1], use_bias=False, name=f"conv{layer}")(x, levels)
            x = nn.relu(GroupNorm(name=f"norm{layer}")(x, levels))
        return x


class Branch(nn.Module):
    """An R, H or D head: deformable layers that feed two plain towers, `depth` layers in all."""

    depth: int
    deform_layers: int

    @nn.compact
    def __call__(self, x: Features, levels: Levels) -> Towers:
        offsets = []
        for layer in range(self.deform_layers):
            x, shifts = PyramidDeformConv(x.shape[-1], name=f"deform{layer}")(x, levels)
            x = nn.relu(GroupNorm(name=f"norm{layer}")(x, levels))
            offsets.append(shifts)
        plain = self.depth - self.deform_layers
        classification = Tower(plain, name="classification")(x, levels)
        return Towers(classification, Tower(plain, name="regression")(x, levels), tuple(offsets))


class Classifier(nn.Module):
    """Float32 class logits, which start at a probability of 0.01."""

    classes: int

    @nn.compact
    def __call__(self, x: Features, levels: Levels) -> Float[Array, "n cells classes"]:
        prior = nn.initializers.constant(-math.log(99))
        return Conv(self.classes, bias_init=prior, name="conv")(x.astype(jnp.float32), levels)


class Regressor(nn.Module):
    """Float32 distances to a box's four sides, in strides, and the centerness logit."""

    @nn.compact
    def __call__(self, x: Features, levels: Levels) -> tuple[Float[Array, "n cells 4"], Float[Array, "n cells"]]:
        bias = nn.initializers.constant(jnp.array([4.0, 4.0, 4.0, 4.0, 0.0]))
        y = Conv(5, bias_init=bias, name="conv")(x.astype(jnp.float32), levels)
        scales = self.param("scales", nn.initializers.ones, (len(levels),))
        return nn.relu(y[..., :4] * scales[cells_of(levels).level][None, :, None]), y[..., 4]
