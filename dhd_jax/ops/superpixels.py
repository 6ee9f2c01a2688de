"""SLIC superpixels (Achanta et al., 2012) in fixed shapes, and what is measured over them."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

Labels = Int[Array, "h w"]
_ROUNDS = 4


def segment_means(values: Float[Array, "h w c"], labels: Labels, count: int) -> Float[Array, "count c"]:
    """Zero for a label that no pixel has."""
    rows = jnp.concatenate([values, jnp.ones_like(values[..., :1])], axis=-1).reshape(labels.size, -1)
    sums = jax.ops.segment_sum(rows, labels.ravel(), count)
    return sums[:, :-1] / jnp.maximum(sums[:, -1:], 1)


def slic(colours: Float[Array, "h w c"], side: int, compactness: float) -> Labels:
    """Clusters that start as squares of `side`, which divides h and w. They are not forced to be connected.

    A distance of `side` pixels counts as much as one of `compactness` in colour. A pixel joins its own square's
    cluster or one of the eight around it, and a cluster keeps its square's middle pixel, so none is ever empty.
    """
    height, width, _ = colours.shape
    rows, columns = height // side, width // side
    y, x = np.indices((height, width))
    points = jnp.concatenate([colours, np.dstack([y, x]).astype(np.float32) * (compactness / side)], axis=-1)

    def by_square(values: Array) -> Array:
        return lax.collapse(lax.collapse(values.reshape(rows, side, columns, side, -1).swapaxes(1, 2), 2, 4), 0, 2)

    row, column = np.indices((rows, columns)).reshape(2, -1, 1)
    down, across = np.indices((3, 3)).reshape(2, 1, -1) - 1
    nearby = ((row + down).clip(0, rows - 1) * columns + (column + across).clip(0, columns - 1)).astype(np.int32)
    own = (y // side * columns + x // side).astype(np.int32)
    middle, squares = (y % side == side // 2) & (x % side == side // 2), by_square(points)

    def reassign(_: int, labels: Labels) -> Labels:
        centres = segment_means(points, labels, rows * columns)[nearby]
        nearest = ((squares[:, :, None] - centres[:, None]) ** 2).sum(axis=3).argmin(axis=2)
        chosen = jnp.take_along_axis(nearby, nearest, axis=1).reshape(rows, columns, side, side)
        return jnp.where(middle, own, chosen.swapaxes(1, 2).reshape(height, width))

    return lax.fori_loop(0, _ROUNDS, reassign, jnp.asarray(own))


def neighbours(labels: Labels, count: int) -> Bool[Array, "count count"]:
    """Which superpixels share an edge."""
    touching = jnp.zeros((count, count), bool).at[labels[1:], labels[:-1]].set(True)
    touching = touching.at[labels[:, 1:], labels[:, :-1]].set(True)
    return (touching | touching.T) & ~jnp.eye(count, dtype=bool)


def overlaps(labels: Labels, count: int, grid: tuple[int, int]) -> Float[Array, "count cells"]:
    """The share of each superpixel in each cell of a grid over the image, so that a product with it pools."""
    y, x = (
        index * cells // size for index, cells, size in zip(np.indices(labels.shape), grid, labels.shape, strict=True)
    )
    pixels = jnp.zeros((count, grid[0] * grid[1])).at[labels, y * grid[1] + x].add(1)
    return pixels / pixels.sum(axis=1, keepdims=True)
