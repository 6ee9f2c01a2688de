"""Encodes a depth map of any size, without a compilation for each size."""

import numpy as np
from jaxtyping import Bool, Float, UInt8

from dhd_jax.geometry.camera import Camera
from dhd_jax.geometry.hha import hha
from dhd_jax.geometry.relief import relief

_SIZE_STEP = 16


def nominal_camera(width: int, height: int) -> Camera:
    """A stand-in of ordinary focal length, for what needs only a rough idea of the camera."""
    return Camera(max(width, height), max(width, height), (width - 1) / 2, (height - 1) / 2, (width, height))


def encode_depth(
    depth: Float[np.ndarray, "h w"], valid: Bool[np.ndarray, "h w"], camera: Camera | None
) -> UInt8[np.ndarray, "h w 3"]:
    """HHA for a camera, relief for None. `depth` is metres with holes filled; `valid` is where it was measured."""
    height, width = depth.shape
    lens = camera.resized((width, height)) if camera else nominal_camera(width, height)
    padding = (0, -height % _SIZE_STEP), (0, -width % _SIZE_STEP)  # Zero depth takes no part in either encoding.
    inputs = np.pad(depth, padding), np.pad(valid, padding), np.array([lens.fx, lens.fy, lens.cx, lens.cy], np.float32)
    gravity = None if lens.gravity is None else np.array(lens.gravity, np.float32)
    return np.asarray(hha(*inputs, gravity) if camera else relief(*inputs))[:height, :width]
