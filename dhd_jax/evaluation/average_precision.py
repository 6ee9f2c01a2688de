"""Average precision by class: the area under the curve, VOC 2007's 11 points, and COCO's 101."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from jaxtyping import Float, Int

from dhd_jax.data.dataset import Kind
from dhd_jax.evaluation.matching import HIT, IGNORED, match_coco, match_voc, overlaps

METRICS = {"area": "AP50, area", "11point": "AP50, 11-point", "coco50": "AP50, COCO", "coco": "AP50:95, COCO"}
_ELEVEN_POINTS = np.arange(11) / 10  # Not linspace, whose 0.3 lies just above a recall of 3 / 10.
_COCO_POINTS = np.linspace(0, 1, 101)  # As pycocotools has them.


def average_precision(
    outcomes: Int[np.ndarray, " detections"], objects: int, points: np.ndarray | None = None
) -> float:
    """For outcomes in order of score: the mean interpolated precision at some recalls, or else its integral."""
    hits = np.cumsum(outcomes[outcomes != IGNORED] == HIT)
    recall = hits / objects
    precision = np.maximum.accumulate((hits / np.arange(1, len(hits) + 1))[::-1])[::-1]
    if points is None:
        return float(np.diff(recall, prepend=0) @ precision)
    return float(np.append(precision, 0)[np.searchsorted(recall, points)].mean())


@dataclass(frozen=True)
class Scores:
    """AP from 0 to 100, by class and metric. A class with no boxes has none, and is left out of the means."""

    images: int
    objects: dict[str, int]
    by_class: dict[str, dict[str, float]]

    def mean(self, metric: str = "area") -> float:
        return float(np.mean([scores[metric] for scores in self.by_class.values()]))

    @property
    def absent(self) -> list[str]:
        return [name for name in self.objects if name not in self.by_class]

    def as_json(self, metric: str = "area") -> dict[str, Any]:
        return {
            "map": self.mean(metric),
            "metric": metric,
            "means": {name: self.mean(name) for name in METRICS},
            "images": self.images,
            "classes": {name: {"boxes": self.objects[name], **scores} for name, scores in self.by_class.items()},
            "classes_without_boxes": self.absent,
        }


class Scorer:
    """Matches images as they come, and keeps some 20 bytes for each detection."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._objects = np.zeros(len(names), int)
        self._images: dict[int, tuple[np.ndarray, ...]] = {}

    def add(
        self,
        image: int,
        found: tuple[Float[np.ndarray, "n 4"], Float[np.ndarray, " n"], Int[np.ndarray, " n"]],
        truth: tuple[Float[np.ndarray, "m 4"], Int[np.ndarray, " m"], Int[np.ndarray, " m"]],
    ) -> None:
        """Takes one image's (boxes, scores, labels) and true (boxes, labels, kinds). `image` orders equal scores."""
        order = np.argsort(-found[1], kind="stable")
        boxes, scores, labels = (values[order] for values in found)
        _, true_labels, kinds = truth
        overlap = overlaps(boxes, labels, *truth)
        self._images[image] = (scores, labels, np.column_stack([match_voc(overlap, kinds), match_coco(overlap, kinds)]))
        self._objects += np.bincount(true_labels[kinds == Kind.OBJECT], minlength=len(self.names))

    def scores(self) -> Scores:
        images = [self._images[image] for image in sorted(self._images)]
        scores, labels, outcomes = map(np.concatenate, zip(*images, strict=True))
        order = np.argsort(-scores, kind="stable")
        labels, outcomes = labels[order], outcomes[order]
        by_class = {}
        for label in np.flatnonzero(self._objects).tolist():
            (voc, *coco), objects = outcomes[labels == label].T, self._objects[label]
            by_threshold = [average_precision(column, objects, _COCO_POINTS) for column in coco]
            values = (
                average_precision(voc, objects),
                average_precision(voc, objects, _ELEVEN_POINTS),
                by_threshold[0],
                sum(by_threshold) / len(by_threshold),
            )
            by_class[self.names[label]] = {metric: 100 * value for metric, value in zip(METRICS, values, strict=True)}
        return Scores(len(images), dict(zip(self.names, self._objects.tolist(), strict=True)), by_class)
