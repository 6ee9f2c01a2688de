"""Non-maximum suppression with fixed shapes."""

from functools import partial

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from dhd_jax.ops.boxes import iou


@partial(jax.jit, static_argnames="limit")
def nms(
    boxes: Float[Array, "n 4"], scores: Float[Array, " n"], labels: Int[Array, " n"], threshold: float, limit: int
) -> tuple[Int[Array, " limit"], Bool[Array, " limit"]]:
    """Greedy suppression within each label: the indices kept, best first, and which of them are real.

    A box whose score is not positive is never kept. Time is O(n * limit).
    """

    def keep_best(remaining: Array, _: None) -> tuple[Array, tuple[Array, Array]]:
        best = jnp.argmax(remaining)
        covered = (labels == labels[best]) & (iou(boxes, boxes[best][None]) > threshold)
        return jnp.where(covered, 0, remaining).at[best].set(0), (best, remaining[best] > 0)

    return lax.scan(keep_best, scores, length=limit)[1]
