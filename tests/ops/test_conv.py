import jax
import numpy as np
import pytest
from jax import lax
from numpy.testing import assert_allclose

from dhd_jax.ops import platform
from dhd_jax.ops.conv import conv2d, pyramid_conv
from dhd_jax.ops.norm import group_norm
from dhd_jax.ops.pyramid import pack, unpack

LEVELS = (9, 6), (5, 3), (1, 1)


def assert_matches_xla(x, kernel, levels, stride, cotangent):
    def reference(x, kernel):
        options = {"dimension_numbers": ("NHWC", "HWIO", "NHWC"), "feature_group_count": x.shape[2] // kernel.shape[2]}
        geometry = (stride, stride), [(len(kernel) // 2,) * 2] * 2
        return pack([lax.conv_general_dilated(level, kernel, *geometry, **options) for level in unpack(x, levels)])[0]

    def with_gradients(function):
        y, pullback = jax.vjp(function, x, kernel)
        return y, pullback(cotangent(y))

    ours = jax.jit(lambda: with_gradients(lambda x, kernel: pyramid_conv(x, kernel, levels, stride)))()
    jax.tree.map(lambda a, b: assert_allclose(a, b, atol=5e-4), ours, jax.jit(lambda: with_gradients(reference))())


@pytest.mark.parametrize(
    ("size", "stride", "channels", "groups"),
    [
        (3, 1, 5, 1),
        (3, 2, 5, 1),
        (1, 1, 5, 1),
        (1, 2, 5, 1),
        (7, 2, 3, 1),
        (3, 1, 64, 16),
        (3, 2, 64, 16),
        (3, 1, 256, 1),
    ],
)
def test_values_and_gradients_match_xla_on_every_level(size, stride, channels, groups, rng, code_path):
    x = rng.normal(size=(2, 70, channels)).astype(np.float32)
    kernel = (rng.normal(size=(size, size, channels // groups, 2 * groups)) / channels**0.5).astype(np.float32)
    assert_matches_xla(x, kernel, LEVELS, stride, jax.numpy.cos)


@pytest.mark.parametrize("one_core", [False, True])
def test_a_large_batch_matches_xla_whole_or_in_parts(one_core, rng, monkeypatch):
    monkeypatch.setattr(platform, "on_one_core", lambda: one_core)
    jax.clear_caches()
    x, kernel = (rng.normal(size=shape).astype(np.float32) / 4 for shape in ((15, 32, 30, 16), (3, 3, 16, 24)))
    assert ("length=5" in str(jax.make_jaxpr(conv2d)(x, kernel))) == one_core
    assert_matches_xla(x.reshape(15, -1, 16), kernel, ((32, 30),), 1, lambda y: jax.numpy.sin(y) / 10)


def test_group_norm_uses_each_levels_own_statistics(rng):
    x, scale, bias = (rng.normal(300, 2, shape).astype(np.float32) for shape in ((2, 70, 8), 8, 8))
    ours = unpack(group_norm(x, scale / 300, bias / 300, LEVELS, 2), LEVELS)
    for y, level in zip(ours, unpack(x.astype(float), LEVELS), strict=True):
        grouped = level.reshape(2, -1, 2, 4)
        normal = (grouped - grouped.mean((1, 3), keepdims=True)) / np.sqrt(grouped.var((1, 3), keepdims=True) + 1e-5)
        assert_allclose(y, (normal.reshape(level.shape) * scale + bias) / 300, atol=1e-3)


def test_group_norm_is_finite_on_a_constant_map_and_on_one_cell():
    ones = np.ones(4, np.float32)
    value, gradient = jax.value_and_grad(lambda x: (group_norm(x, ones, ones, LEVELS, 4) ** 2).sum())(
        np.full((1, 70, 4), 1e4, "f4")
    )
    assert np.isfinite(value) and np.isfinite(gradient).all()
