import itertools

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import dblquad
from scipy.optimize import minimize

from dhd_jax.ops import superpixels
from dhd_jax.ops.crf import most_likely, negative_log_likelihood


def energy(y, unary, ties):
    pairs = itertools.combinations(range(len(y)), 2)
    return sum((y - unary) ** 2) + sum(ties[p, q] * (y[p] - y[q]) ** 2 for p, q in pairs)


def random_field(rng, nodes):
    ties = np.triu(rng.uniform(0, 4, (nodes, nodes)) * (rng.random((nodes, nodes)) < 0.6), 1)
    return rng.normal(size=nodes).astype("f4"), (ties + ties.T).astype("f4")


def test_the_prediction_has_the_least_energy(rng):
    unary, ties = random_field(rng, 7)
    assert_allclose(most_likely(unary, ties), minimize(energy, np.zeros(7), (unary, ties)).x, atol=1e-4)
    assert_allclose(most_likely(unary, 0 * ties), unary)


def test_the_likelihood_is_normalised_as_by_integration_and_absent_nodes_leave_the_graph(rng):
    unary, values = rng.normal(size=(2, 3)).astype("f4")
    ties = np.float32([[0, 2.5, 1], [2.5, 0, 3], [1, 3, 0]])
    total, _ = dblquad(lambda a, b: np.exp(-energy(np.array([a, b]), unary[:2], ties)), -8, 8, -8, 8)
    ours = negative_log_likelihood(values, unary, ties, np.array([True, True, False]))
    assert ours == pytest.approx(energy(values[:2], unary[:2], ties) + np.log(total), rel=1e-4)


def test_superpixels_follow_an_edge_and_pooling_and_neighbours_agree_with_their_labels(rng):
    y, x = np.indices((20, 30))
    side = x > 8 + y // 3
    colours = np.float32(side[..., None] * [0.8, 0.1, 0.5] + rng.normal(0, 0.01, (20, 30, 3)))
    labels = np.asarray(jax.jit(superpixels.slic, static_argnums=(1, 2))(colours, 5, 0.15))
    assert set(labels.ravel()) == set(range(24))
    assert all(len(set(side[labels == label])) == 1 for label in range(24))

    cells = rng.normal(size=(4, 5)).astype("f4")
    expected = [cells.repeat(5, 0).repeat(6, 1)[labels == label].mean() for label in range(24)]
    assert_allclose(superpixels.overlaps(labels, 24, (4, 5)) @ cells.ravel(), expected, atol=1e-5)
    touching = np.zeros((24, 24), bool)
    for a, b in itertools.product(np.ndindex(20, 30), [(0, 1), (1, 0)]):
        other = labels[min(a[0] + b[0], 19), min(a[1] + b[1], 29)]
        touching[labels[a], other] = touching[other, labels[a]] = other != labels[a]
    assert_array_equal(superpixels.neighbours(labels, 24), touching)
