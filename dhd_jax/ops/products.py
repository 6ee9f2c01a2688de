"""Matrix products and copies, in the forms that XLA's CPU back end runs fastest."""

from collections.abc import Callable

import jax
import jax.numpy as jnp
from jax.experimental.xla_metadata import set_xla_metadata
from jaxtyping import Array, Float

from dhd_jax.ops import platform


def unfused(function: Callable[..., Array], *arrays: Array) -> Array:
    """`function(*arrays)` as a kernel of its own. A gather that XLA fuses with a reshape is not vectorised."""
    return set_xla_metadata(jax.jit(function)(*arrays), inlineable="false")


def transposed_product(a: Float[Array, "*batch rows c"], b: Float[Array, "*batch rows o"]) -> Array:
    """a^T b. Left to itself, XLA folds the transpose into a product that runs a third slower."""
    return unfused(jnp.matrix_transpose, a) @ b


def product(x: Float[Array, "... c"], kernel: Float[Array, "c o"]) -> Float[Array, "... o"]:
    """`x @ kernel` in the type of `x`."""
    multiply = _product if platform.on_cpu() else jnp.matmul
    return multiply(x.reshape(-1, x.shape[-1]), kernel.astype(x.dtype)).reshape(*x.shape[:-1], -1)


@jax.custom_vjp
def _product(x: Array, kernel: Array) -> Array:
    return x @ kernel


def _backward(inputs: tuple[Array, Array], dy: Array) -> tuple[Array, Array]:
    x, kernel = inputs
    return dy @ kernel.T, transposed_product(x, dy) if x.size <= dy.size else transposed_product(dy, x).T


_product.defvjp(lambda x, kernel: (x @ kernel, (x, kernel)), _backward)
