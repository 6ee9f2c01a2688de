"""Surface normals from a plane fit in inverse depth, over each pixel's window."""

import jax.numpy as jnp
from jax import lax
from jaxtyping import Array, Bool, Float

Map = Float[Array, "h w"]
Intrinsics = Float[Array, "4"]
"""fx, fy, cx, cy."""


def rays(shape: tuple[int, ...], intrinsics: Intrinsics, stride: int = 1) -> tuple[Map, Map]:
    """The x and y, at z = 1, of the ray through every `stride`-th pixel."""
    fx, fy, cx, cy = intrinsics
    v, u = jnp.indices(shape, jnp.float32) * stride
    return (u - cx) / fx, (v - cy) / fy


def _moments(x: Map, radius: int, stride: int, axis: int, count: int) -> list[Map]:
    """sum_d d^p x[i + d] along `axis`, for p below `count`."""
    padded = jnp.pad(x, [(radius, radius) if at == axis else (0, 0) for at in (0, 1)])
    shifted = {
        d: lax.slice_in_dim(padded, radius + d, radius + d + x.shape[axis], stride, axis)
        for d in range(-radius, radius + 1)
    }
    return [sum((d**power * part for d, part in shifted.items() if d), shifted[0] * 0**power) for power in range(count)]


def surface_normals(
    depth: Map, valid: Bool[Array, "h w"], intrinsics: Intrinsics, radius: int, stride: int = 1
) -> Float[Array, "3 h/stride w/stride"]:
    """Unit normals that point away from the camera; zero where a window's valid pixels fix no plane.

    Inverse depth is fitted as a * du + b * dv + c, less its value at the window's centre and against
    pixel offsets within the window. Fitting against the rays themselves needs float64.
    """
    inverse = 1 / jnp.where(depth > 0, depth, jnp.inf)
    down = [
        _moments(x, radius, stride, 0, count)
        for x, count in ((valid.astype(jnp.float32), 3), (jnp.where(valid, inverse, 0), 2))
    ]
    (n, u, uu), (v, uv), (vv,) = (_moments(x, radius, stride, 1, 3 - power) for power, x in enumerate(down[0]))
    (w, wu), (wv,) = (_moments(x, radius, stride, 1, 2 - power) for power, x in enumerate(down[1]))
    centre = inverse[::stride, ::stride]
    w, wu, wv = w - centre * n, wu - centre * u, wv - centre * v

    # Eliminating c leaves a 2x2 system of whole numbers. All of (a, b, c) is scaled by its determinant.
    uu, uv, vv, wu, wv = n * uu - u * u, n * uv - u * v, n * vv - v * v, n * wu - w * u, n * wv - w * v
    determinant = uu * vv - uv * uv
    a, b = vv * wu - uv * wv, uu * wv - uv * wu
    c = (determinant * (w + centre * n) - a * u - b * v) / jnp.maximum(n, 1)

    x, y = rays(centre.shape, intrinsics, stride)
    a, b = a * intrinsics[0], b * intrinsics[1]
    z = c - a * x - b * y
    scale = jnp.where(determinant > 0, jnp.sign(c) * lax.rsqrt(jnp.maximum(a * a + b * b + z * z, 1e-30)), 0)
    return jnp.stack([a * scale, b * scale, z * scale])


def degrees_between(normals: Float[Array, "3 h w"], direction: Float[Array, "3"]) -> Map:
    """The angle to a unit vector; 180 where there is no normal."""
    x, y, z = normals
    cosine = x * direction[0] + y * direction[1] + z * direction[2]
    return jnp.where((x != 0) | (y != 0) | (z != 0), jnp.degrees(jnp.arccos(cosine.clip(-1, 1))), 180)
