import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose

from dhd_jax import DeformConv
from tests import oracles


@pytest.mark.parametrize("modulated", [False, True])
def test_deform_conv_starts_plain_and_its_offsets_learn(modulated, rng):
    layer = DeformConv(6, (3, 5), stride=2, dilation=(2, 1), groups=2, offset_groups=4, modulated=modulated)
    x = rng.normal(size=(2, 7, 8, 4)).astype(np.float32)
    variables = jax.jit(layer.init)(jax.random.key(0), x)
    y, sown = layer.apply(variables, x, mutable="intermediates")
    [offsets], kernel = sown["intermediates"]["offsets"], np.asarray(variables["params"]["kernel"])
    assert_allclose(
        y, oracles.deform_conv(x, np.zeros((2, 4, 4, 120)), kernel, None, (2, 2), (2, 2), (2, 1)), atol=1e-5
    )
    assert offsets.shape == (2, 4, 4, 120)
    gradient = jax.jit(jax.grad(lambda v: jnp.square(layer.apply(v, x)).sum()))(variables)
    assert gradient["params"]["offset_conv"]["bias"].all()
