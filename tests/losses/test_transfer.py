import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dhd_jax.losses.transfer import deformation_quality, layer_weights, spread_to_inputs, transfer_loss
from tests import oracles

LEVELS = ((7, 7),)
STILL = np.zeros((1, 49, 18), np.float32)


def at(*cells):
    values = np.zeros((7, 7), np.float32)
    for y, x, value in cells:
        values[y, x] = value
    return values.reshape(1, 49)


def test_quality_compares_the_true_classes_probabilities():
    deformed, plain = np.float32([[[99, -99], [-99, 99], [0, 99]]]), np.float32([[[-99, 99], [99, -99], [0, -99]]])
    quality = deformation_quality(deformed, plain, np.float32([[[1, 0]] * 3]), 0.25)
    assert_allclose(quality, [np.exp([0.25, -0.25, 0])], 1e-6)


def test_spreading_is_the_transpose_of_sampling(rng):
    values, probe, offsets = (rng.normal(size=shape).astype("f4") for shape in ((2, 49), (2, 49), (2, 49, 18)))
    sampled = oracles.deform_conv(
        probe.reshape(2, 7, 7, 1), offsets.reshape(2, 7, 7, 18), np.ones((3, 3, 1, 1)), padding=(1, 1)
    )
    assert np.vdot(spread_to_inputs(values, offsets, LEVELS), probe) == pytest.approx(
        np.vdot(values, sampled), rel=1e-4
    )


def test_positives_grow_by_one_ring_for_each_layer_back():
    weights = layer_weights(at((3, 3, 1)), at((3, 3, 1.2)), [STILL] * 3, LEVELS)
    for layer, side in zip(weights, (5, 3, 1), strict=True):
        assert_allclose(layer.reshape(7, 7), np.pad(np.full((side, side), 1.2), (7 - side) // 2), 1e-6)


def test_weights_follow_the_later_layers_offsets_and_average_where_they_meet():
    half_right = np.tile(np.float32([0, 0.5]), (1, 49, 9))
    first, _ = layer_weights(at((3, 1, 1), (3, 3, 1)), at((3, 1, 1), (3, 3, 4)), [STILL + 9, half_right], LEVELS)
    assert_allclose(first.reshape(7, 7)[3], [1, 1, (1 + 4 / 2) / 1.5, (1 / 2 + 4) / 1.5, 4, 4, 0], 1e-6)


def test_the_loss_is_a_weighted_squared_distance_that_moves_only_the_student():
    def total(student, teacher):
        return transfer_loss(student, teacher, at((0, 0, 0.5))).sum()

    loss, (d_student, d_teacher) = jax.value_and_grad(total, (0, 1))(STILL, STILL + 2)
    assert loss == 0.5 * 18 * 4
    assert_array_equal(d_student[0, :, 0], at((0, 0, -2))[0])
    assert not d_teacher.any()
