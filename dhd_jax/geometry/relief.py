"""An encoding like HHA that needs no camera, no unit and no level view.

It measures against the scene's dominant plane (a table top, the floor, a wall) instead of gravity. A
plane's inverse depth is linear in the pixel coordinates, whatever the camera.
"""

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, UInt8

from dhd_jax.geometry.hha import to_levels
from dhd_jax.geometry.normals import Intrinsics, Map, degrees_between, rays, surface_normals

_STRIDE = 4  # Ranges and the plane come from this grid of pixels.


def dominant_plane(directions: Float[Array, "count 3"], inverse: Float[Array, " count"]) -> Float[Array, "3"]:
    """The p for which `directions @ p` best matches the positive `inverse`, by reweighted least squares."""
    present = (inverse > 0).astype(jnp.float32)

    def refit(weights: Array, tolerance: Array) -> tuple[Array, Array]:
        weighted = directions.T * weights[None]
        plane = jnp.linalg.solve(weighted @ directions + 1e-6 * jnp.eye(3), weighted @ inverse)
        return present / (1 + ((directions @ plane - inverse) / tolerance) ** 2), plane

    with jax.default_matmul_precision("highest"):
        return lax.scan(refit, present, jnp.geomspace(0.2, 0.005, 16))[1][-1]


@jax.jit
def relief(depth: Map, valid: Bool[Array, "h w"], intrinsics: Intrinsics) -> UInt8[Array, "h w 3"]:
    """Inverse depth over the frame's own range, height off the dominant plane, and angle with that plane."""

    def quantiles(values: Map, *shares: float) -> Array:
        return jnp.nanquantile(jnp.where(depth > 0, values, jnp.nan)[::_STRIDE, ::_STRIDE], jnp.array(shares))

    near, typical, far = quantiles(depth, 0.01, 0.5, 0.99)
    inverse = typical / jnp.where(depth > 0, depth, jnp.inf)
    span = jnp.maximum(typical / near - typical / far, 0.05)  # So that a flat scene's noise is not stretched.

    x, y = rays(depth.shape, intrinsics)
    directions = jnp.stack([x, y, jnp.ones_like(x)], axis=-1)[::_STRIDE, ::_STRIDE].reshape(-1, 3)
    plane = dominant_plane(directions, inverse[::_STRIDE, ::_STRIDE].ravel())
    height = 1 - (plane[0] * x + plane[1] * y + plane[2]) * depth / typical  # In camera heights.
    reach = jnp.maximum(quantiles(jnp.abs(height), 0.99)[0], 0.05)

    angle = degrees_between(surface_normals(depth, valid, intrinsics, 3), plane / jnp.linalg.norm(plane))
    return to_levels(16 + 224 * (inverse - typical / far) / span, 128 + 112 * height / reach, angle + 38)
