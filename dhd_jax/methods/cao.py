"""Cao, Shen and Shen (2016): a second backbone reads the depth that a frozen DCNF estimates from the same image."""

from functools import partial

import flax.linen as nn
import jax
import jax.numpy as jnp

from dhd_jax.config import Config
from dhd_jax.methods.common.method import Method
from dhd_jax.methods.common.objectives import detect_only
from dhd_jax.models.backbone import Images, Trunk
from dhd_jax.models.dcnf import DCNF
from dhd_jax.models.detectors import FCOS, Outputs
from dhd_jax.models.parameters import under

_ESTIMATOR = "frozen_estimator"


class Cao(FCOS):
    @nn.compact
    def __call__(self, images: Images, trunk: Trunk | None = None) -> Outputs:
        log_depth = DCNF(self.config, 0, name=_ESTIMATOR)(images).log_depth()
        grey = 60 + 64 * jax.image.resize(log_depth, images.shape[:3], "linear")  # 0.4 to 21 m span 0 to 255.
        return self.two_streams(images, jnp.stack([grey] * 3, axis=-1), trunk)


def method(config: Config) -> Method:
    return Method(Cao, detect_only, guide="estimator", inherit=partial(under, _ESTIMATOR))
