"""Plain and grouped convolution, padded by half the kernel as in PyTorch.

Accelerators get XLA's own convolution. On the CPU its gradients are slow, a grouped one's by a factor
of a hundred, so there a layer is written as matrix products.
"""

import math
from functools import partial

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from dhd_jax.ops import platform
from dhd_jax.ops.products import product
from dhd_jax.ops.pyramid import Levels, cells_of, level_slices, pack, read_windows, strided, unpack
from dhd_jax.ops.winograd import TILE, winograd_conv

_NARROWEST_PRODUCT = 32
_CHANNELS_PER_TILE = 12  # With fewer tiles than this allows, transforming the kernel costs more than it saves.


def conv2d(
    x: Float[Array, "n h w c"], kernel: Float[Array, "k k c/groups o"], stride: int = 1
) -> Float[Array, "n h/stride w/stride o"]:
    """Convolves with a square kernel of odd size, in the type of `x`."""
    packed, levels = pack([x])
    return unpack(pyramid_conv(packed, kernel, levels, stride), strided(levels, stride))[0]


@partial(jax.jit, static_argnums=(2, 3))
def pyramid_conv(
    x: Float[Array, "n cells c"], kernel: Float[Array, "k k c/groups o"], levels: Levels, stride: int = 1
) -> Float[Array, "n _ o"]:
    """`conv2d` on each level of a packed array."""
    size, groups = len(kernel), x.shape[2] // kernel.shape[2]
    if size == stride == groups == 1:
        return product(x, kernel[0, 0])
    if not platform.on_cpu() or size > 3:
        return pack([_xla_conv(level, kernel, stride) for level in unpack(x, levels)])[0]
    blocks = _merge_groups(kernel, groups)
    tiles = len(x) * level_slices(strided(levels, TILE))[-1].stop
    if size == 3 and stride == 1 and tiles * _CHANNELS_PER_TILE >= blocks.shape[2]:
        return winograd_conv(x.astype(jnp.float32), blocks.astype(jnp.float32), levels).astype(x.dtype)
    outputs = cells_of(levels, strided(levels, stride))
    windows = read_windows(x, outputs, size, stride, size // 2, blocks.shape[1], axis=2)
    if blocks.shape[1] == 1:
        return product(windows.reshape(len(x), len(outputs.y), -1), lax.collapse(blocks, 0, 3))
    y = lax.collapse(windows, 2) @ lax.collapse(blocks.astype(x.dtype).swapaxes(0, 1), 1, 3)
    return y.swapaxes(0, 1).reshape(len(x), -1, kernel.shape[3])


def _xla_conv(x: Array, kernel: Array, stride: int) -> Array:
    return lax.conv_general_dilated(
        x,
        kernel.astype(x.dtype),
        (stride, stride),
        [(len(kernel) // 2,) * 2] * 2,
        dimension_numbers=("NHWC", "HWIO", "NHWC"),
        feature_group_count=x.shape[3] // kernel.shape[2],
    )


def _merge_groups(kernel: Float[Array, "k k c o"], groups: int) -> Float[Array, "k*k blocks _ _"]:
    """Joins narrow groups into block-diagonal matrices, wide enough for a fast product."""
    size, _, channels, outputs = kernel.shape
    if groups == 1:
        return kernel.reshape(size * size, 1, channels, outputs)
    joined = math.gcd(groups, max(1, _NARROWEST_PRODUCT // channels))
    split = kernel.reshape(size * size, channels, groups // joined, 1, joined, outputs // groups)
    diagonal = jnp.eye(joined, dtype=bool)[None, None, :, None, :, None]
    blocks = jnp.where(diagonal, split.transpose(0, 2, 3, 1, 4, 5), 0)
    return blocks.reshape(size * size, groups // joined, joined * channels, -1)
