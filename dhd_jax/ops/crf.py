"""The continuous CRF of Liu, Shen and Lin (2015).

Its energy is sum_p (y_p - z_p)^2 + sum_{p<q} R_pq (y_p - y_q)^2, for unary values z and symmetric ties R >= 0.
That is y^T A y - 2 z^T y + z^T z, where A = I + diag(R 1) - R, so y is Gaussian.
"""

import jax.numpy as jnp
from jax.scipy.linalg import cho_solve
from jaxtyping import Array, Bool, Float

Nodes = Float[Array, " nodes"]
Ties = Float[Array, "nodes nodes"]


def _factor(ties: Ties) -> Ties:
    """The lower triangular L for which A = L L^T."""
    return jnp.linalg.cholesky(jnp.diag(1 + ties.sum(axis=1)) - ties, symmetrize_input=False)


def most_likely(unary: Nodes, ties: Ties) -> Nodes:
    """A^-1 z."""
    return cho_solve((_factor(ties), True), unary)


def negative_log_likelihood(
    values: Nodes, unary: Nodes, ties: Ties, present: Bool[Array, " nodes"]
) -> Float[Array, ""]:
    """(y - A^-1 z)^T A (y - A^-1 z) - log|A| / 2 + n log(pi) / 2, in the graph of the nodes that are present."""
    factor = _factor(jnp.where(present[:, None] & present[None], ties, 0))
    residual = jnp.where(present, values - cho_solve((factor, True), unary), 0)
    energy = (jnp.matmul(residual, factor, precision="highest") ** 2).sum()
    return energy - jnp.log(jnp.diag(factor)).sum() + present.sum(dtype=jnp.float32) * jnp.log(jnp.pi) / 2
