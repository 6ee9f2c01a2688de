"""What each stage minimises. An objective maps a model's outputs and a batch to losses and things to watch."""

from collections.abc import Callable
from typing import NamedTuple

import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from dhd_jax.config import Config
from dhd_jax.losses.atss import Targets, Truth, assign
from dhd_jax.losses.detection import classification_loss, detection_loss, normaliser
from dhd_jax.losses.transfer import deformation_quality, layer_weights, transfer_loss
from dhd_jax.models.detectors import FCOS, Images, Outputs, Teacher
from dhd_jax.models.parameters import Params, apply

AXIS = "devices"
Metrics = dict[str, Float[Array, ""]]


class Batch(NamedTuple):
    """One step's input. A stage is given only the images that it reads."""

    rgb: Images | None
    depth: Images | None
    has_depth: Bool[Array, " n"]
    truth: Truth


Objective = Callable[[FCOS, Params, Params, Batch], tuple[Metrics, Metrics]]
"""(model, its parameters, the teacher's, batch) -> this device's share of each loss, and of each statistic."""


def _detect(
    model: FCOS, params: Params, images: Images | None, truth: Truth
) -> tuple[Outputs, Targets, Metrics, Metrics]:
    outputs = apply(model, params, images)
    targets = assign(truth, outputs.levels, model.classes)
    losses = detection_loss(outputs.logits, outputs.distances, outputs.centerness, targets, AXIS)
    sizes = {f"offset_{name}": _mean_length(list(layers), targets.positive) for name, layers in outputs.offsets.items()}
    return outputs, targets, losses, sizes


def _mean_length(offsets: list[Array], where: Bool[Array, "n cells"]) -> Float[Array, ""]:
    """The mean length of the offsets at some cells, in cells."""
    lengths = jnp.mean(jnp.stack([jnp.hypot(layer[..., ::2], layer[..., 1::2]) for layer in offsets]), (0, 3))
    return jnp.where(where, lengths, 0).sum() / normaliser(where, AXIS)


def detect_from_rgb(model: FCOS, params: Params, teacher: Params, batch: Batch) -> tuple[Metrics, Metrics]:
    """Eq. 3 alone."""
    return _detect(model, params, batch.rgb, batch.truth)[2:]


def detect_from_depth(model: FCOS, params: Params, teacher: Params, batch: Batch) -> tuple[Metrics, Metrics]:
    """The teacher's stage: Eq. 3, and the same focal loss on its undeformed classifier."""
    outputs, targets, losses, watched = _detect(model, params, batch.depth, batch.truth)
    assert outputs.undeformed_logits is not None
    return losses | {"undeformed": classification_loss(outputs.undeformed_logits, targets, AXIS)}, watched


def hallucinate(model: FCOS, params: Params, teacher: Params, batch: Batch) -> tuple[Metrics, Metrics]:
    """The student's stage, Eq. 8. Frames without depth add nothing to the transfer loss."""
    config = model.config
    outputs, targets, losses, watched = _detect(model, params, batch.rgb, batch.truth)
    taught = apply(Teacher(config, model.classes), teacher, batch.depth)
    pairs = list(zip(outputs.offsets["H"], taught.offsets["D"], strict=True))
    weights = [jnp.where(batch.has_depth[:, None], layer, 0) for layer in _transfer_weights(config, taught, targets)]
    total = sum(transfer_loss(h, d, weight).sum() for (h, d), weight in zip(pairs, weights, strict=True))
    if config.transfer_scale == "positives":
        count = normaliser(targets.positive, AXIS)
    else:
        count = normaliser(jnp.stack(weights) > 0, AXIS) * pairs[0][0].shape[-1]
    seen = targets.positive & batch.has_depth[:, None]
    watched["offset_D"] = _mean_length([d for _, d in pairs], seen)
    watched["offset_error"] = _mean_length([h - d for h, d in pairs], seen)
    return losses | {"transfer": config.transfer_weight * total / count}, watched


def _transfer_weights(config: Config, taught: Outputs, targets: Targets) -> list[Array]:
    positive = targets.positive.astype(jnp.float32)
    quality = jnp.ones_like(positive)
    if config.transfer == "all":
        return [quality] * config.deform_layers
    if config.transfer == "weighted":
        assert taught.undeformed_logits is not None
        quality = deformation_quality(taught.logits, taught.undeformed_logits, targets.classes, config.delta)
    return layer_weights(positive, quality, taught.offsets["D"], taught.levels)
