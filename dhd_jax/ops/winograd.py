"""3x3 convolution by Winograd's F(4x4, 3x3), which needs a quarter of the multiplications.

Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks": a 4x4 tile of the output is
A^T [(G k G^T) * (B^T d B)] A, for the 6x6 input window d. The whole layer is two
gathers, and matrix products between them.
"""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Float

from dhd_jax.cores import largest_divisor
from dhd_jax.ops import platform
from dhd_jax.ops.products import transposed_product, unfused
from dhd_jax.ops.pyramid import Cells, Levels, cells_of, level_slices, read_windows, strided, take_rows

TILE = 4
WINDOW = TILE + 2
_PART_ELEMENTS = 2**18  # A spectrum of this size stays in a core's own cache.


def _transforms() -> list[np.ndarray]:
    """Toom-Cook's A^T, G and B^T. These points round several times less than 0, +-1, +-2."""
    points = np.array([0, 2 / 3, -2 / 3, 3 / 2, -3 / 2])

    def evaluate(terms: int) -> np.ndarray:  # A polynomial's values at the points and at infinity.
        return np.vstack([np.vander(points, terms, increasing=True), np.eye(terms)[-1]])

    factors = evaluate(TILE).T, evaluate(3), np.linalg.inv(evaluate(WINDOW)).T
    return [factor.astype(np.float32) for factor in factors]


_OUTPUT, _KERNEL, _INPUT = _transforms()
Packed = Float[Array, "n cells _"]
Kernel = Float[Array, "9 groups c o"]


def _tiles(levels: Levels) -> Cells:
    return cells_of(levels, strided(levels, TILE))


def _transform(matrix: np.ndarray, x: Array) -> Array:
    """M d M^T, for the square d that the first axis holds."""
    rows, columns = matrix.shape
    half = (matrix @ x.reshape(columns, -1)).reshape(rows, columns, -1)
    return (np.broadcast_to(matrix, (rows, rows, columns)) @ half).reshape(-1, *x.shape[1:])


def _input_spectrum(x: Packed, levels: Levels, groups: int) -> Float[Array, "36 groups tiles c"]:
    return _transform(_INPUT, read_windows(x, _tiles(levels), WINDOW, TILE, 1, groups))


def _to_cells(spectrum: Float[Array, "36 groups tiles o"], levels: Levels) -> Packed:
    """Transforms products back, and puts each tile's cells in their places."""
    _, groups, tiles, channels = spectrum.shape
    grids, cells = strided(levels, TILE), cells_of(levels)
    spans = level_slices(grids)
    first, across = np.array([span.start for span in spans]), np.array(grids)[:, 1]
    tile = first[cells.level] + cells.y // TILE * across[cells.level] + cells.x // TILE
    place = cells.y % TILE * TILE + cells.x % TILE
    image = np.arange(0, tiles, spans[-1].stop)[:, None, None]
    index = (place[:, None] * groups + np.arange(groups)) * tiles + image + tile[:, None]
    rows = _transform(_OUTPUT, spectrum).reshape(-1, channels)
    values = unfused(take_rows, rows, jnp.asarray(index.ravel(), jnp.int32))
    return values.reshape(*index.shape[:2], -1)


def _in_parts(x: Packed, weights: Float[Array, "36 groups c o"], levels: Levels) -> Float[Array, "parts _ cells _"]:
    """Cuts a batch into parts whose spectra stay in the cache, but are not much smaller than the kernel's."""
    if not platform.on_one_core():
        return x[None]
    _, groups, channels, outputs = weights.shape
    each = WINDOW**2 * len(_tiles(levels).y) * groups * max(channels, outputs)
    images = largest_divisor(len(x), max(_PART_ELEMENTS, weights.size) // each)
    return x.reshape(-1, images, *x.shape[1:])


@partial(jax.custom_vjp, nondiff_argnums=(2,))
def winograd_conv(x: Packed, kernel: Kernel, levels: Levels) -> Packed:
    """A float32 3x3 convolution of stride 1 and padding 1 on every level."""
    weights = _transform(_KERNEL, kernel)

    def part(x: Packed) -> Packed:
        return _to_cells(_input_spectrum(x, levels, kernel.shape[1]) @ weights, levels)

    return lax.collapse(lax.map(part, _in_parts(x, weights, levels)), 0, 2)


def _forward(x: Packed, kernel: Kernel, levels: Levels) -> tuple[Packed, tuple[Packed, Kernel]]:
    return winograd_conv(x, kernel, levels), (x, kernel)


def _backward(levels: Levels, saved: tuple[Packed, Kernel], dy: Packed) -> tuple[Packed, Kernel]:
    # dx is the convolution of dy with the reversed kernel, and dk is the gradient of <x, dx> in that
    # kernel. So the two share dy's spectrum, and neither needs a scatter.
    x, kernel = saved
    groups, weights = kernel.shape[1], _transform(_KERNEL[:, ::-1], kernel)

    def part(dk: Array, pair: tuple[Array, ...]) -> tuple[Array, Packed]:
        spectrum = _input_spectrum(pair[1], levels, groups)
        dx = jnp.einsum("fgto,fgco->fgtc", spectrum, weights)
        tiles = _transform(_OUTPUT.T, read_windows(pair[0], _tiles(levels), TILE, TILE, 0, groups))
        return dk + transposed_product(tiles, spectrum), _to_cells(dx, levels)

    dk, dx = lax.scan(part, jnp.zeros_like(weights), tuple(_in_parts(side, weights, levels) for side in (x, dy)))
    return lax.collapse(dx, 0, 2), _transform(_KERNEL[:, ::-1].T, dk)


winograd_conv.defvjp(_forward, _backward)
