import math

import jax
import numpy as np
import optax
import pytest
from numpy.testing import assert_allclose

from dhd_jax.losses.atss import Targets, Truth, assign
from dhd_jax.losses.detection import centerness, detection_loss, focal_loss


def test_focal_loss_without_focusing_is_half_the_cross_entropy(rng):
    logits, targets = np.float32(rng.normal(0, 30, 99)), np.float32(rng.integers(2, size=99))
    assert_allclose(focal_loss(logits, targets, 0.5, 0), optax.sigmoid_binary_cross_entropy(logits, targets) / 2, 1e-5)


def test_centerness_is_one_in_the_middle_and_falls_towards_a_side():
    assert_allclose(centerness(np.float32([[3, 5, 3, 5], [1, 5, 4, 5], [1, 9, 4, 1]])), [1, 1 / 2, 1 / 6], 1e-6)


def test_equation_3_on_a_case_worked_on_paper():
    positive = np.array([[True, True, False]])
    wanted = np.float32([[[1, 1, 1, 1], [1, 1, 4, 1], [1, 1, 1, 1]]])  # Centerness 1 and 1/2.
    targets = Targets(positive, np.float32(positive)[..., None], np.ones((1, 3, 1), bool), wanted)
    losses = detection_loss(np.zeros((1, 3, 1), "f4"), np.ones((1, 3, 4), "f4"), np.zeros((1, 3), "f4"), targets)
    expected = {
        "focal": (0.25 + 0.25 + 0.75) * math.log(2) / 4 / 2,
        "centerness": math.log(2),
        "giou": 2 * 0.5 * 0.6 / 1.5,
    }
    assert {name: float(value) for name, value in losses.items()} == pytest.approx(expected)


@pytest.mark.parametrize("valid", [False, True])
def test_padded_and_empty_boxes_leave_loss_and_gradient_finite(valid):
    flags = np.full((1, 2), valid)
    truth = Truth(np.float32([[[0, 0, 0, 0], [12, 4, 12, 20]]]), np.zeros((1, 2), int), flags, ~np.ones_like(flags))

    def total(*outputs):
        return sum(detection_loss(*outputs, assign(truth, ((4, 4), (2, 2)), 8, 2)).values())

    outputs = [np.zeros(shape, np.float32) for shape in ((1, 20, 2), (1, 20, 4), (1, 20))]
    loss, gradients = jax.jit(jax.value_and_grad(total, (0, 1, 2)))(*outputs)
    assert loss == pytest.approx(40 * 0.75 * math.log(2) / 4)
    assert all(np.isfinite(gradient).all() for gradient in gradients)
