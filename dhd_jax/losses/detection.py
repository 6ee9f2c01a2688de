"""The detection loss of Eq. 3, and its three terms.

With `axis_name`, normalisers count over all devices, and each device returns its share of the loss: the
shares, and their gradients, add up to those of one device on the whole batch.
"""

import chex
import jax
import jax.numpy as jnp
import optax
from jax import lax
from jaxtyping import Array, Float

from dhd_jax.losses.atss import Targets
from dhd_jax.ops.boxes import boxes_around, giou

BOX_WEIGHT = 2.0


def focal_loss(logits: Array, targets: Array, alpha: float = 0.25, gamma: int = 2) -> Array:
    """-a (1 - p)^gamma log p, where p is the probability of the 0 or 1 target, and a is alpha for a 1."""
    right = jnp.where(targets > 0, logits, -logits)
    return -jnp.where(targets > 0, alpha, 1 - alpha) * jax.nn.sigmoid(-right) ** gamma * jax.nn.log_sigmoid(right)


def centerness(distances: Float[Array, "... 4"]) -> Float[Array, "..."]:
    """sqrt(min(l, r) / max(l, r) * min(t, b) / max(t, b)), for positive distances to a box's sides."""
    before, after = distances[..., :2], distances[..., 2:]
    return jnp.sqrt((jnp.minimum(before, after) / jnp.maximum(before, after)).prod(axis=-1))


def giou_loss(distances: Float[Array, "... 4"], targets: Float[Array, "... 4"]) -> Float[Array, "..."]:
    """1 - GIoU of two boxes around one point."""
    origin = jnp.zeros_like(distances[..., :2])
    return 1 - giou(boxes_around(origin, distances), boxes_around(origin, targets))


def normaliser(weights: Array, axis_name: str | None, least: float = 1.0) -> Float[Array, ""]:
    """The sum of `weights` over all devices, kept away from zero."""
    total = weights.sum(dtype=jnp.float32)
    return jnp.maximum(total if axis_name is None else lax.psum(total, axis_name), least)


def classification_loss(
    logits: Float[Array, "n cells classes"], targets: Targets, axis_name: str | None = None
) -> Float[Array, ""]:
    """The focal term of Eq. 3."""
    chex.assert_equal_shape([logits, targets.classes])
    counted = jnp.where(targets.counted, focal_loss(logits, targets.classes), 0)
    return counted.sum() / normaliser(targets.positive, axis_name)


def detection_loss(
    logits: Float[Array, "n cells classes"],
    distances: Float[Array, "n cells 4"],
    centerness_logits: Float[Array, "n cells"],
    targets: Targets,
    axis_name: str | None = None,
) -> dict[str, Float[Array, ""]]:
    """The weighted terms of Eq. 3. As in ATSS, central cells count for more in the box term."""
    positive = targets.positive.astype(jnp.float32)
    central = centerness(targets.distances) * positive
    cross_entropy = optax.sigmoid_binary_cross_entropy(centerness_logits, central)
    box = (central * giou_loss(distances, targets.distances)).sum() / normaliser(central, axis_name, 1e-6)
    return {
        "focal": classification_loss(logits, targets, axis_name),
        "centerness": (positive * cross_entropy).sum() / normaliser(positive, axis_name),
        "giou": BOX_WEIGHT * box,
    }
