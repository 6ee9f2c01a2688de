"""From a detector's outputs to its final boxes, in fixed shapes so that it compiles with the network."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from dhd_jax.models.detectors import FCOS, Images, Outputs
from dhd_jax.models.parameters import Params, apply
from dhd_jax.ops.boxes import area, boxes_around
from dhd_jax.ops.nms import nms
from dhd_jax.ops.pyramid import anchor_points, level_slices

LEAST_PROBABILITY = 0.05
CANDIDATES_PER_LEVEL = 1000
NMS_THRESHOLD = 0.6
MAX_DETECTIONS = 100


class Decoded(NamedTuple):
    """Best first. Unused places have a score of 0."""

    boxes: Float[Array, "n detections 4"]
    scores: Float[Array, "n detections"]
    labels: Int[Array, "n detections"]


def decode(outputs: Outputs, sizes: Float[Array, "n 2"]) -> Decoded:
    """ATSS's test procedure. Boxes are clipped to the (width, height) that each image takes up."""
    points, strides = anchor_points(outputs.levels)
    classes = outputs.logits.shape[2]

    def one_image(logits: Array, distances: Array, centerness: Array, size: Array) -> Decoded:
        boxes = boxes_around(jnp.asarray(points), distances * strides[:, None]).clip(0, jnp.tile(size, 2)[None])
        probability = jax.nn.sigmoid(logits)
        usable = (probability > LEAST_PROBABILITY) & (area(boxes) > 0)[:, None]
        product = jnp.where(usable, probability * jax.nn.sigmoid(centerness)[:, None], 0)

        def best_of(span: slice) -> Array:
            level = product[span].ravel()
            return lax.top_k(level, min(CANDIDATES_PER_LEVEL, len(level)))[1] + span.start * classes

        cells, labels = jnp.divmod(jnp.concatenate([best_of(span) for span in level_slices(outputs.levels)]), classes)
        scores = jnp.sqrt(product[cells, labels])
        kept, real = nms(boxes[cells], scores, labels, NMS_THRESHOLD, MAX_DETECTIONS)
        return Decoded(boxes[cells[kept]], jnp.where(real, scores[kept], 0), labels[kept])

    return jax.vmap(one_image)(outputs.logits, outputs.distances, outputs.centerness, sizes)


@partial(jax.jit, static_argnums=0)
def detect(model: FCOS, params: Params, images: Images, sizes: Float[Array, "n 2"]) -> Decoded:
    """The network and NMS, as one program."""
    return decode(apply(model, params, images), sizes)
