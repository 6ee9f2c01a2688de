from functools import partial

import jax
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from dhd_jax.losses.atss import Truth, assign, match
from dhd_jax.ops.pyramid import anchor_points
from tests import oracles
from tests.support import random_boxes

LEVELS = ((16, 20), (8, 10), (4, 5), (2, 3), (1, 2))  # The last two levels have fewer than nine cells.
jitted = jax.jit(partial(match, stride=8), static_argnums=2)


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_matches_the_definition_with_padding_and_ties(seed, whole):
    boxes = random_boxes(np.random.default_rng(seed), 12, 140)
    boxes = np.round(boxes / 4) * 4 if whole else boxes
    boxes[11] = boxes[3]
    ours = jitted(np.pad(boxes, ((0, 4), (0, 0))), np.arange(16) < 12, LEVELS)
    assert (ours >= 0).sum() > 20
    assert_array_equal(ours, oracles.atss(boxes, LEVELS))


def test_all_of_300_boxes_are_used():
    y, x = 40.0 * np.indices((15, 20)).reshape(2, -1)
    boxes = np.stack([x + 1, y + 2, x + 38, y + 39], axis=1).astype(np.float32)
    assert set(jitted(boxes, np.ones(300, bool), ((76, 100), (38, 50), (19, 25))).tolist()) == {-1, *range(300)}


def test_an_ignored_box_excuses_its_own_class_inside_it_and_makes_no_positive():
    truth = Truth(np.float32([[[16, 16, 80, 64]]]), np.array([[1]]), np.array([[False]]), np.array([[True]]))
    targets = jax.jit(assign, static_argnums=(1, 2, 3))(truth, LEVELS, 8, 3)
    x, y = anchor_points(LEVELS, 8)[0].T
    assert not targets.positive.any() and targets.counted[0, :, ::2].all()
    assert_array_equal(~targets.counted[0, :, 1], (x > 16) & (x < 80) & (y > 16) & (y < 64))
