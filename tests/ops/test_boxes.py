import numpy as np
import pytest

from dhd_jax.ops.boxes import giou, iou
from dhd_jax.ops.nms import nms
from tests import oracles
from tests.support import random_boxes


def test_giou_is_iou_for_nested_boxes_and_tends_to_minus_one_far_apart():
    unit = np.array([0.0, 0, 1, 1])
    assert giou(unit, 2 * unit) == iou(unit, 2 * unit) == 0.25
    assert giou(unit, unit + 1) == -0.5
    assert giou(unit, unit + 1e4) == pytest.approx(-1)
    assert iou(0 * unit, 0 * unit) == 0


@pytest.mark.parametrize("limit", [5, 100])
@pytest.mark.parametrize("seed", range(4))
def test_nms_matches_the_greedy_definition(seed, limit):
    rng = np.random.default_rng(seed)
    boxes, scores, labels = random_boxes(rng, 80), rng.uniform(0.1, 1, 80).astype("f4"), rng.integers(3, size=80)
    kept, real = nms(boxes, scores, labels, 0.3, limit)
    assert kept[real].tolist() == oracles.nms(boxes, scores, labels, 0.3)[:limit]
