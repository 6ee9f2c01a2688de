"""The peer: the same teacher and student in PyTorch, channels last, with torchvision's deformable convolution.

It runs on our own parameters, so that the two can be shown to compute the same thing.
"""

import math
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torchvision.ops import batched_nms, clip_boxes_to_image, deform_conv2d

from benchmarks.timing import race
from dhd_jax.config import Config
from dhd_jax.models.catalogue import BACKBONES
from dhd_jax.models.parameters import Params, split_frozen
from dhd_jax.models.resnet import ResNetShape

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"
torch.backends.cudnn.benchmark = True  # XLA also tries each algorithm ...
torch.backends.cuda.matmul.allow_tf32 = True  # ... and multiplies float32 in TensorFloat-32.


def to_torch(array: np.ndarray, order: tuple[int, ...] = (0, 3, 1, 2)) -> Tensor:
    """NHWC as NCHW, or other axes in another order; stored channels last."""
    return torch.from_numpy(np.array(array)).to(DEVICE).permute(order).contiguous(memory_format=torch.channels_last)


def kernel_to_torch(kernel: np.ndarray) -> Tensor:
    return to_torch(kernel, (3, 2, 0, 1))


def to_numpy(tensor: Tensor) -> np.ndarray:
    return tensor.detach().float().cpu().numpy()


def as_tensors(params: Params) -> dict[str, Tensor]:
    return {
        name: kernel_to_torch(x) if x.ndim == 4 else torch.tensor(np.array(x), device=DEVICE)
        for name, x in params.items()
    }


@cache
def _gains_from_bfloat16() -> bool:
    """Judged on one layer, since a whole network takes minutes where bfloat16 is emulated."""
    x, kernel = to_torch(np.ones((2, 32, 40, 128), "f4")), kernel_to_torch(np.ones((3, 3, 128, 128), "f4"))
    layers = [
        partial(torch.nn.functional.conv2d, x.to(kind), kernel.to(kind)) for kind in (torch.float32, torch.bfloat16)
    ]
    full, half = race(*layers, rounds=3)
    return half < full


def autocast(half: bool) -> torch.autocast:
    return torch.autocast(DEVICE, torch.bfloat16, half)


def race_best(ours: Callable[[], object], theirs: Callable[[bool], object], rounds: int) -> tuple[float, float, str]:
    """Our seconds, those of `theirs(half)` in its faster precision, and a note on which that is."""
    choices = [False, True] if DEVICE == "cuda" else [_gains_from_bfloat16()]
    for half in choices:
        theirs(half)
    seconds, *others = race(ours, *(partial(theirs, half) for half in choices), rounds=rounds)
    least, half = min(zip(others, choices, strict=True))
    return seconds, least, f"peer in {'bfloat16' if half else 'float32'}"


class Level(NamedTuple):
    logits: Tensor
    distances: Tensor
    centerness: Tensor
    offsets: list[Tensor]
    """H's, or D's."""
    undeformed_logits: Tensor | None


class Network:
    def __init__(self, config: Config, params: Params, trainable: bool = False) -> None:
        self.config, learned = config, split_frozen(params, config)[0]
        self.weights = as_tensors(params)
        self.trainable = [self.weights[name].requires_grad_() for name in learned if trainable]

    def __call__(self, images: Tensor) -> list[Level]:
        mean, std = (
            images.new_tensor(v, dtype=torch.float32)[:, None, None]
            for v in ((0.485, 0.456, 0.406), (0.229, 0.224, 0.225))
        )
        return [
            self._head(x, level) for level, x in enumerate(self._pyramid(self._backbone((images / 255 - mean) / std)))
        ]

    def _conv(self, name: str, x: Tensor, stride: int = 1) -> Tensor:
        kernel, bias = self.weights[f"{name}/kernel"], self.weights.get(f"{name}/bias")
        return F.conv2d(x, kernel, bias, stride, kernel.shape[2] // 2, groups=x.shape[1] // kernel.shape[1])

    def _conv_norm(self, block: str, suffix: object, x: Tensor, stride: int = 1) -> Tensor:
        scale, shift = (self.weights[f"{block}/bn{suffix}/frozen_{part}"] for part in ("scale", "shift"))
        y = self._conv(f"{block}/conv{suffix}", x, stride)
        return F.batch_norm(y, torch.zeros_like(scale), torch.ones_like(scale), scale, shift, eps=1e-12)

    def _backbone(self, x: Tensor) -> list[Tensor]:
        architecture, stages = BACKBONES[self.config.backbone][1], []
        assert isinstance(architecture, ResNetShape)
        x = F.max_pool2d(self._conv_norm("backbone", 1, x, 2).relu_(), 3, 2, 1)
        for stage, count in enumerate(architecture.blocks, 1):
            for number in range(count):
                block, stride, y = f"backbone/layer{stage}_{number}", 2 if stage > 1 and not number else 1, x
                for layer, step in enumerate((1, stride, 1) if architecture.bottleneck else (stride, 1), 1):
                    y = self._conv_norm(block, layer, y if layer == 1 else y.relu_(), step)
                x = (y + (x if y.shape == x.shape else self._conv_norm(block, "_shortcut", x, stride))).relu_()
            stages.append(x)
        return stages[1:]

    def _pyramid(self, stages: list[Tensor]) -> list[Tensor]:
        p3, p4, p5 = (self._conv(f"fpn/lateral{level}", x) for level, x in enumerate(stages, 3))
        p4 = p4 + F.interpolate(p5, scale_factor=2)
        p3 = p3 + F.interpolate(p4, scale_factor=2)
        maps = [self._conv(f"fpn/output{level}", x) for level, x in enumerate((p3, p4, p5), 3)]
        p6 = self._conv("fpn/output6", maps[-1], 2)
        return [*maps, p6, self._conv("fpn/output7", p6.relu(), 2)]

    def _activate(self, name: str, x: Tensor) -> Tensor:
        groups = math.gcd(32, x.shape[1] // 4)
        return F.group_norm(x, groups, self.weights[f"{name}/scale"], self.weights[f"{name}/bias"]).relu()

    def _tower(self, name: str, x: Tensor, depth: int) -> Tensor:
        for layer in range(depth):
            x = self._activate(f"{name}/norm{layer}", self._conv(f"{name}/conv{layer}", x))
        return x

    def _branch(self, name: str, x: Tensor) -> tuple[list[Tensor], list[Tensor]]:
        offsets = []
        for layer in range(self.config.deform_layers):
            offsets.append(self._conv(f"{name}/deform{layer}/offsets", x))
            with autocast(False):  # It has no bfloat16 kernel for the CPU, and autocast runs it in float32 on a GPU.
                kernel = self.weights[f"{name}/deform{layer}/kernel"]
                x = deform_conv2d(x.float(), offsets[-1].float(), kernel, padding=1)
            x = self._activate(f"{name}/norm{layer}", x.contiguous(memory_format=torch.channels_last))
        depth = self.config.tower_depth - self.config.deform_layers
        return [self._tower(f"{name}/{task}", x, depth) for task in ("classification", "regression")], offsets

    def _head(self, x: Tensor, level: int) -> Level:
        undeformed = None
        if "D/norm0/scale" in self.weights:
            towers, offsets = self._branch("D", x)
            undeformed = self._conv("undeformed_classifier/conv", self._tower("undeformed", x, self.config.tower_depth))
        else:
            (r, _), (h, offsets) = self._branch("R", x), self._branch("H", x)
            names = "fuse_classification", "fuse_regression"
            towers = [self._conv(name, torch.cat(pair, 1)) for name, *pair in zip(names, r, h, strict=True)]
        boxes = self._conv("regressor/conv", towers[1])
        distances = (boxes[:, :4] * self.weights["regressor/scales"][level]).relu()
        return Level(self._conv("classifier/conv", towers[0]), distances, boxes[:, 4:], offsets, undeformed)


def packed(maps: list[Tensor]) -> Tensor:
    """NCHW levels as (n, cells, channels)."""
    return torch.cat([level.float().flatten(2) for level in maps], 2).transpose(1, 2)


def detect(levels: list[Level], height: int, width: int) -> list[tuple[Tensor, Tensor, Tensor]]:
    """Each image's boxes, scores and labels, by ATSS's test procedure."""
    results = []
    for image in range(len(levels[0].logits)):
        parts = []
        for index, level in enumerate(levels):
            probability = level.logits[image].float().sigmoid()
            label, y, x = torch.nonzero(probability > 0.05, as_tuple=True)
            product = probability[label, y, x] * level.centerness[image, 0, y, x].float().sigmoid()
            product, best = product.topk(min(1000, len(product)))
            label, y, x = label[best], y[best], x[best]
            centre, reach = torch.stack([x, y], 1) + 0.5, level.distances[image][:, y, x].T.float()
            parts.append(
                (torch.cat([centre - reach[:, :2], centre + reach[:, 2:]], 1) * (8 << index), product.sqrt(), label)
            )
        boxes, scores, labels = map(torch.cat, zip(*parts, strict=True))
        boxes = clip_boxes_to_image(boxes, (height, width))
        kept = batched_nms(boxes, scores, labels, 0.6)[:100]
        results.append((boxes[kept], scores[kept], labels[kept]))
    return results
