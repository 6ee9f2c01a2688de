import numpy as np
import pytest

from dhd_jax.evaluation.average_precision import Scorer
from dhd_jax.evaluation.confusion import NOTHING, confusions
from dhd_jax.evaluation.depth_error import depth_errors
from dhd_jax.evaluation.matching import Found, Labelled
from tests.support import random_boxes


def test_depth_errors_pool_the_measured_pixels():
    pairs = [(np.float32([[1, 9]]), np.float32([[2, 0]])), (np.float32([[4.4, 4]]), np.float32([[4, 4]]))]
    assert depth_errors(pairs) == pytest.approx((0.6 / 3, (1.16 / 3) ** 0.5, 2 / 3))


def test_confusions_of_a_hit_a_repeat_a_wrong_class_a_miss_and_a_difficult_box():
    boxes = np.float32([[0, 0, 9, 9], [20, 0, 29, 9], [40, 0, 49, 9], [60, 0, 69, 9]])
    found = Found(boxes[[0, 0, 1, 3, 2]], np.float32([0.9, 0.8, 0.7, 0.6, 0.1]), np.array([0, 0, 2, 1, 1]))
    counts = confusions(found, Labelled(boxes, np.array([0, 1, 1, 1]), np.array([0, 0, 0, 1])), 0.5)
    assert counts == {(0, 0): 1, (NOTHING, 0): 1, (1, 2): 1, (1, NOTHING): 1}


@pytest.mark.parametrize("seed", range(5))
def test_no_threshold_has_a_better_f1_even_among_equal_scores(seed):
    rng, scorer = np.random.default_rng(seed), Scorer("a")
    right = rng.random(40) < 0.5
    scores = (0.1 + 0.2 * right + 0.6 * rng.random(40)).round(1).astype("f4")
    for image, box in enumerate(random_boxes(rng, 40)):
        labels = np.zeros(1, int)
        scorer.add(image, (box[None] + 500 * ~right[image], scores[[image]], labels), (box[None], labels, labels))

    def f1(threshold):
        return 2 * right[scores >= threshold].sum() / (40 + (scores >= threshold).sum())

    point = scorer.scores().best_f1
    assert point.f1 == pytest.approx(f1(point.min_score)) == max(map(f1, scores))
