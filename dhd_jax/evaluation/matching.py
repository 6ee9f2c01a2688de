"""Which of one image's detections are right, under PASCAL VOC's rule and under COCO's.

Detections come best first. Each gets `HIT`, `MISS`, or `IGNORED` if it found a crowd or a difficult box.
"""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from dhd_jax.data.dataset import Kind
from dhd_jax.ops.boxes import area, intersection, iou

HIT, MISS, IGNORED = 1, 0, -1
COCO_THRESHOLDS = np.linspace(0.5, 0.95, 10)

Overlaps = Float[np.ndarray, "detections boxes"]
Kinds = Int[np.ndarray, " boxes"]


class Found(NamedTuple):
    boxes: Float[np.ndarray, "detections 4"]
    scores: Float[np.ndarray, " detections"]
    labels: Int[np.ndarray, " detections"]


class Labelled(NamedTuple):
    boxes: Float[np.ndarray, "boxes 4"]
    labels: Int[np.ndarray, " boxes"]
    kinds: Kinds


def overlaps(
    found: Float[np.ndarray, "detections 4"],
    found_labels: Int[np.ndarray, " detections"],
    boxes: Float[np.ndarray, "boxes 4"],
    labels: Int[np.ndarray, " boxes"],
    kinds: Kinds,
) -> Overlaps:
    """IoU within a class and 0 across classes. For a crowd it is the share of the detection inside it."""
    a, b = found[:, None].astype(np.float64), boxes[None].astype(np.float64)
    overlap = np.where(kinds == Kind.CROWD, intersection(a, b) / area(a).clip(1e-9), iou(a, b))
    return overlap * (found_labels[:, None] == labels)


def match_voc(overlap: Overlaps, kinds: Kinds, threshold: float = 0.5) -> Int[np.ndarray, " detections"]:
    """A detection is tested against its best box only, and misses if that one is taken. Crowds come last."""
    crowd = kinds == Kind.CROWD
    single = np.where(crowd, 0, overlap)
    outcome = np.where((overlap[:, crowd] >= threshold).any(axis=1), IGNORED, MISS).astype(np.int8)
    taken = set()
    for index in np.flatnonzero((single >= threshold).any(axis=1)):
        box = single[index].argmax()
        if kinds[box] == Kind.DIFFICULT:
            outcome[index] = IGNORED
        elif box not in taken:
            outcome[index] = HIT
            taken.add(box)
    return outcome


def match_coco(overlap: Overlaps, kinds: Kinds) -> Int[np.ndarray, "detections thresholds"]:
    """At each threshold a detection takes the best box that is still free; on a tie, the last."""
    ignored = kinds != Kind.OBJECT
    excused = overlap[:, ignored].max(axis=1, initial=0)[:, None] >= COCO_THRESHOLDS
    outcome = np.where(excused, IGNORED, MISS).astype(np.int8)
    objects = overlap[:, ~ignored][:, ::-1]
    free = np.ones((len(COCO_THRESHOLDS), objects.shape[1]), bool)
    for index in np.flatnonzero((objects >= COCO_THRESHOLDS[0]).any(axis=1)):
        available = objects[index] * free
        hit = available.max(axis=1) >= COCO_THRESHOLDS
        free[hit, available.argmax(axis=1)[hit]] = False
        outcome[index, hit] = HIT
    return outcome
