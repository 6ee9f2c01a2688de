"""The three detectors: plain FCOS, the depth teacher (D) and the RGB student (R and H)."""

from dataclasses import replace

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, Float, UInt8

from dhd_jax.config import Config
from dhd_jax.models.fpn import FPN
from dhd_jax.models.heads import Branch, Classifier, Features, Offsets, Regressor, Tower, Towers
from dhd_jax.models.layers import Conv
from dhd_jax.models.resnet import ARCHITECTURES, ResNet
from dhd_jax.ops.platform import compute_dtype
from dhd_jax.ops.pyramid import Levels

Images = UInt8[Array, "n h w 3"]
_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32, ndmin=4) * 255
_IMAGENET_STD = np.array([0.229, 0.224, 0.225], np.float32, ndmin=4) * 255


@struct.dataclass
class Outputs:
    """A detector's float32 predictions for every cell of the pyramid."""

    levels: Levels = struct.field(pytree_node=False)
    logits: Float[Array, "n cells classes"]
    distances: Float[Array, "n cells 4"]
    centerness: Float[Array, "n cells"]
    offsets: dict[str, Offsets]
    """By branch: "R" and "H", or "D"."""
    undeformed_logits: Float[Array, "n cells classes"] | None = None


class FCOS(nn.Module):
    """FCOS with no deformation. The other detectors keep its backbone and pyramid and replace `head`."""

    config: Config
    classes: int

    @nn.compact
    def __call__(self, images: Images) -> Outputs:
        config = self.config
        x = ((images.astype(jnp.float32) - _IMAGENET_MEAN) / _IMAGENET_STD).astype(compute_dtype(config.precision))
        stages = ResNet(ARCHITECTURES[config.backbone], config.pretrained, config.remat, name="backbone")(x)
        return self.head(*FPN(config.width, config.levels, name="fpn")(stages))

    @nn.nowrap
    def head(self, x: Features, levels: Levels) -> Outputs:
        return self.predict(Branch(self.config.tower_depth, 0, name="R")(x, levels), levels, {})

    @nn.nowrap
    def branch(self, name: str, x: Features, levels: Levels) -> Towers:
        return Branch(self.config.tower_depth, self.config.deform_layers, name=name)(x, levels)

    @nn.nowrap
    def predict(self, towers: Towers, levels: Levels, offsets: dict[str, Offsets]) -> Outputs:
        logits = Classifier(self.classes, name="classifier")(towers.classification, levels)
        return Outputs(levels, logits, *Regressor(name="regressor")(towers.regression, levels), offsets)


class Teacher(FCOS):
    """The D-branch, which reads encoded depth, with the undeformed classifier that Eq. 6 compares it to."""

    @nn.nowrap
    def head(self, x: Features, levels: Levels) -> Outputs:
        towers = self.branch("D", x, levels)
        plain = Tower(self.config.tower_depth, name="undeformed")(x, levels)
        logits = Classifier(self.classes, name="undeformed_classifier")(plain, levels)
        return replace(self.predict(towers, levels, {"D": towers.offsets}), undeformed_logits=logits)


class Student(FCOS):
    """The R- and H-branches on one RGB pyramid, fused after their towers."""

    @nn.nowrap
    def head(self, x: Features, levels: Levels) -> Outputs:
        r, h = self.branch("R", x, levels), self.branch("H", x, levels)

        def fuse(name: str, *features: Features) -> Features:
            conv = Conv(self.config.width, 1, kernel_init=nn.initializers.lecun_normal(), name=name)
            return conv(jnp.concatenate(features, axis=-1), levels)

        classification = fuse("fuse_classification", r.classification, h.classification)
        fused = Towers(classification, fuse("fuse_regression", r.regression, h.regression), ())
        return self.predict(fused, levels, {"R": r.offsets, "H": h.offsets})


RGB_DETECTORS: dict[str, type[FCOS]] = {"dhd": Student, "rgb": FCOS}
