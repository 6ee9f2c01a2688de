"""The paper's three detectors: plain FCOS, the depth teacher (D) and the RGB student (R and H)."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import flax.linen as nn
import jax.numpy as jnp
from flax import struct
from jaxtyping import Array, Float

from dhd_jax.models.backbone import Images, Trunk
from dhd_jax.models.catalogue import make_backbone, parts_in
from dhd_jax.models.fpn import FPN
from dhd_jax.models.heads import Branch, Classifier, Features, Offsets, Regressor, Tower, Towers
from dhd_jax.models.layers import Conv
from dhd_jax.models.network import Network
from dhd_jax.ops.pyramid import Levels


@struct.dataclass
class Outputs:
    """A detector's float32 predictions for every cell of the pyramid."""

    levels: Levels = struct.field(pytree_node=False)
    stride: int = struct.field(pytree_node=False)
    logits: Float[Array, "n cells classes"]
    distances: Float[Array, "n cells 4"]
    centerness: Float[Array, "n cells"]
    offsets: dict[str, Offsets] = struct.field(default_factory=dict)
    """Those of each deformable head: "R" and "H", or "D"."""
    extras: dict[str, Any] = struct.field(default_factory=dict)
    """Whatever else a method's loss reads."""


class FCOS(Network):
    """FCOS with no deformation, and the parts that other detectors are built from."""

    @nn.compact
    def __call__(self, images: Images, trunk: Trunk | None = None) -> Outputs:
        """`trunk`, if given, spares the backbone its first parts."""
        return self.head(*self.pyramid(make_backbone(self.config)(images, trunk).maps))

    @nn.nowrap
    def pyramid(self, stages: Sequence[Array], name: str = "fpn") -> tuple[Features, Levels]:
        return FPN(self.config.width, self.config.levels, name=name)(stages)

    @nn.nowrap
    def head(self, x: Features, levels: Levels) -> Outputs:
        return self.predict(Branch(self.config.tower_depth, 0, name="R")(x, levels), levels)

    @nn.nowrap
    def predict(self, towers: Towers, levels: Levels, suffix: str = "") -> Outputs:
        logits = Classifier(self.classes, name=f"classifier{suffix}")(towers.classification, levels)
        return Outputs(
            levels, self.config.stride, logits, *Regressor(name=f"regressor{suffix}")(towers.regression, levels)
        )

    @nn.nowrap
    def two_streams(self, rgb: Images, depth: Images, trunk: Trunk | None) -> Outputs:
        """One pyramid and head, on the features of two backbones side by side."""
        streams = make_backbone(self.config)(rgb, trunk), make_backbone(self.config, "backbone_depth")(depth)
        pairs = zip(*(stream.maps for stream in streams), strict=True)
        return self.head(*self.pyramid([jnp.concatenate(pair, axis=-1) for pair in pairs]))


class Teacher(FCOS):
    """The D-branch, which reads encoded depth, with the undeformed classifier that Eq. 6 compares it to."""

    reads = ("depth",)

    @nn.compact
    def __call__(self, images: Images, trunk: Trunk | None = None) -> Outputs:
        config, trunk = self.config, make_backbone(self.config)(images, trunk)
        x, levels = self.pyramid(trunk.maps)
        towers = Branch(config.tower_depth, config.deform_layers, name="D")(x, levels)
        plain = Tower(config.tower_depth, name="undeformed")(x, levels)
        logits = Classifier(self.classes, name="undeformed_classifier")(plain, levels)
        extras = {"undeformed_logits": logits, "features": x, "backbone_offsets": trunk.offsets}
        return replace(self.predict(towers, levels), offsets=_named_offsets(D=towers), extras=extras)


class Student(FCOS):
    """The R- and H-branches. They share one pyramid, unless H needs deformable blocks of its own under it."""

    @nn.compact
    def __call__(self, images: Images, trunk: Trunk | None = None) -> Outputs:
        config, backbone = self.config, make_backbone(self.config)
        shared = backbone(images, trunk, parts_in(config) - config.backbone_deform_layers)
        r, levels = self.pyramid(backbone(images, shared).maps)
        h, own = r, shared
        if config.backbone_deform_layers:
            own = make_backbone(config, "backbone_H")(images, shared)
            h, _ = self.pyramid(own.maps, "fpn_H")
        return replace(self.fused_heads(r, h, levels, config.deform_layers), extras={"backbone_offsets": own.offsets})

    @nn.nowrap
    def fused_heads(self, for_r: Features, for_h: Features, levels: Levels, deform_layers: int) -> Outputs:
        place, depth = self.config.fuse_after, self.config.tower_depth
        apart = deform_layers if place == "deformation" else depth
        r, h = (Branch(apart, deform_layers, name=name)(x, levels) for name, x in (("R", for_r), ("H", for_h)))
        if place == "deformation":
            x = self._fuse("fuse", r.classification, h.classification, levels)
            outputs = self.predict(Branch(depth - apart, 0, name="fused")(x, levels), levels)
        elif place == "towers":
            classification = self._fuse("fuse_classification", r.classification, h.classification, levels)
            regression = self._fuse("fuse_regression", r.regression, h.regression, levels)
            outputs = self.predict(Towers(classification, regression, ()), levels)
        else:
            one, other = self.predict(r, levels), self.predict(h, levels, "_H")
            logits = self._fuse("classifier_fused", one.logits, other.logits, levels)
            boxes = [jnp.concatenate([side.distances, side.centerness[..., None]], axis=2) for side in (one, other)]
            fused = self._fuse("regressor_fused", boxes[0], boxes[1], levels)
            outputs = replace(one, logits=logits, distances=nn.relu(fused[..., :4]), centerness=fused[..., 4])
        return replace(outputs, offsets=_named_offsets(R=r, H=h))

    @nn.nowrap
    def _fuse(self, name: str, r: Array, h: Array, levels: Levels) -> Array:
        """Predictions must keep their scale, so a sum is halved, and their convolution starts as that mean."""
        if self.config.fusion != "concat":
            return (r + h) / 2 if self.config.fusion == "sum" else jnp.maximum(r, h)
        mean = nn.initializers.constant(jnp.tile(jnp.eye(r.shape[-1]) / 2, (1, 1, 2, 1)))
        start = mean if self.config.fuse_after == "predictors" else nn.initializers.lecun_normal()
        return Conv(r.shape[-1], 1, kernel_init=start, name=name)(jnp.concatenate([r, h], axis=-1), levels)


def _named_offsets(**branches: Towers) -> dict[str, Offsets]:
    return {name: towers.offsets for name, towers in branches.items() if towers.offsets}
