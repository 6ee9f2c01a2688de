import shutil
from dataclasses import replace

import jax
import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

from dhd_jax.models.detectors import FCOS
from dhd_jax.models.parameters import apply, initial_params
from dhd_jax.training.trunks import Trunks, worth_keeping
from tests.support import micro_config

CONFIG = replace(micro_config(method="rgb", views=2), weights="imagenet", frozen_stages=4)


def test_a_kept_trunk_stands_for_the_frozen_stages_of_its_own_weights_and_image(rng, tmp_path, monkeypatch):
    monkeypatch.setenv("DHD_CACHE", str(tmp_path))
    model, images = FCOS(CONFIG, 3), rng.integers(256, size=(2, 64, 96, 3), dtype=np.uint8)
    params, forward = jax.device_get(initial_params(model, 0)), jax.jit(apply, static_argnums=0)
    other = params | {"backbone/conv1/kernel": -params["backbone/conv1/kernel"]}
    for weights in params, other:
        trunk = jax.tree.map(lambda *parts: np.stack(parts), *map(Trunks(CONFIG, weights), images))
        whole = forward(model, weights, images).logits
        assert_allclose(forward(model, weights, 0 * images, trunk).logits, whole, atol=0.01 * float(whole.std()))

    kept = Trunks(CONFIG, params | {"backbone/layer4_0/conv1/kernel": 0})(images[0])
    assert len(list(tmp_path.rglob("*.npz"))) == 4
    shutil.rmtree(tmp_path / "arrays")
    jax.tree.map(assert_array_equal, kept, Trunks(CONFIG, params)(images[0]))


def test_nothing_is_kept_of_inputs_that_never_come_again():
    assert worth_keeping(CONFIG, 10, 11) and not worth_keeping(CONFIG, 10, 10)
    assert not worth_keeping(replace(CONFIG, views=0), 10, 1000)
