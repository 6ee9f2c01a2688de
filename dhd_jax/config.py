"""Every setting of a run, and the presets. The defaults are the paper's recipe."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

from dhd_jax.methods import METHODS

DEFAULT_MIN_SCORE = 0.5
DEFAULT_DEPTH_MODEL = "depth-anything/Depth-Anything-V2-Small-hf"
PATCH = 14

Encoding = Literal["hha", "relief"]
Backbone = Literal[
    "resnet10_slim", "resnet18", "resnet34", "resnet50", "resnet101", "resnext50_32x4d", "resnext101_32x8d",
    "dinov2_small", "dinov2_base", "dinov2_large",
]  # fmt: skip


def _setting(default: Any, meaning: str, low: float | None = None, high: float | None = None) -> Any:
    return field(default=default, metadata={"help": meaning, "range": (low, high)})


@dataclass(frozen=True)
class Recipe:
    """How the training loop optimises any model."""

    seed: int = _setting(222, "seeds the weights, the order of frames and the augmentation", 0, 2**31 - 1)
    steps: int = _setting(50_000, "training steps; a teacher takes as many, unless its own are given", 1, 10**8)
    batch_size: int = _setting(4, "images in a step, over all devices", 1, 4096)
    optimizer: Literal["sgd", "adamw", "muon"] = _setting(
        "sgd", "SGD with momentum 0.9, AdamW, or Muon after the backbone"
    )
    learning_rate: float = _setting(1e-3, "the peak rate", 1e-12, 1e6)
    backbone_rate: float = _setting(1.0, "the backbone's rate, as a multiple of the peak rate", 0, 100)
    offset_rate: float = _setting(1.0, "the rate of the layers that predict offsets, likewise", 0, 100)
    schedule: Literal["step", "two_steps", "cosine"] = _setting(
        "step", "a tenth of the rate from 80% on; a tenth from 50% and a hundredth from 75%; or a cosine to 0"
    )
    warmup: float = _setting(0.01, "the share of a stage over which the rate rises", 0, 0.8)
    weight_decay: float = _setting(5e-4, "the decay of kernels", 0, 1)
    clip_norm: float = _setting(35.0, "the greatest gradient norm; 0 for no limit", 0, 1e6)
    precision: Literal["auto", "float32", "bfloat16"] = _setting("auto", "the type of features and products")
    checkpoint_every: int = _setting(1000, "steps between checkpoints", 1, 10**8)


@dataclass(frozen=True)
class Config(Recipe):
    """What to train, and how. `dhd_jax.make_config` builds one from a preset and checks it."""

    method: str = _setting("auto", f"one of {', '.join(METHODS)}; auto is dhd if the data has depth, else rgb")
    teacher_steps: int = _setting(50_000, "the steps of the teacher, or of a depth estimator", 1, 10**8)

    backbone: Backbone = _setting("resnext101_32x8d", "the backbone of both teacher and student")
    weights: str = _setting(
        "imagenet", "the backbone's start: imagenet (its usual weights), none, a hub name or a file"
    )
    frozen_stages: int = _setting(2, "parts of a pretrained backbone that stay fixed, the stem first", 0, 5)
    remat: bool = _setting(True, "recompute backbone blocks in the backward pass, to save memory")
    width: int = _setting(256, "channels in the pyramid and the heads, a multiple of 8", 8, 1024)
    levels: int = _setting(5, "pyramid levels", 3, 5)
    tower_depth: int = _setting(4, "layers in each tower, the deformable ones included", 1, 8)
    deform_layers: int = _setting(2, "deformable layers that open each head (M)", 0, 8)
    backbone_deform_layers: int = _setting(0, "last blocks of the backbone that are deformable", 0, 3)
    fusion: Literal["concat", "sum", "max"] = _setting("concat", "how the R- and H-branches are joined")
    fuse_after: Literal["deformation", "towers", "predictors"] = _setting("towers", "and where")
    crf: bool = _setting(True, "whether a depth estimator ties neighbouring superpixels")

    short_side: int = _setting(600, "images are scaled to fit this short side ...", 32, 2048)
    long_side: int = _setting(800, "... and this long side", 32, 4096)
    scale_jitter: float = _setting(0.0, "training images are zoomed by up to 1 + this, in or out", 0, 3)
    colour_jitter: float = _setting(0.0, "brightness, contrast and saturation vary by this share", 0, 1)
    views: int = _setting(0, "augmentations of each frame, whose frozen features are kept; 0 never repeats", 0, 1000)
    encoding: Literal["auto", "hha", "relief"] = _setting("auto", "how the teacher sees depth")

    transfer: Literal["none", "all", "positive", "weighted"] = _setting(
        "weighted", "the transfer loss: Eq. 4, Eq. 5 or Eq. 7; with none, no method learns from depth"
    )
    transfer_weight: float = _setting(0.1, "mu of Eq. 8, or the weight of another method's loss on depth", 0, 1e4)
    transfer_scale: Literal["positives", "mean"] = _setting(
        "positives", "divide the transfer loss by the positives, or by the values it compares"
    )
    delta: float = _setting(0.25, "delta of Eq. 6", 0, 20)
    inherit_head: bool = _setting(False, "whether the dhd method's H-branch starts as the teacher's head")

    @property
    def pretrained(self) -> bool:
        return self.weights != "none"

    @property
    def transformer(self) -> bool:
        return self.backbone.startswith("dinov2")

    @property
    def stride(self) -> int:
        """The finest level's."""
        return PATCH if self.transformer else 8

    @property
    def size_step(self) -> int:
        """What the sides of the backbone's input must be multiples of."""
        return PATCH if self.transformer else 32


@dataclass(frozen=True)
class ClassifierConfig(Recipe):
    network: Literal["two_layer", "resnet20", "resnet56"] = _setting("resnet20", "the classifier")
    channels: str = _setting("RGB", "a letter for each channel of the input")
    augment: bool = _setting(True, "whether images are shifted and mirrored")


_SHORT = Config(
    backbone="resnet18",
    frozen_stages=3,
    width=128,
    tower_depth=3,
    short_side=256,
    long_side=320,
    scale_jitter=0.25,
    colour_jitter=0.2,
    transfer_scale="mean",
    steps=800,
    teacher_steps=500,
    batch_size=8,
    optimizer="muon",
    learning_rate=3e-3,
    backbone_rate=0.07,
    schedule="cosine",
    warmup=0.05,
    weight_decay=0.05,
    clip_norm=10.0,
    remat=False,
    checkpoint_every=100,
)

PRESETS = {
    "tiny": replace(
        _SHORT,
        backbone="resnet10_slim",
        weights="none",
        width=32,
        levels=3,
        short_side=96,
        long_side=128,
        teacher_steps=400,
        learning_rate=4e-3,
        backbone_rate=1.0,
        checkpoint_every=500,
    ),
    "small": replace(_SHORT, offset_rate=0.1),
    "best": replace(
        _SHORT,
        method="rgb",
        backbone="dinov2_small",
        frozen_stages=4,
        backbone_rate=0.02,
        levels=4,
        short_side=336,
        long_side=448,
        views=4,
        steps=1000,
    ),
    "paper": Config(),
}

ESTIMATOR = replace(
    _SHORT, method="cao", width=64, short_side=192, long_side=256, scale_jitter=0.1, steps=1000, teacher_steps=1000
)
"""DCNF by itself, which is the first stage of the cao method."""

_RESNET = ClassifierConfig(
    steps=64_000,
    batch_size=128,
    learning_rate=0.1,
    schedule="two_steps",
    warmup=0.00625,
    weight_decay=1e-4,
    clip_norm=0.0,
    checkpoint_every=1000,
)
CLASSIFIERS = {
    "two_layer": replace(
        _RESNET,
        network="two_layer",
        augment=False,
        steps=8000,
        learning_rate=0.01,
        schedule="cosine",
        weight_decay=2e-3,
    ),
    "resnet20": _RESNET,
    "resnet56": replace(_RESNET, network="resnet56"),
}
