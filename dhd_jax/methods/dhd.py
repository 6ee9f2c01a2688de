"""Deformation hallucination: from RGB, the H-branch learns the offsets that the teacher learnt from depth."""

import jax.numpy as jnp
from jaxtyping import Array

from dhd_jax.config import Config
from dhd_jax.errors import InputError
from dhd_jax.losses.atss import Targets
from dhd_jax.losses.detection import normaliser
from dhd_jax.losses.transfer import deformation_quality, layer_weights, transfer_loss
from dhd_jax.methods.common.method import AXIS, Batch, Method, Metrics
from dhd_jax.methods.common.objectives import ask_teacher, detect, detect_only, mean_length
from dhd_jax.models.detectors import FCOS, Outputs, Student
from dhd_jax.models.parameters import Params, under, within


def method(config: Config) -> Method:
    if not config.deform_layers + config.backbone_deform_layers:
        raise InputError("the dhd method needs a deformable layer: raise deform_layers or backbone_deform_layers")
    if config.transfer == "none":
        return Method(Student, detect_only)
    if config.backbone_deform_layers and config.transfer != "all":
        raise InputError("a backbone has no positive positions, so backbone_deform_layers needs --transfer all or none")
    taught = Method(Student, hallucinate, "encoded", "teacher")
    return taught._replace(inherit=lambda teacher: under("H", within(teacher, "D"))) if config.inherit_head else taught


def hallucinate(model: FCOS, params: Params, teacher: Params, batch: Batch) -> tuple[Metrics, Metrics]:
    """Eq. 8. Frames without depth add nothing to the transfer loss."""
    config = model.config
    outputs, targets, losses, watched = detect(model, params, batch)
    taught = ask_teacher(model, teacher, batch)
    ours = *outputs.extras["backbone_offsets"], *outputs.offsets.get("H", ())
    theirs = *taught.extras["backbone_offsets"], *taught.offsets.get("D", ())
    weights = [jnp.ones(layer.shape[:2]) for layer in theirs]
    if config.transfer != "all":
        weights = _positive_weights(config, taught, targets)
    weights = [jnp.where(batch.has_depth[:, None], layer, 0) for layer in weights]
    total = sum(transfer_loss(*layer).sum() for layer in zip(ours, theirs, weights, strict=True))
    if config.transfer_scale == "positives":
        count = normaliser(targets.positive, AXIS)
    else:
        count = normaliser(jnp.concatenate(weights, axis=1) > 0, AXIS) * ours[0].shape[-1]
    if config.deform_layers:
        seen, pairs = (
            targets.positive & batch.has_depth[:, None],
            zip(outputs.offsets["H"], taught.offsets["D"], strict=True),
        )
        watched["offset_D"] = mean_length(list(taught.offsets["D"]), seen)
        watched["offset_error"] = mean_length([h - d for h, d in pairs], seen)
    return losses | {"transfer": config.transfer_weight * total / count}, watched


def _positive_weights(config: Config, taught: Outputs, targets: Targets) -> list[Array]:
    """P of Eq. 5, or w * P of Eq. 7, for each layer."""
    positive = targets.positive.astype(jnp.float32)
    quality = jnp.ones_like(positive)
    if config.transfer == "weighted":
        quality = deformation_quality(taught.logits, taught.extras["undeformed_logits"], targets.classes, config.delta)
    return layer_weights(positive, quality, taught.offsets["D"], taught.levels)
