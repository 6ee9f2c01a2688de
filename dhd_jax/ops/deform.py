"""Deformable convolution (Dai et al., 2017; Eq. 2), with an optional mask (Zhu et al., 2019).

The layer is a bilinear gather and a matrix product. The gathered columns are nine times the input, so
the backward pass samples again instead of keeping them, and the CPU works through them in tiles.
"""

from functools import partial

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from dhd_jax.ops import platform
from dhd_jax.ops.pyramid import Levels, cells_of, pack, take_rows
from dhd_jax.ops.sampling import Pair, Window, bilinear_corners

_TILE_ELEMENTS = 2**20  # A few arrays of this size stay in the CPU's last-level cache.
_CORE_TILE_ELEMENTS = 2**17  # And these in a core's own.

Table = Float[Array, "rows c/offset_groups"]
Index = Int[Array, "4 outputs samples"]
Weight = Float[Array, "4 outputs samples"]
Kernel = Float[Array, "groups taps c/groups o/groups"]


def as_pair(value: int | Pair) -> Pair:
    """One number for both axes, or one for each."""
    rows, columns = value if isinstance(value, tuple | list) else (value, value)
    return rows, columns


def deform_conv2d(
    x: Float[Array, "n h w c"],
    offsets: Float[Array, "n oh ow offset_groups*kh*kw*2"],
    kernel: Float[Array, "kh kw c/groups o"],
    *,
    mask: Float[Array, "n oh ow offset_groups*kh*kw"] | None = None,
    stride: int | Pair = 1,
    padding: int | Pair = 0,
    dilation: int | Pair = 1,
) -> Float[Array, "n oh ow o"]:
    """Convolves `x`, reading each tap of the kernel at a shifted position.

    Args:
        x: NHWC features. The result has their type, or the kernel's if they are integers.
        offsets: Shifts in input cells, in torchvision's order: channel `2 * (group * kh * kw + i * kw + j)`
            is dy for tap (i, j) and the next is dx. Their number gives the offset groups.
        kernel: HWIO weights. Their input channels give the weight groups.
        mask: A factor for each sample, in the order of the offsets.
        stride: A number or (rows, columns), like `padding` (zeros on both sides) and `dilation`.

    Raises:
        ValueError: If the shapes do not fit together.
    """
    if not x.ndim == offsets.ndim == kernel.ndim == 4:
        raise ValueError(f"x, offsets and kernel need four axes: {x.shape}, {offsets.shape}, {kernel.shape}")
    window = Window((kernel.shape[0], kernel.shape[1]), as_pair(stride), as_pair(padding), as_pair(dilation))
    _check_shapes(x, offsets, kernel, mask, window)
    return _deform_map(x, offsets, kernel, mask, window)


def _check_shapes(x: Array, offsets: Array, kernel: Array, mask: Array | None, window: Window) -> None:
    if min(*window.stride, *window.dilation) < 1 or min(window.padding) < 0:
        raise ValueError(f"stride and dilation must be positive, and padding not negative: {window}")
    channels, taps = x.shape[3], kernel.shape[0] * kernel.shape[1]
    grid = (len(x), *window.output_size((x.shape[1], x.shape[2])))
    if min(grid) < 1:
        raise ValueError(f"x of shape {x.shape} gives no output for {window}")
    if channels % kernel.shape[2] or kernel.shape[3] % (channels // kernel.shape[2]):
        raise ValueError(f"an HWIO kernel of shape {kernel.shape} cannot split {channels} channels into groups")
    groups, rest = divmod(offsets.shape[3], 2 * taps)
    if offsets.shape[:3] != grid or rest or not groups or channels % groups:
        raise ValueError(
            f"offsets must have shape {(*grid, 2 * taps)}, with the last axis times a number of groups "
            f"that divides {channels}, not {offsets.shape}"
        )
    if mask is not None and mask.shape != (*grid, groups * taps):
        raise ValueError(f"mask must have shape {(*grid, groups * taps)}, not {mask.shape}")


@partial(jax.jit, static_argnums=4)
def _deform_map(x: Array, offsets: Array, kernel: Array, mask: Array | None, window: Window) -> Array:
    floating = jnp.issubdtype(x.dtype, jnp.floating)
    packed, levels = pack([x if floating else x.astype(jnp.result_type(kernel, float))])
    factors = None if mask is None else lax.collapse(mask, 1, 3)
    y = pyramid_deform_conv(packed, lax.collapse(offsets, 1, 3), kernel, levels, factors, window)
    return y.reshape(*offsets.shape[:3], -1)


@partial(jax.jit, static_argnames=("levels", "window"))
def pyramid_deform_conv(
    x: Float[Array, "n cells c"],
    offsets: Float[Array, "n outputs offset_groups*taps*2"],
    kernel: Float[Array, "kh kw c/groups o"],
    levels: Levels,
    mask: Float[Array, "n outputs offset_groups*taps"] | None = None,
    window: Window = Window(),
) -> Float[Array, "n outputs o"]:
    """`deform_conv2d` on each level of a packed array."""
    (images, cells, channels), taps = x.shape, kernel.shape[0] * kernel.shape[1]
    groups, offset_groups = channels // kernel.shape[2], offsets.shape[2] // (2 * taps)
    outputs = cells_of(levels, tuple(map(window.output_size, levels)))
    cell, weight = bilinear_corners(offsets, outputs, window, offset_groups)
    if mask is not None:
        by_tap = mask.astype(jnp.float32).reshape(1, images, -1, offset_groups, taps).swapaxes(3, 4)
        weight *= lax.collapse(by_tap, 3)
    image, sample = (lax.broadcasted_iota(jnp.int32, cell.shape, axis) for axis in (1, 3))
    index = (image * cells + cell) * offset_groups + sample % offset_groups
    matrices = kernel.astype(x.dtype).reshape(taps, kernel.shape[2], groups, -1).transpose(2, 0, 1, 3)
    table = x.reshape(-1, channels // offset_groups)
    y = _sampled_product(table, lax.collapse(index, 1, 3), lax.collapse(weight, 1, 3), matrices)
    return y.reshape(images, -1, kernel.shape[3])


def _tile_count(table: Table, index: Index, kernel: Kernel) -> int:
    """How many tiles to use; one that divides the outputs saves padding them."""
    if not platform.on_cpu():
        return 1
    # Every tile reads the whole kernel and adds to its gradient, so a tile smaller than that gains nothing.
    elements = min(max(_CORE_TILE_ELEMENTS, kernel.size), _TILE_ELEMENTS) if platform.on_one_core() else _TILE_ELEMENTS
    least = min(-(-index[0].size * table.shape[1] // elements), index.shape[1])
    return next((count for count in range(least, 2 * least) if index.shape[1] % count == 0), least)


def _split(x: Array, count: int, axis: int) -> Array:
    """Cuts `axis` into `count` tiles on a new first axis, padding the last with zeros."""
    x = jnp.pad(x, [(0, -size % count if at == axis else 0) for at, size in enumerate(x.shape)])
    return jnp.moveaxis(x.reshape(*x.shape[:axis], count, -1, *x.shape[axis + 1 :]), axis, 0)


def _tiled_corners(index: Index, weight: Weight, count: int) -> tuple[Array, Array]:
    return lax.collapse(_split(index, count, 1), 2), lax.collapse(_split(weight, count, 1), 2)


def _columns(samples: Float[Array, "samples _"], kernel: Kernel) -> Float[Array, "groups outputs _"]:
    """One tile's samples, as a matrix for each weight group."""
    groups, taps, channels, _ = kernel.shape
    by_group = samples.astype(kernel.dtype).reshape(-1, taps, groups, channels)
    return lax.collapse(by_group.transpose(2, 0, 1, 3), 2)


@jax.custom_vjp
def _sampled_product(table: Table, index: Index, weight: Weight, kernel: Kernel) -> Float[Array, "outputs _ _"]:
    precise = jnp.promote_types(table.dtype, jnp.float32)

    def tile(corners: tuple[Array, Array]) -> Array:
        rows, shares = corners

        def corner(at: int | Array) -> Array:
            return take_rows(table, rows[at]).astype(precise) * shares[at][:, None].astype(precise)

        # XLA's CPU back end vectorises a loop that holds one gather, but not a fusion of four.
        samples = lax.fori_loop(1, 4, lambda at, sum_: sum_ + corner(at), corner(0), unroll=not platform.on_cpu())
        return (_columns(samples, kernel) @ lax.collapse(kernel, 1, 3)).swapaxes(0, 1)

    tiles = lax.map(tile, _tiled_corners(index, weight, _tile_count(table, index, kernel)))
    return lax.collapse(tiles, 0, 2)[: index.shape[1]]


def _forward(*inputs: Array) -> tuple[Array, tuple[Array, ...]]:
    return _sampled_product(*inputs), inputs


def _backward(inputs: tuple[Array, ...], dy: Array) -> tuple[Table, None, Weight, Kernel]:
    table, index, weight, kernel = inputs
    precise, count = jnp.promote_types(table.dtype, jnp.float32), _tile_count(table, index, kernel)
    transposed = lax.collapse(kernel, 1, 3).mT

    def tile(sums: tuple[Table, Array], part: tuple[Array, ...]) -> tuple[tuple[Table, Array], Array]:
        (d_table, d_kernel), (index, weight, dy) = sums, part
        d_columns = jnp.matmul(dy.swapaxes(0, 1), transposed, preferred_element_type=precise)
        d_samples = d_columns.reshape(len(kernel), len(dy), *kernel.shape[1:3]).transpose(1, 2, 0, 3)
        d_samples = d_samples.reshape(-1, table.shape[1])

        def corner(sums: tuple[Table, Array], at: tuple[Array, Array]) -> tuple[tuple[Table, Array], Array]:
            (d_table, samples), rows, share = sums, at[0], at[1][:, None].astype(precise)
            values = take_rows(table, rows).astype(precise)
            d_table = d_table.at[rows].add(d_samples * share, mode="promise_in_bounds", wrap_negative_indices=False)
            return (d_table, samples + values * share), jnp.einsum("sc,sc->s", values, d_samples)

        start = d_table, jnp.zeros_like(d_samples)
        (d_table, samples), d_weight = lax.scan(corner, start, (index, weight), unroll=not platform.on_cpu())
        # Summed transposed, so that it is dy and not the much larger columns that XLA has to turn.
        d_kernel += jnp.matmul(dy.transpose(1, 2, 0), _columns(samples, kernel), preferred_element_type=precise)
        return (d_table, d_kernel), d_weight

    zeros = jnp.zeros_like(table, precise), jnp.zeros_like(transposed, precise)
    parts = *_tiled_corners(index, weight, count), _split(dy, count, 0)
    (d_table, d_kernel), d_weight = lax.scan(tile, zeros, parts)
    d_weight = d_weight.swapaxes(0, 1).reshape(4, -1, index.shape[2])[:, : index.shape[1]]
    d_kernel = d_kernel.mT.reshape(kernel.shape)
    return d_table.astype(table.dtype), None, d_weight.astype(weight.dtype), d_kernel.astype(kernel.dtype)


_sampled_product.defvjp(_forward, _backward)
