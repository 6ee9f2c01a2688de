"""Overlap of continuous (x1, y1, x2, y2) boxes, in JAX or NumPy. Leading axes broadcast."""

from typing import TypeVar

import numpy as np
from jaxtyping import Array

Boxes = TypeVar("Boxes", Array, np.ndarray)
_TINY = 1e-9


def area(boxes: Boxes) -> Boxes:
    sides = (boxes[..., 2:] - boxes[..., :2]).clip(0)
    return sides[..., 0] * sides[..., 1]


def intersection(a: Boxes, b: Boxes) -> Boxes:
    xp = a.__array_namespace__()
    return area(xp.concat([xp.maximum(a[..., :2], b[..., :2]), xp.minimum(a[..., 2:], b[..., 2:])], axis=-1))


def iou(a: Boxes, b: Boxes) -> Boxes:
    """Intersection over union; 0 for two empty boxes."""
    shared = intersection(a, b)
    return shared / (area(a) + area(b) - shared).clip(_TINY)


def giou(a: Boxes, b: Boxes) -> Boxes:
    """IoU less the share of the enclosing box that neither covers (Rezatofighi et al., 2019)."""
    xp = a.__array_namespace__()
    hull = area(xp.concat([xp.minimum(a[..., :2], b[..., :2]), xp.maximum(a[..., 2:], b[..., 2:])], axis=-1))
    union = area(a) + area(b) - intersection(a, b)
    return iou(a, b) - (hull - union) / hull.clip(_TINY)


def boxes_around(points: Boxes, distances: Boxes) -> Boxes:
    """The boxes whose left, top, right and bottom sides lie at `distances` from (x, y) `points`."""
    xp = distances.__array_namespace__()
    return xp.concat([points - distances[..., :2], points + distances[..., 2:]], axis=-1)


def distances_to(points: Boxes, boxes: Boxes) -> Boxes:
    """The inverse of `boxes_around`. All four are positive for a point inside its box."""
    xp = boxes.__array_namespace__()
    return xp.concat([points - boxes[..., :2], boxes[..., 2:] - points], axis=-1)
