"""Runs the jitted encoders on a depth map of any size, without a compilation for each size.

`depth` is metres with holes filled, and `valid` marks where it was measured.
"""

from functools import partial

import jax
import numpy as np
from jaxtyping import Bool, Float, UInt8

from dhd_jax.geometry.camera import Camera
from dhd_jax.geometry.hha import hha
from dhd_jax.geometry.normals import surface_normals
from dhd_jax.geometry.relief import relief

_SIZE_STEP = 16
_sparse_normals = jax.jit(partial(surface_normals, radius=5, stride=8))

Metres = Float[np.ndarray, "h w"]
Valid = Bool[np.ndarray, "h w"]


def _inputs(depth: Metres, valid: Valid, camera: Camera | None) -> tuple[np.ndarray, ...]:
    height, width = depth.shape
    nominal = Camera(max(width, height), max(width, height), (width - 1) / 2, (height - 1) / 2, (width, height))
    lens = (camera or nominal).resized((width, height))
    padding = ((0, -height % _SIZE_STEP), (0, -width % _SIZE_STEP))  # Zero depth takes no part in either encoding.
    return (np.pad(depth, padding), np.pad(valid, padding), np.array([lens.fx, lens.fy, lens.cx, lens.cy], np.float32))


def encode_depth(depth: Metres, valid: Valid, camera: Camera | None) -> UInt8[np.ndarray, "h w 3"]:
    """HHA for a camera, and relief for None."""
    inputs = _inputs(depth, valid, camera)
    gravity = np.array(camera.gravity, np.float32) if camera and camera.gravity else None
    return np.asarray(hha(*inputs, gravity) if camera else relief(*inputs))[: depth.shape[0], : depth.shape[1]]


def facing_share(depth: Metres, valid: Valid, camera: Camera) -> float:
    """The share of the view with one orientation, within 45 degrees of head-on.

    HHA's search for gravity takes such a surface for a wall, which is wrong if the camera looks down.
    """
    normals = np.asarray(_sparse_normals(*_inputs(depth, valid, camera))).reshape(3, -1).T
    normals = normals[normals.any(axis=1)]
    facing = normals[normals[:, 2] > np.cos(np.radians(45))]
    agreeing = (facing[:: len(facing) // 64 + 1] @ normals.T > np.cos(np.radians(20))).sum(axis=1)
    return agreeing.max(initial=0) / max(len(normals), 1)
