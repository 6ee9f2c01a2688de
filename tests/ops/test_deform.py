import jax
import jax.numpy as jnp
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from dhd_jax import deform_conv2d
from dhd_jax.ops import deform, platform
from dhd_jax.ops.pyramid import pack, unpack
from tests import oracles
from tests.ops.cases import CASES, make_case

ONE = np.ones((1, 1, 1, 1), np.float32)


def shifted(plane, dy, dx):
    x = jnp.asarray(plane)[None, :, :, None]
    return deform_conv2d(x, jnp.broadcast_to(jnp.float32([dy, dx]), (*x.shape[:3], 2)), ONE)[0, :, :, 0]


@pytest.mark.parametrize("case", CASES)
def test_values_and_gradients_match_the_definition(case, rng, code_path):
    arrays, options = make_case(rng, *case)
    with jax.numpy_dtype_promotion("strict"):
        y, pullback = jax.vjp(lambda x, o, k, m=None: deform_conv2d(x, o, k, mask=m, **options), *arrays)
        dy = rng.normal(size=y.shape).astype(np.float32)
        gradients = pullback(dy)
    expected = oracles.deform_conv(*arrays, **options)
    assert_allclose(y, expected, atol=1e-4)
    for at, gradient in enumerate(gradients):
        direction = rng.normal(size=gradient.shape)
        moved = [array + 1e-7 * direction if index == at else array for index, array in enumerate(arrays)]
        slope = np.vdot(oracles.deform_conv(*moved, **options) - expected, dy) / 1e-7
        assert np.vdot(np.asarray(gradient), direction) == pytest.approx(slope, rel=1e-3)


@pytest.mark.parametrize(("images", "one_core"), [(1, False), (33, False), (80, False), (33, True)])
def test_tiles_do_not_change_values_or_gradients(images, one_core, rng, monkeypatch):
    monkeypatch.setattr(platform, "on_one_core", lambda: one_core)
    arrays = [
        rng.normal(size=shape).astype(np.float32) for shape in ((images, 1, 7, 4), (images, 1, 7, 18), (3, 3, 4, 2))
    ]

    def run():
        jax.clear_caches()
        return jax.value_and_grad(lambda *a: (deform_conv2d(*a, padding=1) ** 2).sum(), (0, 1, 2))(*arrays)

    whole = run()
    monkeypatch.setattr(deform, "_CORE_TILE_ELEMENTS" if one_core else "_TILE_ELEMENTS", 100 * images)
    jax.tree.map(lambda a, b: assert_allclose(a, b, rtol=1e-4, atol=1e-4), run(), whole)


def test_an_offset_of_one_column_shifts_a_ramp():
    assert_array_equal(shifted(np.arange(8.0).reshape(2, 4), 0, 1), [[1, 2, 3, 0], [5, 6, 7, 0]])


@pytest.mark.parametrize("channel", range(12))
def test_each_offset_channel_moves_its_own_tap_along_its_own_axis(channel):
    x = np.arange(15, dtype=np.float32).reshape(1, 3, 5, 1)
    kernel = np.float32(np.arange(6) == channel // 2).reshape(2, 3, 1, 1)
    offsets = np.broadcast_to(np.float32(np.arange(12) == channel), (1, 2, 3, 12))
    row, column = channel // 6 + (channel % 2 == 0), channel // 2 % 3 + channel % 2
    expected = np.pad(x[0, :, :, 0], (0, 1))[row : row + 2, column : column + 3]
    assert_array_equal(deform_conv2d(x, offsets, kernel)[0, :, :, 0], expected)


def test_zero_offsets_are_a_plain_convolution_that_can_start_to_move():
    arrays = jnp.ones((1, 10, 10, 1)), jnp.zeros((1, 10, 10, 18)), jnp.ones((3, 3, 1, 1))
    dx, d_offsets, d_kernel = jax.grad(lambda *a: deform_conv2d(*a, padding=1).sum(), (0, 1, 2))(*arrays)
    assert_array_equal(d_kernel[..., 0, 0], [[81, 90, 81], [90, 100, 90], [81, 90, 81]])
    assert_array_equal(dx[0, :2, :2, 0], [[4, 6], [6, 9]])
    assert d_offsets[0, 9, 5, 8] == -1  # The centre tap's forward difference, off the last row.


def test_samples_outside_the_map_are_zero():
    assert shifted(np.float32([[1], [2], [1000]]), -1, 0)[0, 0] == 0
    assert shifted(np.ones((8, 8), np.float32), 0.5, 0.5)[7, 7] == 0.25
    assert shifted(np.ones((1, 1), np.float32), 0.5, 0)[0, 0] == 0.5
    for far in 1e4, -1e4, 1e10, -1e10:
        assert not shifted(np.ones((8, 8), np.float32), far, far).any()


def test_a_nan_offset_shows_only_in_its_own_output():
    y = deform_conv2d(jnp.ones((1, 4, 4, 1)), jnp.zeros((1, 4, 4, 2)).at[0, 1, 2, 0].set(jnp.nan), ONE)
    assert np.argwhere(np.isnan(y)).tolist() == [[0, 1, 2, 0]]


def test_bfloat16_features_keep_the_fraction_on_a_wide_map():
    y = shifted(jnp.bfloat16(np.arange(300)[None] % 2), 0, 0.25)
    assert y.dtype == jnp.bfloat16
    assert y[0, 296:298].tolist() == [0.25, 0.75]


@pytest.mark.parametrize("mapper", [jax.vmap, jax.pmap])
def test_maps_with_its_gradient(mapper, rng):
    pairs = [make_case(rng, *CASES[0])[0] for _ in range(2)]
    function = jax.value_and_grad(lambda *a: jnp.sin(deform_conv2d(*a, padding=1) / 9).sum(), (0, 1, 2))
    mapped = mapper(function)(*map(np.stack, zip(*pairs, strict=True)))
    expected = jax.tree.map(lambda *parts: np.stack(parts), *(function(*arrays) for arrays in pairs))
    jax.tree.map(lambda a, b: assert_allclose(a, b, atol=1e-3), mapped, expected)


def test_packed_levels_do_not_read_each_other(rng):
    maps, shifts = ([3 * rng.normal(size=(2, *size, c)).astype("f4") for size in ((4, 5), (2, 3))] for c in (2, 18))
    kernel = rng.normal(size=(3, 3, 2, 3)).astype(np.float32)
    x, levels = pack(maps)
    ours = unpack(deform.pyramid_deform_conv(x, pack(shifts)[0], kernel, levels), levels)
    for y, level, offsets in zip(ours, maps, shifts, strict=True):
        assert_allclose(y, oracles.deform_conv(level, offsets, kernel, padding=(1, 1)), atol=1e-4)


def test_temporaries_stay_under_64_megabytes():
    shapes = [jax.ShapeDtypeStruct(s, jnp.float32) for s in ((2, 60, 80, 256), (2, 60, 80, 18), (3, 3, 256, 256))]
    gradient = jax.jit(jax.grad(lambda *a: (deform_conv2d(*a, padding=1) ** 2).sum(), (0, 1, 2)))
    assert gradient.lower(*shapes).compile().memory_analysis().temp_size_in_bytes < 64e6


@pytest.mark.parametrize(
    ("offsets", "kernel", "mask", "message"),
    [
        ((1, 4, 4, 18), (3, 3, 4, 2), None, r"offsets must have shape \(1, 2, 2, 18\)"),
        ((1, 2, 2, 54), (3, 3, 4, 2), None, "divides 4"),
        ((1, 2, 2, 18), (3, 3, 3, 2), None, "cannot split 4 channels"),
        ((1, 2, 2, 18), (3, 3, 4, 2), (1, 2, 2, 18), "mask must have shape"),
        ((1, 1, 1, 50), (5, 5, 4, 2), None, "no output"),
    ],
)
def test_shapes_that_do_not_fit_are_named(offsets, kernel, mask, message):
    with pytest.raises(ValueError, match=message):
        deform_conv2d(np.ones((1, 4, 4, 4)), np.ones(offsets), np.ones(kernel), mask=mask and np.ones(mask))
