"""The Linen layers that the networks are made of. Weights are float32; features keep their input's type."""

import math

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from dhd_jax.ops.conv import conv2d, pyramid_conv
from dhd_jax.ops.deform import as_pair, deform_conv2d, pyramid_deform_conv
from dhd_jax.ops.norm import group_norm
from dhd_jax.ops.pyramid import Levels, pack, unpack
from dhd_jax.ops.sampling import Pair, Window

Initializer = nn.initializers.Initializer
HEAD_INIT = nn.initializers.normal(0.01)


def _per_channel(values: Float[Array, " c"], like: Array) -> Array:
    return values.astype(like.dtype).reshape((1,) * (like.ndim - 1) + (-1,))


class Conv(nn.Module):
    """A convolution padded by half its kernel, on an NHWC map or, given `levels`, a packed pyramid."""

    features: int
    size: int = 3
    stride: int = 1
    groups: int = 1
    use_bias: bool = True
    kernel_init: Initializer = HEAD_INIT
    bias_init: Initializer = nn.initializers.zeros

    @nn.compact
    def __call__(self, x: Array, levels: Levels | None = None) -> Array:
        shape = (self.size, self.size, x.shape[-1] // self.groups, self.features)
        kernel = self.param("kernel", self.kernel_init, shape)
        y = conv2d(x, kernel, self.stride) if levels is None else pyramid_conv(x, kernel, levels, self.stride)
        return y + _per_channel(self.param("bias", self.bias_init, (self.features,)), y) if self.use_bias else y


class FrozenNorm(nn.Module):
    """Batch normalisation with fixed statistics, which leave a scale and a shift. Training never changes it."""

    @nn.compact
    def __call__(self, x: Array) -> Array:
        scale = self.param("frozen_scale", nn.initializers.ones, x.shape[-1:])
        shift = self.param("frozen_shift", nn.initializers.zeros, x.shape[-1:])
        return x * _per_channel(scale, x) + _per_channel(shift, x)


def norm_groups(channels: int) -> int:
    """32, or fewer where they would be under four channels."""
    return math.gcd(32, channels // 4)


class GroupNorm(nn.Module):
    """Called like `Conv`."""

    @nn.compact
    def __call__(self, x: Array, levels: Levels | None = None) -> Array:
        scale = self.param("scale", nn.initializers.ones, x.shape[-1:])
        bias = self.param("bias", nn.initializers.zeros, x.shape[-1:])
        groups = norm_groups(x.shape[-1])
        if levels is not None:
            return group_norm(x, scale, bias, levels, groups)
        packed, levels = pack([x])
        return unpack(group_norm(packed, scale, bias, levels, groups), levels)[0]


class PyramidDeformConv(nn.Module):
    """The networks' unmodulated 3x3 deformable layer. Returns its output and its float32 offsets."""

    features: int
    stride: int = 1
    groups: int = 1
    kernel_init: Initializer = HEAD_INIT

    @nn.compact
    def __call__(
        self, x: Float[Array, "n cells c"], levels: Levels
    ) -> tuple[Float[Array, "n cells o"], Float[Array, "n cells 18"]]:
        predictor = Conv(18, stride=self.stride, kernel_init=nn.initializers.zeros, name="offsets")
        offsets = predictor(x.astype(jnp.float32), levels)
        kernel = self.param("kernel", self.kernel_init, (3, 3, x.shape[-1] // self.groups, self.features))
        return pyramid_deform_conv(x, offsets, kernel, levels, window=Window(stride=as_pair(self.stride))), offsets


class DeformConv(nn.Module):
    """A deformable convolution that predicts its own offsets, and starts as a plain convolution.

    The offsets it used are sown as `intermediates/offsets`.

    Attributes:
        features: Output channels.
        kernel_size: A number or (rows, columns), like `stride`, `padding` and `dilation`.
        padding: Zeros on both sides. None keeps the size of the map, for an odd kernel at stride 1.
        groups: Weight groups.
        offset_groups: How many groups of input channels are sampled at positions of their own.
        modulated: Also predict a factor 2 * sigmoid(.) for each sample, which starts at 1.
        dtype: The type to compute in, by default the input's. Offsets are float32 regardless.
    """

    features: int
    kernel_size: int | Pair = 3
    stride: int | Pair = 1
    padding: int | Pair | None = None
    dilation: int | Pair = 1
    groups: int = 1
    offset_groups: int = 1
    modulated: bool = False
    use_bias: bool = True
    dtype: jnp.dtype | None = None
    kernel_init: Initializer = nn.linear.default_kernel_init

    @nn.compact
    def __call__(self, x: Float[Array, "n h w c"]) -> Float[Array, "n oh ow features"]:
        if x.shape[-1] % self.groups:
            raise ValueError(f"{x.shape[-1]} input channels do not split into {self.groups} groups")
        size, stride, dilation = as_pair(self.kernel_size), as_pair(self.stride), as_pair(self.dilation)
        half = dilation[0] * (size[0] - 1) // 2, dilation[1] * (size[1] - 1) // 2
        padding = half if self.padding is None else as_pair(self.padding)
        samples = self.offset_groups * size[0] * size[1]
        predicted = nn.Conv(
            samples * (3 if self.modulated else 2),
            size,
            stride,
            [(amount, amount) for amount in padding],
            kernel_dilation=dilation,
            kernel_init=nn.initializers.zeros,
            name="offset_conv",
        )(x.astype(jnp.float32))
        offsets = predicted[..., : 2 * samples]
        mask = 2 * nn.sigmoid(predicted[..., 2 * samples :]) if self.modulated else None
        self.sow("intermediates", "offsets", offsets)
        kernel = self.param("kernel", self.kernel_init, (*size, x.shape[-1] // self.groups, self.features))
        x = x.astype(self.dtype or x.dtype)
        y = deform_conv2d(x, offsets, kernel, mask=mask, stride=stride, padding=padding, dilation=dilation)
        if self.use_bias:
            y += _per_channel(self.param("bias", nn.initializers.zeros, (self.features,)), y)
        return y
