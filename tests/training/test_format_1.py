"""`format_1.json` holds a config as 0.1.0 stored it, and digests of the names and shapes of what it saved."""

import json
from pathlib import Path

import jax
import numpy as np
import pytest

from dhd_jax.data.fingerprint import digest
from dhd_jax.methods.common.roles import build_model
from dhd_jax.models.parameters import shapes_of, split_frozen
from dhd_jax.settings import read_config
from dhd_jax.training.checkpoints import _named
from dhd_jax.training.optimizer import make_optimizer
from dhd_jax.training.step import State

STORED = json.loads(Path(__file__).with_name("format_1.json").read_text())


@pytest.mark.parametrize("layout", STORED["layouts"])
def test_weights_and_checkpoints_keep_their_names_and_shapes(layout, tmp_path):
    (tmp_path / "config.json").write_text(json.dumps(STORED["config"] | layout["changes"]))
    config = read_config(tmp_path / "config.json")
    params, frozen = split_frozen(shapes_of(build_model(config, layout["role"], 3)), config)
    saved = _named(State(params, jax.eval_shape(make_optimizer(config, 10).init, params), np.int32(0))) | frozen
    assert digest(sorted((name, value.shape) for name, value in saved.items())) == layout["digest"]
    assert (config.offset_rate, config.views) == (1, 0)
