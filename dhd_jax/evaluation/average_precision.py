"""Average precision by class: the area under the curve, VOC 2007's 11 points, and COCO's 101."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from jaxtyping import Float, Int

from dhd_jax.config import DEFAULT_MIN_SCORE
from dhd_jax.data.dataset import Kind
from dhd_jax.evaluation import METRICS
from dhd_jax.evaluation.matching import HIT, IGNORED, Found, Labelled, match_coco, match_voc, overlaps

_ELEVEN_POINTS = np.arange(11) / 10  # Not linspace, whose 0.3 lies just above a recall of 3 / 10.
_COCO_POINTS = np.linspace(0, 1, 101)  # As pycocotools has them.


def _curve(outcomes: Int[np.ndarray, " detections"], objects: int) -> tuple[np.ndarray, np.ndarray]:
    """For outcomes in order of score: the recall after each, and the best precision from there on."""
    hits = np.cumsum(outcomes[outcomes != IGNORED] == HIT)
    return hits / objects, np.maximum.accumulate((hits / np.arange(1, len(hits) + 1))[::-1])[::-1]


def precision_at(outcomes: Int[np.ndarray, " detections"], objects: int, points: np.ndarray) -> np.ndarray:
    recall, precision = _curve(outcomes, objects)
    return np.append(precision, 0)[np.searchsorted(recall, points)]


def average_precision(
    outcomes: Int[np.ndarray, " detections"], objects: int, points: np.ndarray | None = None
) -> float:
    """The mean interpolated precision at some recalls, or else its integral."""
    if points is not None:
        return float(precision_at(outcomes, objects, points).mean())
    recall, precision = _curve(outcomes, objects)
    return float(np.diff(recall, prepend=0) @ precision)


class Matches(NamedTuple):
    """Every detection in order of score, with its outcome under VOC's rule; and every object."""

    images: Int[np.ndarray, " detections"]
    scores: Float[np.ndarray, " detections"]
    labels: Int[np.ndarray, " detections"]
    outcomes: Int[np.ndarray, " detections"]
    object_images: Int[np.ndarray, " objects"]
    object_labels: Int[np.ndarray, " objects"]


class OperatingPoint(NamedTuple):
    min_score: float
    f1: float
    precision: float
    recall: float


@dataclass(frozen=True)
class Scores:
    """AP from 0 to 100, by class and metric. A class with no boxes has none, and is left out of the means."""

    images: int
    objects: dict[str, int]
    by_class: dict[str, dict[str, float]]
    matches: Matches = field(repr=False, compare=False)

    def __str__(self) -> str:
        return f"mAP {self.mean():.1f} ({METRICS['area']})"

    def mean(self, metric: str = "area") -> float:
        return float(np.mean([scores[metric] for scores in self.by_class.values()]))

    @property
    def absent(self) -> list[str]:
        return [name for name in self.objects if name not in self.by_class]

    @cached_property
    def best_f1(self) -> OperatingPoint:
        """The one threshold with the best F1 over all objects, half way between two detections' scores."""
        counted, objects = self.matches.outcomes != IGNORED, len(self.matches.object_labels)
        scores, hits = np.append(self.matches.scores[counted], 0), np.cumsum(self.matches.outcomes[counted] == HIT)
        if not hits.any():
            return OperatingPoint(DEFAULT_MIN_SCORE, 0, 0, 0)
        f1 = 2 * hits / (np.arange(1, len(hits) + 1) + objects)
        last = int(np.where(scores[:-1] > scores[1:], f1, -1).argmax())
        values = scores[last : last + 2].mean(dtype=float), f1[last], hits[last] / (last + 1), hits[last] / objects
        return OperatingPoint(*map(float, values))

    def precision_curve(self, name: str, recalls: np.ndarray) -> np.ndarray:
        outcomes = self.matches.outcomes[self.matches.labels == list(self.objects).index(name)]
        return precision_at(outcomes, self.objects[name], recalls)

    def as_json(self, metric: str = "area") -> dict[str, Any]:
        return {
            "map": self.mean(metric),
            "metric": metric,
            "means": {name: self.mean(name) for name in METRICS},
            "images": self.images,
            "best_f1": self.best_f1._asdict(),
            "classes": {name: {"boxes": self.objects[name], **scores} for name, scores in self.by_class.items()},
            "classes_without_boxes": self.absent,
        }


class Scorer:
    """Matches images as they come, and keeps some 30 bytes for each detection."""

    def __init__(self, names: Sequence[str]) -> None:
        self.names = names
        self._objects: dict[int, np.ndarray] = {}
        self._images: dict[int, tuple[np.ndarray, ...]] = {}

    def add(self, image: int, found: Found, truth: Labelled) -> None:
        """`image` numbers the images from 0, and orders equal scores."""
        order = np.argsort(-found[1], kind="stable")
        boxes, scores, labels = (values[order] for values in found)
        _, true_labels, kinds = truth
        overlap = overlaps(boxes, labels, *truth)
        self._images[image] = (scores, labels, np.column_stack([match_voc(overlap, kinds), match_coco(overlap, kinds)]))
        self._objects[image] = true_labels[kinds == Kind.OBJECT]

    def scores(self) -> Scores:
        numbers = sorted(self._images)
        scores, labels, outcomes = map(np.concatenate, zip(*map(self._images.__getitem__, numbers), strict=True))
        images = np.repeat(numbers, [len(self._images[number][0]) for number in numbers])
        order = np.argsort(-scores, kind="stable")
        labels, outcomes = labels[order], outcomes[order]
        true_labels = np.concatenate([self._objects[number] for number in numbers]).astype(int)
        true_images = np.repeat(numbers, [len(self._objects[number]) for number in numbers])
        matches = Matches(images[order], scores[order], labels, outcomes[:, 0], true_images, true_labels)
        counts = np.bincount(true_labels, minlength=len(self.names))
        by_class = {}
        for label in np.flatnonzero(counts).tolist():
            (voc, *coco), objects = outcomes[labels == label].T, counts[label]
            by_threshold = [average_precision(column, objects, _COCO_POINTS) for column in coco]
            values = (
                average_precision(voc, objects),
                average_precision(voc, objects, _ELEVEN_POINTS),
                by_threshold[0],
                sum(by_threshold) / len(by_threshold),
            )
            by_class[self.names[label]] = {metric: 100 * value for metric, value in zip(METRICS, values, strict=True)}
        return Scores(len(numbers), dict(zip(self.names, counts.tolist(), strict=True)), by_class, matches)
