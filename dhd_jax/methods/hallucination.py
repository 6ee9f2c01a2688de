"""HallucinationNet (Hoffman, Gupta and Darrell, 2016): from RGB, a second backbone learns the teacher's features."""

from dataclasses import replace

import flax.linen as nn
import jax.numpy as jnp

from dhd_jax.config import Config
from dhd_jax.methods.common.method import Batch, Method, Metrics
from dhd_jax.methods.common.objectives import ask_teacher, detect, detect_only, mean_over
from dhd_jax.models.backbone import Images, Trunk
from dhd_jax.models.catalogue import make_backbone
from dhd_jax.models.detectors import FCOS, Outputs, Student
from dhd_jax.models.parameters import Params, under, within

_SCALE = 100  # A squared difference of sigmoids is about a hundredth, so this lets one range of mu serve.


class HallucinationNet(Student):
    """R and H have plain heads, each on a backbone and a pyramid of its own."""

    @nn.compact
    def __call__(self, images: Images, trunk: Trunk | None = None) -> Outputs:
        r, levels = self.pyramid(make_backbone(self.config)(images, trunk).maps)
        h, _ = self.pyramid(make_backbone(self.config, "backbone_H")(images).maps, "fpn_H")
        return replace(self.fused_heads(r, h, levels, 0), extras={"features": h})


def mimic(model: FCOS, params: Params, teacher: Params, batch: Batch) -> tuple[Metrics, Metrics]:
    """Eq. 3, and the mean squared difference between H's and D's pyramids after a sigmoid."""
    outputs, _, losses, watched = detect(model, params, batch)
    h, d = (nn.sigmoid(x.extras["features"].astype(jnp.float32)) for x in (outputs, ask_teacher(model, teacher, batch)))
    error = mean_over(((h - d) ** 2).mean(axis=2), batch.has_depth[:, None])
    return losses | {"transfer": model.config.transfer_weight * _SCALE * error}, watched


def _start_as_the_teacher(teacher: Params) -> Params:
    return under("backbone_H", within(teacher, "backbone")) | under("fpn_H", within(teacher, "fpn"))


def method(config: Config) -> Method:
    if config.transfer == "none":
        return Method(HallucinationNet, detect_only)
    return Method(HallucinationNet, mimic, "encoded", "teacher", _start_as_the_teacher)
