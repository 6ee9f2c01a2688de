"""Adaptive Training Sample Selection (Zhang et al., 2020): which box, if any, each cell should predict."""

from functools import partial
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jaxtyping import Array, Bool, Float, Int

from dhd_jax.ops.boxes import boxes_around, distances_to, iou
from dhd_jax.ops.pyramid import Levels, anchor_points, level_slices

CANDIDATES = 9
ANCHOR_SIDE = 8  # In strides.
MARGIN = 0.01  # In pixels.


class Truth(NamedTuple):
    """A batch's boxes, padded to one length."""

    boxes: Float[Array, "n boxes 4"]
    labels: Int[Array, "n boxes"]
    valid: Bool[Array, "n boxes"]
    """Objects to find. False for padding and for ignored boxes."""
    ignored: Bool[Array, "n boxes"]
    """Crowd and difficult boxes, in which finding their class is neither right nor wrong."""


class Targets(NamedTuple):
    """What each cell should predict."""

    positive: Bool[Array, "n cells"]
    classes: Float[Array, "n cells classes"]
    """One-hot at positives, zero elsewhere."""
    counted: Bool[Array, "n cells classes"]
    """Which class scores the loss looks at."""
    distances: Float[Array, "n cells 4"]
    """To the box's sides, in strides; ones away from positives."""


def match(
    boxes: Float[Array, "boxes 4"], valid: Bool[Array, " boxes"], levels: Levels, stride: int
) -> Int[Array, " cells"]:
    """The index of each cell's box, or -1. Ties go to the lower index, among cells and among boxes."""
    points, strides = map(jnp.asarray, anchor_points(levels, stride))
    centres = (boxes[:, :2] + boxes[:, 2:]) / 2

    def nearest(span: slice) -> Array:
        dx, dy = (centres[:, None, axis] - points[None, span, axis] for axis in (0, 1))
        return lax.top_k(-(dx**2 + dy**2), min(CANDIDATES, span.stop - span.start))[1] + span.start

    cells = jnp.concatenate([nearest(span) for span in level_slices(levels)], axis=1)
    anchors = boxes_around(points, strides[:, None].repeat(4, axis=1) * ANCHOR_SIDE / 2)
    overlap = iou(anchors[cells], boxes[:, None])
    threshold = overlap.mean(axis=1, keepdims=True) + overlap.std(axis=1, ddof=1, keepdims=True)
    inside = distances_to(points[cells], boxes[:, None]).min(axis=2) > MARGIN
    claim = jnp.where((overlap >= threshold) & inside & valid[:, None], overlap, -1)

    best = jnp.full(len(points), -1.0).at[cells].max(claim)
    winner = jnp.where(claim == best[cells], np.arange(len(boxes), dtype=np.int32)[:, None], len(boxes))
    return jnp.where(best >= 0, jnp.full(len(points), len(boxes)).at[cells].min(winner), -1)


def assign(truth: Truth, levels: Levels, stride: int, classes: int) -> Targets:
    """Each cell's targets. `stride` is the finest level's."""
    return jax.vmap(partial(_assign_image, levels=levels, stride=stride, classes=classes))(truth)


def _assign_image(truth: Truth, levels: Levels, stride: int, classes: int) -> Targets:
    points, strides = anchor_points(levels, stride)
    box = match(truth.boxes, truth.valid, levels, stride)
    positive = box >= 0
    one_hot = jax.nn.one_hot(truth.labels, classes)
    wanted = jnp.where(positive[:, None], one_hot[box], 0)
    within = (distances_to(jnp.asarray(points)[:, None], truth.boxes[None]) > 0).all(axis=2) & truth.ignored[None]
    excused = within.astype(jnp.float32) @ one_hot > 0
    distances = distances_to(jnp.asarray(points), truth.boxes[box]) / strides[:, None]
    return Targets(positive, wanted, ~excused | (wanted > 0), jnp.where(positive[:, None], distances, 1))
