"""The transfer loss, which makes H's offsets follow D's (Eq. 4 to 7)."""

from collections.abc import Sequence

import chex
import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Float

from dhd_jax.ops.pyramid import Levels, cells_of
from dhd_jax.ops.sampling import Window, bilinear_corners

Offsets = Float[Array, "n cells 18"]
PerCell = Float[Array, "n cells"]


def deformation_quality(
    deformed_logits: Float[Array, "n cells classes"],
    undeformed_logits: Float[Array, "n cells classes"],
    one_hot: Float[Array, "n cells classes"],
    delta: float,
) -> PerCell:
    """Eq. 6: exp(delta * (f - f')), for the true class's probability with and without deformation."""
    gain = jax.nn.sigmoid(deformed_logits) - jax.nn.sigmoid(undeformed_logits)
    return jnp.exp(delta * (gain * one_hot).sum(axis=-1))


def spread_to_inputs(values: PerCell, offsets: Offsets, levels: Levels) -> PerCell:
    """The transpose of sampling: each cell's value goes to the cells it read, by their bilinear weights."""
    cell, weight = bilinear_corners(offsets, cells_of(levels), Window())
    index = lax.broadcasted_iota(jnp.int32, cell.shape, 1) * values.shape[1] + cell
    shares = weight * values[None, :, :, None]
    return jnp.zeros(values.size, values.dtype).at[index.ravel()].add(shares.ravel()).reshape(values.shape)


def layer_weights(positive: PerCell, quality: PerCell, offsets: Sequence[Offsets], levels: Levels) -> list[PerCell]:
    """w * P for each deformable layer, from P and w at the last one and D's offsets.

    A cell is positive in one layer if a positive cell of the next reads it, and its w is the mean of
    those cells' w, weighted by how much they read it.
    """
    weights = [positive * quality]
    for shifts in reversed(offsets[1:]):
        mass = spread_to_inputs(positive, shifts, levels)
        positive = (mass > 0).astype(mass.dtype)
        weights.insert(0, spread_to_inputs(weights[0], shifts, levels) / jnp.where(mass > 0, mass, 1))
    return lax.stop_gradient(weights)


def transfer_loss(student: Offsets, teacher: Offsets, weights: PerCell) -> PerCell:
    """One layer's weights * sum_k |dl^D - dl^H|^2. Weights of 1 give Eq. 4, P gives Eq. 5, w * P Eq. 7."""
    chex.assert_shape([student, teacher], (*weights.shape, None))
    return weights * ((lax.stop_gradient(teacher) - student) ** 2).sum(axis=-1)
