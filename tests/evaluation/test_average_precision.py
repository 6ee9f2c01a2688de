import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from dhd_jax.data.dataset import Kind
from dhd_jax.evaluation.average_precision import Scorer
from tests.support import random_boxes


def row(count):
    return np.float32([[20 * index, 0, 20 * index + 10, 10] for index in range(count)])


def scores_of(found, boxes, kinds=None):
    scorer, kinds = Scorer(["thing", "absent"]), np.array(kinds or [0] * len(boxes))
    ranks = np.linspace(0.9, 0.1, len(found))
    scorer.add(0, (found, ranks, np.zeros(len(found), int)), (boxes, np.zeros(len(boxes), int), kinds))
    return scorer.scores()


@pytest.mark.parametrize(
    ("hits", "boxes", "area", "eleven"), [(1, 2, 50, 6), (1, 10, 10, 2), (3, 10, 30, 4), (0, 3, 0, 0)]
)
def test_perfect_detections_of_some_boxes(hits, boxes, area, eleven):
    scores = scores_of(row(hits).reshape(-1, 4), row(boxes))
    assert (scores.mean("area"), scores.mean("11point")) == pytest.approx((area, 100 * eleven / 11))
    assert scores.absent == ["absent"]


def test_a_second_detection_of_a_box_is_a_miss_and_precision_is_interpolated():
    assert scores_of(row(3)[[0, 0, 1, 2]], row(3)).mean() == pytest.approx(100 * (1 + 0.75 + 0.75) / 3)


def test_voc_tests_the_best_box_only_and_coco_takes_the_next():
    boxes = np.float32([[0, 0, 10, 10], [0, 0, 10, 8]])
    scores = scores_of(boxes[[0, 0]], boxes)
    assert (scores.mean("area"), scores.mean("coco50")) == (50, 100)


@pytest.mark.parametrize(("kind", "shrink"), [(Kind.DIFFICULT, 0), (Kind.CROWD, 4)])
def test_finding_an_ignored_box_is_neither_right_nor_wrong(kind, shrink):
    found = row(2)[[1, 1, 0]] + shrink * np.float32([[1, 1, -1, -1]] * 2 + [[0] * 4])
    scores = scores_of(found, row(2), [Kind.OBJECT, kind])
    assert scores.objects["thing"] == 1 and set(scores.by_class["thing"].values()) == {100}


@pytest.mark.parametrize("seed", range(4))
def test_matches_pycocotools_with_crowds_and_tied_scores(seed):
    rng, scorer, annotations, results = np.random.default_rng(seed), Scorer("abc"), [], []

    def entries(image, boxes, labels):
        for (x1, y1, x2, y2), label in zip(boxes.tolist(), labels.tolist(), strict=True):
            yield {"image_id": image, "category_id": label, "bbox": [x1, y1, x2 - x1, y2 - y1], "area": 1}

    for image in range(20):
        count = rng.integers(8)
        boxes, labels, crowd = random_boxes(rng, count), rng.integers(3, size=count), rng.random(count) < 0.15
        found = np.vstack([np.tile(boxes, (2, 1)) + rng.uniform(-2.4, 2.4, (2 * count, 4)), random_boxes(rng, 4)])
        found_labels, ranks = np.r_[labels, labels, rng.integers(3, size=4)], rng.random(len(found)).round(1)
        scorer.add(image, (found, ranks, found_labels), (boxes, labels, crowd * Kind.CROWD))
        annotations += [e | {"iscrowd": int(c)} for e, c in zip(entries(image, boxes, labels), crowd, strict=True)]
        results += [e | {"score": s} for e, s in zip(entries(image, found, found_labels), ranks, strict=True)]
    truth = COCO()
    truth.dataset = {
        "images": [{"id": image} for image in range(20)],
        "categories": [{"id": label} for label in range(3)],
        "annotations": [entry | {"id": id_} for id_, entry in enumerate(annotations, 1)],
    }
    truth.createIndex()
    theirs = COCOeval(truth, truth.loadRes(results), "bbox")
    theirs.evaluate(), theirs.accumulate(), theirs.summarize()
    ours = scorer.scores()
    assert [ours.mean("coco"), ours.mean("coco50")] == pytest.approx(100 * theirs.stats[:2], abs=1e-6)
