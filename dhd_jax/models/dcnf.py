"""Deep convolutional neural fields (Liu, Shen and Lin, 2015): depth from one image, a value for each superpixel."""

from functools import partial
from typing import NamedTuple

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float, Int

from dhd_jax.models.backbone import Images
from dhd_jax.models.catalogue import make_backbone
from dhd_jax.models.fpn import FPN
from dhd_jax.models.layers import Conv
from dhd_jax.models.network import Network
from dhd_jax.ops import superpixels
from dhd_jax.ops.crf import most_likely
from dhd_jax.ops.pyramid import level_slices

_MOST_CELLS = 24, 32  # Of the finest level, along the short and the long side. The solve is cubic in the superpixels.
_SIDE, _SUPERPIXELS_PER_CELL = 5, 0.8  # Both along one axis.
_COMPACTNESS = 0.15
_BINS = 8
_SHARPNESS = 10.0, 2.0, 2.0  # The gamma of colour, histogram and texture.


class Field(NamedTuple):
    """Each image's CRF over log metres."""

    labels: Int[Array, "n h w"]
    unary: Float[Array, "n nodes"]
    ties: Float[Array, "n nodes nodes"]

    def log_depth(self) -> Float[Array, "n h w"]:
        """The prediction, at the resolution of `labels`."""
        return jax.vmap(lambda labels, unary, ties: most_likely(unary, ties)[labels])(*self)


def similarities(
    colours: Float[Array, "h w 3"], labels: Int[Array, "h w"], count: int
) -> Float[Array, "3 nodes nodes"]:
    """exp(-gamma |a - b|) between neighbours: of mean colours, colour histograms and local binary patterns."""
    bins = jax.nn.one_hot((colours * _BINS).astype(jnp.int32).clip(0, _BINS - 1), _BINS).reshape(*labels.shape, -1)
    grey = colours.mean(axis=2)
    around = jnp.pad(grey, 1, "edge")
    brighter = jnp.stack([around[y : y + len(grey), x : x + grey.shape[1]] > grey + 0.01 for y, x in np.ndindex(3, 3)])
    features = colours, bins / 3**0.5, jax.nn.one_hot(brighter.sum(axis=0), 9)

    def alike(values: Array, sharpness: float) -> Array:
        means = superpixels.segment_means(values, labels, count)
        lengths = (means**2).sum(axis=1)
        squared = lengths[:, None] + lengths[None] - 2 * jnp.matmul(means, means.T, precision="highest")
        return jnp.exp(-sharpness * jnp.sqrt(jnp.maximum(squared, 0)))

    return jnp.where(superpixels.neighbours(labels, count)[None], jnp.stack(list(map(alike, features, _SHARPNESS))), 0)


class DCNF(Network):
    """Features are pooled over each superpixel, and joined by the whole image's and by the superpixel's height."""

    @nn.compact
    def __call__(self, images: Images) -> Field:
        config, size = self.config, np.array(images.shape[1:3])
        grid = np.maximum(np.rint(size * min(*(_MOST_CELLS / np.sort(size)), 1 / config.stride)), 1).astype(int)
        squares = np.rint(grid * _SUPERPIXELS_PER_CELL).astype(int)
        count = int(squares.prod())

        def resized(sides: np.ndarray) -> Array:
            return jax.image.resize(images.astype(jnp.float32), (len(images), *sides.tolist(), 3), "linear")

        colours = resized(squares * _SIDE) / 255
        labels = jax.vmap(partial(superpixels.slic, side=_SIDE, compactness=_COMPACTNESS))(colours)
        x, levels = FPN(config.width, 3, name="fpn")(make_backbone(config)(resized(grid * config.stride)).maps)
        fine, middle, coarse = (x[:, span].astype(jnp.float32) for span in level_slices(levels))
        height = np.linspace(-1, 1, levels[0][0], dtype=np.float32).repeat(levels[0][1])[None, :, None]
        whole = nn.relu(jnp.concatenate([middle, coarse], axis=1)).mean(axis=1, keepdims=True)
        parts = nn.relu(fine), jnp.broadcast_to(whole, fine.shape), jnp.broadcast_to(height, (*fine.shape[:2], 1))
        pooling = jax.vmap(partial(superpixels.overlaps, count=count, grid=levels[0]))(labels)

        y, nodes = pooling @ jnp.concatenate(parts, axis=2), ((count, 1),)
        for layer in range(2):
            y = nn.relu(Conv(config.width, 1, kernel_init=nn.initializers.he_normal(), name=f"hidden{layer}")(y, nodes))
        unary = Conv(1, 1, bias_init=nn.initializers.ones, name="unary")(y, nodes)[..., 0]
        beta = jnp.exp(self.param("log_beta", nn.initializers.zeros, (3,))) * config.crf
        alike = jax.vmap(partial(similarities, count=count))(colours, labels)
        return Field(labels, unary, (beta[None, :, None, None] * alike).sum(axis=1))
