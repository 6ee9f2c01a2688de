"""Where a deformable kernel reads: the four cells around each sampling point, and their weights."""

from itertools import product
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from dhd_jax.ops.pyramid import Cells

Pair = tuple[int, int]


class Window(NamedTuple):
    """A convolution's geometry, each as (rows, columns). The default keeps a map's size."""

    size: Pair = (3, 3)
    stride: Pair = (1, 1)
    padding: Pair = (1, 1)
    dilation: Pair = (1, 1)

    def output_size(self, size: Pair) -> Pair:
        height, width = (
            (extent + 2 * padding - dilation * (taps - 1) - 1) // stride + 1
            for extent, taps, stride, padding, dilation in zip(size, *self, strict=True)
        )
        return height, width


def bilinear_corners(
    offsets: Float[Array, "n outputs samples*2"], outputs: Cells, window: Window, groups: int = 1
) -> tuple[Int[Array, "4 n outputs samples"], Float[Array, "4 n outputs samples"]]:
    """The cell and the float32 weight of each corner. One outside its level weighs nothing.

    An output has one sample for each tap and offset group, the groups of a tap side by side. The weights
    are differentiable in the offsets; at a whole position that gives the forward difference.
    """
    taps = np.indices(window.size, np.int32).reshape(2, 1, 1, -1).repeat(groups, axis=3)
    by_group = offsets.astype(jnp.float32).reshape(*offsets.shape[:2], groups, -1, 2)
    shifts = lax.collapse(by_group.transpose(4, 0, 1, 3, 2), 3)
    cells = Cells(*(values[None, :, None] for values in outputs))

    def neighbours(axis: int, position: np.ndarray, extent: np.ndarray) -> list[tuple[Array, Array]]:
        # The fraction is taken before the position is added, so that it loses no bits on a wide map.
        whole = jnp.floor(shifts[axis])
        fraction = shifts[axis] - whole
        low = jnp.clip(whole, -(2**24), 2**24).astype(jnp.int32) + taps[axis] * window.dilation[axis]
        low += position * window.stride[axis] - window.padding[axis]
        return [
            (jnp.clip(at, 0, extent - 1), share * ((at >= 0) & (at < extent)).astype(jnp.float32))
            for at, share in ((low, 1 - fraction), (low + 1, fraction))
        ]

    corners = list(product(neighbours(0, cells.y, cells.height), neighbours(1, cells.x, cells.width)))
    return (
        jnp.stack([cells.start + y * cells.width + x for (y, _), (x, _) in corners]),
        jnp.stack([y_share * x_share for (_, y_share), (_, x_share) in corners]),
    )
