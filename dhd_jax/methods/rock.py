"""ROCK (Mordan et al., 2018): a residual block before the head predicts depth, and adds its features back."""

from dataclasses import replace

import flax.linen as nn
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array

from dhd_jax.config import Config
from dhd_jax.methods.common.method import AXIS, Batch, Method, Metrics
from dhd_jax.methods.common.objectives import detect, detect_only, mean_over
from dhd_jax.models.detectors import FCOS, Outputs
from dhd_jax.models.heads import Features, Tower
from dhd_jax.models.layers import Conv
from dhd_jax.models.parameters import Params
from dhd_jax.ops.pyramid import Levels, anchor_points

_SCALE = 10  # An error in log depth is about a tenth, so this lets one range of mu serve.


class Rock(FCOS):
    @nn.nowrap
    def head(self, x: Features, levels: Levels) -> Outputs:
        geometry = Tower(1, name="depth_encoder")(x, levels)
        log_depth = Conv(1, 1, bias_init=nn.initializers.ones, name="depth")(geometry.astype(jnp.float32), levels)
        x += Conv(x.shape[-1], 1, name="depth_decoder")(geometry, levels)
        return replace(super().head(x, levels), extras={"log_depth": log_depth[..., 0]})


def reverse_huber(errors: Array, threshold: Array) -> Array:
    """|e| up to the threshold c, and (e^2 + c^2) / 2c beyond it."""
    return jnp.where(abs(errors) <= threshold, abs(errors), (errors**2 + threshold**2) / (2 * threshold))


def detect_and_estimate(model: FCOS, params: Params, guide: Params, batch: Batch) -> tuple[Metrics, Metrics]:
    """Eq. 3, and the error in log depth at each cell's centre. The threshold is a fifth of the greatest error."""
    assert batch.depth is not None
    outputs, _, losses, watched = detect(model, params, batch)
    x, y = anchor_points(outputs.levels, outputs.stride)[0].astype(int).T
    metres = jnp.asarray(batch.depth).at[:, y, x].get(mode="fill", fill_value=0)
    errors = jnp.where(metres > 0, outputs.extras["log_depth"] - jnp.log(jnp.where(metres > 0, metres, 1)), 0)
    threshold = jnp.maximum(lax.pmax(lax.stop_gradient(abs(errors).max()), AXIS) / 5, 1e-6)
    error = mean_over(reverse_huber(errors, threshold), metres > 0)
    return losses | {"transfer": model.config.transfer_weight * _SCALE * error}, watched


def method(config: Config) -> Method:
    return Method(Rock, detect_only) if config.transfer == "none" else Method(Rock, detect_and_estimate, "metres")
