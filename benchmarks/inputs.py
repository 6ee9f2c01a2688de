"""Weights and batches to measure with."""

import jax
import numpy as np

from dhd_jax.config import Config
from dhd_jax.losses.atss import Truth
from dhd_jax.methods.common.method import Batch
from dhd_jax.models.network import Network
from dhd_jax.models.parameters import Params, shapes_of

CLASSES = 19


def lifelike_params(model: Network) -> Params:
    """Random weights that behave like trained ones: offsets of about a cell, and a few confident cells."""
    rng, params = np.random.default_rng(0), {}
    for name, leaf in shapes_of(model).items():
        noise = rng.standard_normal(leaf.shape, np.float32)
        if name.endswith("kernel"):
            params[name] = noise / float(np.prod(leaf.shape[:3])) ** 0.5
        else:
            centre = {"classifier/conv/bias": -4.2, "regressor/conv/bias": 3}.get(name, "scale" in name)
            params[name] = 0.05 * noise + centre
    return params


def random_batch(config: Config) -> Batch:
    rng, shape = np.random.default_rng(0), (jax.local_device_count(), config.batch_size // jax.local_device_count())
    size = [side + -side % 32 for side in (config.short_side, config.long_side)]
    rgb, depth = rng.integers(256, size=(2, *shape, *size, 3), dtype=np.uint8)
    boxes = (config.short_side / 2 * rng.random((*shape, 32, 2, 2), np.float32)).cumsum(axis=3).reshape(*shape, 32, 4)
    valid = np.broadcast_to(np.arange(32) < 6, (*shape, 32))
    truth = Truth._make((boxes, rng.integers(CLASSES, size=valid.shape), valid, ~valid))
    return Batch._make((rgb, depth, np.ones(shape, bool), truth, None, None))
