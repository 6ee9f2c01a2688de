"""HHA (Gupta et al., 2014): horizontal disparity, height above the ground, and angle with gravity."""

import jax
import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float, UInt8

from dhd_jax.geometry.normals import Intrinsics, Map, degrees_between, rays, surface_normals

_GRAVITY_STRIDE = 3  # Normals over 21x21 windows vary too slowly for every pixel to add anything.


def estimate_gravity(normals: Float[Array, "3 count"]) -> Float[Array, "3"]:
    """The direction most parallel to floors and across walls, found from "down in the image"."""

    def refine(gravity: Array, tolerance: Array) -> tuple[Array, None]:
        alignment = jnp.abs(jnp.matmul(gravity, normals, precision="highest"))
        side = jnp.where(alignment > jnp.cos(tolerance), -1.0, jnp.where(alignment < jnp.sin(tolerance), 1.0, 0.0))
        scatter = jnp.matmul(normals * side[None], normals.T, precision="highest")
        # A lone wall leaves the direction open. The slight pull then keeps the estimate where it was.
        scatter -= (1e-4 * jnp.abs(side).sum() + 1e-4) * jnp.outer(gravity, gravity)
        least = jnp.linalg.eigh(scatter)[1][:, 0]
        return jnp.where((least * gravity).sum() < 0, -least, least), None

    return lax.scan(refine, jnp.array([0.0, 1.0, 0.0]), jnp.radians(jnp.array([45.0] * 5 + [15.0] * 5)))[0]


@jax.jit
def hha(
    depth: Map, valid: Bool[Array, "h w"], intrinsics: Intrinsics, gravity: Float[Array, "3"] | None = None
) -> UInt8[Array, "h w 3"]:
    """Encodes depth in metres, its holes filled. `valid` marks the pixels that were measured."""
    if gravity is None:
        gravity = estimate_gravity(surface_normals(depth, valid, intrinsics, 10, _GRAVITY_STRIDE).reshape(3, -1))
    gravity /= jnp.linalg.norm(gravity)
    centimetres = 100 * depth
    x, y = rays(depth.shape, intrinsics)
    height = -centimetres * (gravity[0] * x + gravity[1] * y + gravity[2])
    lowest = height.min()
    floor = jnp.where(lowest > -90, -130, lowest)  # A floor that is not in view is taken to be 1.3 m down.
    angle = degrees_between(surface_normals(depth, valid, intrinsics, 3), gravity)
    return to_levels(31000 / jnp.maximum(centimetres, 100), height - floor, angle + 38)


def to_levels(*channels: Map) -> UInt8[Array, "h w 3"]:
    """Rounds, saturates and stacks."""
    return jnp.stack([(channel + 0.5).clip(0, 255).astype(jnp.uint8) for channel in channels], axis=-1)
