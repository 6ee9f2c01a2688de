"""Feature maps of several sizes, packed into one array.

A packed array is (batch, cells, channels): each level's cells in row-major order, finest level first.
Layers that share their weights across levels then run once. A single map is a pyramid of one level.
"""

from collections.abc import Sequence
from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float, Int

from dhd_jax.ops.products import unfused

Levels = tuple[tuple[int, int], ...]
"""The (height, width) of each level."""


class Cells(NamedTuple):
    """Where each cell of a packed array lies: its position, and its level's size and first cell."""

    level: Int[np.ndarray, " cells"]
    y: Int[np.ndarray, " cells"]
    x: Int[np.ndarray, " cells"]
    height: Int[np.ndarray, " cells"]
    width: Int[np.ndarray, " cells"]
    start: Int[np.ndarray, " cells"]


def level_slices(levels: Levels) -> list[slice]:
    """The cells that each level takes up."""
    ends = np.cumsum([height * width for height, width in levels]).tolist()
    return [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]


def cells_of(levels: Levels, grids: Levels | None = None) -> Cells:
    """The cells of `levels`; or those of `grids`, the outputs or tiles of an operation that reads `levels`."""
    parts = []
    for level, (size, span) in enumerate(zip(levels, level_slices(levels), strict=True)):
        y, x = np.indices((grids or levels)[level]).reshape(2, -1)
        parts.append(np.broadcast_arrays(level, y, x, *size, span.start))
    return Cells(*np.concatenate(parts, axis=1).astype(np.int32))


def strided(levels: Levels, stride: int) -> Levels:
    """What a padded convolution of this stride leaves of each level."""
    return tuple((-(-height // stride), -(-width // stride)) for height, width in levels)


def anchor_points(levels: Levels, finest: int) -> tuple[Float[np.ndarray, "cells 2"], Float[np.ndarray, " cells"]]:
    """Each cell's (x, y) centre in image pixels, and its stride, which is `finest` on the first level."""
    cells = cells_of(levels)
    strides = (finest << cells.level).astype(np.float32)
    return (np.stack([cells.x, cells.y], axis=1).astype(np.float32) + 0.5) * strides[:, None], strides


def pack(maps: Sequence[Float[Array, "n _ _ c"]]) -> tuple[Float[Array, "n cells c"], Levels]:
    """Joins NHWC maps into a packed array."""
    rows = [lax.collapse(level, 1, 3) for level in maps]
    return jnp.concatenate(rows, axis=1), tuple((level.shape[1], level.shape[2]) for level in maps)


def unpack(x: Float[Array, "n cells c"], levels: Levels) -> list[Float[Array, "n _ _ c"]]:
    """Splits a packed array into NHWC maps."""
    spans = level_slices(levels)
    return [x[:, span].reshape(len(x), *size, -1) for span, size in zip(spans, levels, strict=True)]


def take_rows(table: Float[Array, "rows c"], index: Int[Array | np.ndarray, "..."]) -> Float[Array, "... c"]:
    """`table[index]` for indices known to be in range, in the form that XLA vectorises."""
    numbers = lax.GatherDimensionNumbers((index.ndim,), (0,), (0,))
    return lax.gather(table, index[..., None], numbers, (1, table.shape[1]), mode="promise_in_bounds")


def read_windows(
    x: Float[Array, "n cells c"], cells: Cells, size: int, step: int, padding: int, groups: int, axis: int = 0
) -> Float[Array, "_ _ _ c/groups"]:
    """The square window at `step * (y, x) - padding` for each of `cells`, with zeros outside the level.

    The result is (groups, n * windows, channels), with the window's own cells on a new axis at `axis`.
    """
    dy, dx = np.indices((size, size), np.int32).reshape(2, -1, 1) - padding
    row, column = cells.y * step + dy, cells.x * step + dx
    inside = (row >= 0) & (row < cells.height) & (column >= 0) & (column < cells.width)
    cell = (cells.start + row * cells.width + column)[:, None, None]
    image, group = np.arange(len(x), dtype=np.int32), np.arange(groups, dtype=np.int32)
    index = (image[:, None] * x.shape[1] + cell) * groups + group[:, None, None]
    index = np.where(inside[:, None, None], index, -1).reshape(size * size, groups, -1)
    index = np.moveaxis(index, 0, axis)
    rows = unfused(_rows_or_zeros, x.reshape(-1, x.shape[2] // groups), jnp.asarray(index.ravel()))
    return rows.reshape(*index.shape, -1)


def _rows_or_zeros(table: Float[Array, "rows c"], index: Int[Array, " count"]) -> Float[Array, "count c"]:
    return jnp.where(index[:, None] < 0, 0, take_rows(table, index.clip(0)))
