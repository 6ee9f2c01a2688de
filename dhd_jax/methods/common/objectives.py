"""The objectives of the guides, and the detection loss that every method builds on."""

import jax
import jax.numpy as jnp
from jaxtyping import Array, Bool, Float

from dhd_jax.losses.atss import Targets, assign
from dhd_jax.losses.detection import classification_loss, detection_loss, normaliser
from dhd_jax.methods.common.method import AXIS, Batch, Metrics
from dhd_jax.models.dcnf import DCNF
from dhd_jax.models.detectors import FCOS, Outputs, Teacher
from dhd_jax.models.parameters import Params, apply
from dhd_jax.ops.crf import negative_log_likelihood
from dhd_jax.ops.superpixels import segment_means


def run_on(model: FCOS, params: Params, batch: Batch) -> Outputs:
    """Gives a detector the images that it reads."""
    images = jnp.concatenate([getattr(batch, kind) for kind in model.reads], axis=-1)
    return apply(model, params, images, getattr(batch, f"{model.reads[0]}_trunk"))


def ask_teacher(student: FCOS, teacher: Params, batch: Batch) -> Outputs:
    return run_on(Teacher(student.config, student.classes), teacher, batch)


def detect(model: FCOS, params: Params, batch: Batch) -> tuple[Outputs, Targets, Metrics, Metrics]:
    """A detector's outputs, their targets, the terms of Eq. 3, and the sizes of its offsets."""
    outputs = run_on(model, params, batch)
    targets = assign(batch.truth, outputs.levels, outputs.stride, model.classes)
    losses = detection_loss(outputs.logits, outputs.distances, outputs.centerness, targets, AXIS)
    sizes = {f"offset_{name}": mean_length(list(layers), targets.positive) for name, layers in outputs.offsets.items()}
    return outputs, targets, losses, sizes


def mean_length(offsets: list[Array], where: Bool[Array, "n cells"]) -> Float[Array, ""]:
    """The mean length of the offsets at some cells, in cells."""
    lengths = jnp.mean(jnp.stack([jnp.hypot(layer[..., ::2], layer[..., 1::2]) for layer in offsets]), (0, 3))
    return mean_over(lengths, where)


def mean_over(values: Array, where: Array) -> Float[Array, ""]:
    """This device's share of the mean over all devices."""
    where = jnp.broadcast_to(where, values.shape)
    return jnp.where(where, values, 0).sum() / normaliser(where, AXIS)


def detect_only(model: FCOS, params: Params, guide: Params, batch: Batch) -> tuple[Metrics, Metrics]:
    """Eq. 3 alone."""
    return detect(model, params, batch)[2:]


def detect_from_depth(model: FCOS, params: Params, guide: Params, batch: Batch) -> tuple[Metrics, Metrics]:
    """The teacher's stage: Eq. 3, and the same focal loss on its undeformed classifier."""
    outputs, targets, losses, watched = detect(model, params, batch)
    return losses | {"undeformed": classification_loss(outputs.extras["undeformed_logits"], targets, AXIS)}, watched


def estimate_depth(model: DCNF, params: Params, guide: Params, batch: Batch) -> tuple[Metrics, Metrics]:
    """DCNF's stage: the exact likelihood of each superpixel's mean log depth. Those with none leave the graph."""
    assert batch.depth is not None
    field = apply(model, params, batch.rgb)
    metres = jax.image.resize(batch.depth, field.labels.shape, "nearest")[..., None]
    sums = jnp.concatenate([jnp.log(jnp.where(metres > 0, metres, 1)), (metres > 0).astype(jnp.float32)], axis=-1)
    logs, share = jnp.unstack(jax.vmap(segment_means, (0, 0, None))(sums, field.labels, field.unary.shape[1]), axis=-1)
    present = share > 0
    targets = logs / jnp.where(present, share, 1)
    total = jax.vmap(negative_log_likelihood)(targets, field.unary, field.ties, present).sum()
    watched = {"unary_error": mean_over(abs(field.unary - targets), present)}
    return {"likelihood": total / normaliser(present, AXIS)}, watched
