"""Group normalisation of each level of a packed array."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from dhd_jax.ops.pyramid import Levels, cells_of

EPSILON = 1e-5


@partial(jax.jit, static_argnums=(3, 4))
def group_norm(
    x: Float[Array, "n cells c"], scale: Float[Array, " c"], bias: Float[Array, " c"], levels: Levels, groups: int
) -> Float[Array, "n cells c"]:
    """PyTorch's GroupNorm, with float32 statistics and a two-pass variance."""
    level = cells_of(levels).level
    member = level == np.arange(len(levels))[:, None]
    averaging = (member / member.sum(axis=1, keepdims=True)).astype(np.float32)
    images, _, channels = x.shape

    def mean(values: Array) -> Float[Array, "n levels c"]:
        by_channel = jnp.matmul(jnp.broadcast_to(averaging, (images, *averaging.shape)), values, precision="highest")
        by_group = by_channel.reshape(images, len(levels), groups, -1).mean(axis=3)
        return jnp.repeat(by_group, channels // groups, axis=2)

    def spread(values: Float[Array, "n levels c"]) -> Array:
        return jnp.matmul(
            jnp.broadcast_to(member.T.astype(np.float32), (images, *member.T.shape)), values, precision="highest"
        )

    centred = x.astype(jnp.float32) - spread(mean(x.astype(jnp.float32)))
    gain = jax.lax.rsqrt(mean(centred**2) + EPSILON) * scale[None, None]
    return (centred * spread(gain) + bias[None, None]).astype(x.dtype)
