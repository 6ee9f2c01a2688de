"""From a detector's outputs to its final boxes, in fixed shapes so that it compiles with the network."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float, Int

from dhd_jax.models.backbone import Images
from dhd_jax.models.detectors import Outputs
from dhd_jax.models.network import Network
from dhd_jax.models.parameters import Params, apply
from dhd_jax.ops.boxes import area, boxes_around
from dhd_jax.ops.nms import nms
from dhd_jax.ops.pyramid import anchor_points, level_slices, take_rows

LEAST_PROBABILITY = 0.05
CANDIDATES_PER_LEVEL = 1000
NMS_THRESHOLD = 0.6
MAX_DETECTIONS = 100


class Decoded(NamedTuple):
    """After suppression they come best first, and unused places have a score of 0."""

    boxes: Float[Array, "*n detections 4"]
    scores: Float[Array, "*n detections"]
    labels: Int[Array, "*n detections"]
    cells: Int[Array, "*n detections"]


def candidates(outputs: Outputs, size: Float[Array, "2"]) -> Decoded:
    """One image's best (cell, class) pairs on each level. Boxes are clipped to the (width, height) it takes up."""
    points, strides = anchor_points(outputs.levels, outputs.stride)
    classes = outputs.logits.shape[1]
    boxes = boxes_around(jnp.asarray(points), outputs.distances * strides[:, None]).clip(0, jnp.tile(size, 2)[None])
    probability = jax.nn.sigmoid(outputs.logits)
    usable = (probability > LEAST_PROBABILITY) & (area(boxes) > 0)[:, None]
    product = jnp.where(usable, probability * jax.nn.sigmoid(outputs.centerness)[:, None], 0)

    def best_of(span: slice) -> tuple[Array, Array]:
        level = product[span].ravel()
        values, places = lax.top_k(level, min(CANDIDATES_PER_LEVEL, len(level)))
        return values, places + span.start * classes

    values, places = map(jnp.concatenate, zip(*map(best_of, level_slices(outputs.levels)), strict=True))
    cells = lax.div(places, classes)
    return Decoded(take_rows(boxes, cells), jnp.sqrt(values), places - cells * classes, cells)


def decode(outputs: Outputs, sizes: Float[Array, "n 2"]) -> Decoded:
    """ATSS's test procedure."""

    def one_image(outputs: Outputs, size: Array) -> Decoded:
        found = candidates(outputs, size)
        kept, real = nms(found.boxes, found.scores, found.labels, NMS_THRESHOLD, MAX_DETECTIONS)
        return Decoded(found.boxes[kept], jnp.where(real, found.scores[kept], 0), found.labels[kept], found.cells[kept])

    return jax.vmap(one_image)(outputs, sizes)


@partial(jax.jit, static_argnums=0)
def detect(model: Network, params: Params, images: Images, sizes: Float[Array, "n 2"]) -> Decoded:
    """The network and NMS, as one program."""
    return decode(apply(model, params, images), sizes)
