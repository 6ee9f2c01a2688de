"""Every setting of a run, and the presets. The defaults are the paper's recipe."""

from dataclasses import dataclass, field, replace
from typing import Any, Literal

DEFAULT_MIN_SCORE = 0.5

Encoding = Literal["hha", "relief"]
Backbone = Literal[
    "resnet10_slim", "resnet18", "resnet34", "resnet50", "resnet101", "resnext50_32x4d", "resnext101_32x8d"
]


def _setting(default: Any, meaning: str, low: float | None = None, high: float | None = None) -> Any:
    return field(default=default, metadata={"help": meaning, "range": (low, high)})


@dataclass(frozen=True)
class Config:
    """What to train, and how. `dhd_jax.make_config` builds one from a preset and checks it."""

    method: Literal["auto", "dhd", "rgb"] = _setting(
        "auto", "deformation hallucination or plain FCOS+ATSS; auto is dhd if the data has depth"
    )
    seed: int = _setting(222, "seeds the weights, the order of frames and the augmentation", 0, 2**31 - 1)

    backbone: Backbone = _setting("resnext101_32x8d", "the backbone of both teacher and student")
    weights: str = _setting("imagenet", "the backbone's start: imagenet, none, a hub name or a safetensors file")
    frozen_stages: int = _setting(2, "parts of a pretrained backbone that stay fixed, the stem first", 0, 5)
    width: int = _setting(256, "channels in the pyramid and the heads, a multiple of 8", 8, 1024)
    levels: int = _setting(5, "pyramid levels, from stride 8", 3, 5)
    tower_depth: int = _setting(4, "layers in each tower, the deformable ones included", 1, 8)
    deform_layers: int = _setting(2, "deformable layers that open each head (M)", 1, 8)

    short_side: int = _setting(600, "images are scaled to fit this short side ...", 32, 2048)
    long_side: int = _setting(800, "... and this long side", 32, 4096)
    scale_jitter: float = _setting(0.0, "training images are zoomed by up to 1 + this, in or out", 0, 3)
    colour_jitter: float = _setting(0.0, "brightness, contrast and saturation vary by this share", 0, 1)
    encoding: Literal["auto", "hha", "relief"] = _setting("auto", "how the teacher sees depth")

    transfer: Literal["none", "all", "positive", "weighted"] = _setting(
        "weighted", "the transfer loss: none, Eq. 4, Eq. 5 or Eq. 7"
    )
    transfer_weight: float = _setting(0.1, "mu of Eq. 8", 0, 1e4)
    transfer_scale: Literal["positives", "mean"] = _setting(
        "positives", "divide the transfer loss by the positives, or by the values it compares"
    )
    delta: float = _setting(0.25, "delta of Eq. 6", 0, 20)

    steps: int = _setting(50_000, "the student's steps, and the teacher's unless those are given", 1, 10**8)
    teacher_steps: int = _setting(50_000, "the teacher's steps", 1, 10**8)
    batch_size: int = _setting(4, "images in a step, over all devices", 1, 4096)
    optimizer: Literal["sgd", "adamw", "muon"] = _setting(
        "sgd", "SGD with momentum 0.9, AdamW, or Muon after the backbone"
    )
    learning_rate: float = _setting(1e-3, "the peak rate", 1e-12, 1e6)
    backbone_rate: float = _setting(1.0, "the backbone's rate, as a multiple of the peak rate", 0, 100)
    schedule: Literal["step", "cosine"] = _setting("step", "a tenth of the rate from 80% on, or a cosine to 0")
    warmup: float = _setting(0.01, "the share of a stage over which the rate rises", 0, 0.8)
    weight_decay: float = _setting(5e-4, "the decay of kernels", 0, 1)
    clip_norm: float = _setting(35.0, "the greatest gradient norm; 0 for no limit", 0, 1e6)

    precision: Literal["auto", "float32", "bfloat16"] = _setting("auto", "the type of features and products")
    remat: bool = _setting(True, "recompute backbone blocks in the backward pass, to save memory")
    checkpoint_every: int = _setting(1000, "steps between checkpoints", 1, 10**8)

    @property
    def pretrained(self) -> bool:
        return self.weights != "none"

    @property
    def needs_teacher(self) -> bool:
        return self.method == "dhd" and self.transfer != "none"


_SMALL = Config(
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
        _SMALL,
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
    "small": _SMALL,
    "paper": Config(),
}
