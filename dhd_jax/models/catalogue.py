"""The backbones by name."""

from dhd_jax.config import Config
from dhd_jax.models.backbone import Architecture, Backbone
from dhd_jax.models.dinov2 import DINOv2, TransformerShape
from dhd_jax.models.resnet import ResNet, ResNetShape

BACKBONES: dict[str, tuple[type[Backbone], Architecture]] = {
    "resnet10_slim": (ResNet, ResNetShape((1, 1, 1, 1), None, 16, 16, stem=16, stem_size=3)),
    "resnet18": (ResNet, ResNetShape((2, 2, 2, 2), "timm/resnet18.a1_in1k")),
    "resnet34": (ResNet, ResNetShape((3, 4, 6, 3), "timm/resnet34.a1_in1k")),
    "resnet50": (ResNet, ResNetShape((3, 4, 6, 3), "timm/resnet50.a1_in1k", 64, 256, 1, True)),
    "resnet101": (ResNet, ResNetShape((3, 4, 23, 3), "timm/resnet101.a1h_in1k", 64, 256, 1, True)),
    "resnext50_32x4d": (ResNet, ResNetShape((3, 4, 6, 3), "timm/resnext50_32x4d.a1h_in1k", 128, 256, 32, True)),
    "resnext101_32x8d": (ResNet, ResNetShape((3, 4, 23, 3), "timm/resnext101_32x8d.tv_in1k", 256, 256, 32, True)),
    "dinov2_small": (DINOv2, TransformerShape((3, 3, 3, 3), "facebook/dinov2-small", 384)),
    "dinov2_base": (DINOv2, TransformerShape((3, 3, 3, 3), "facebook/dinov2-base", 768)),
    "dinov2_large": (DINOv2, TransformerShape((6, 6, 6, 6), "facebook/dinov2-large", 1024)),
}


def make_backbone(config: Config, name: str | None = "backbone") -> Backbone:
    """A model's backbones are named "backbone" or "backbone_...", which is how they get their weights and rate."""
    kind, architecture = BACKBONES[config.backbone]
    return kind(
        architecture, config.pretrained, config.remat, config.backbone_deform_layers, config.precision, name=name
    )


def parts_in(config: Config, stages: int = 5) -> int:
    """How many parts make up the first `stages` of the backbone, the stem counting as one of each."""
    return sum([1, *BACKBONES[config.backbone][1].blocks][:stages])


def frozen_parts(config: Config) -> int:
    return parts_in(config, config.frozen_stages) if config.pretrained else 0
