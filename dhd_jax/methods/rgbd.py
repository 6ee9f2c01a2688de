"""The ceiling: a second backbone reads real depth, at test time too."""

import flax.linen as nn
from jaxtyping import Array, UInt8

from dhd_jax.config import Config
from dhd_jax.methods.common.method import Method
from dhd_jax.methods.common.objectives import detect_only
from dhd_jax.models.backbone import Trunk
from dhd_jax.models.detectors import FCOS, Outputs


class RGBD(FCOS):
    reads = "rgb", "depth"

    @nn.compact
    def __call__(self, images: UInt8[Array, "n h w 6"], trunk: Trunk | None = None) -> Outputs:
        return self.two_streams(images[..., :3], images[..., 3:], trunk)


def method(config: Config) -> Method:
    return Method(RGBD, detect_only, "encoded")
