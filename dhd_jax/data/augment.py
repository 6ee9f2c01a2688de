"""Random changes to a training frame. Colour and depth get the same geometry."""

import numpy as np
from jaxtyping import UInt8
from PIL import Image, ImageEnhance

from dhd_jax.config import Config
from dhd_jax.data.canvas import Placement, fit
from dhd_jax.geometry.camera import Size


def random_placement(
    size: Size, config: Config, portrait: bool, rng: np.random.Generator, mirrored: bool | None = None
) -> Placement:
    """Mirrors half the time, unless told. With scale jitter, also zooms, and crops or shifts by the difference."""
    placement = fit(size, config, portrait, (1 + config.scale_jitter) ** rng.uniform(-1, 1))
    slack = np.subtract(placement.canvas, placement.scaled) if config.scale_jitter else 0
    x, y = np.rint(rng.random(2) * slack).astype(int).tolist()
    return placement._replace(corner=(x, y), mirrored=bool(rng.random() < 0.5) if mirrored is None else mirrored)


def jitter_colour(
    pixels: UInt8[np.ndarray, "h w 3"], strength: float, rng: np.random.Generator
) -> UInt8[np.ndarray, "h w 3"]:
    """Scales brightness, contrast and saturation, each by up to `strength`."""
    if not strength:
        return pixels
    image = Image.fromarray(pixels)
    for enhance in ImageEnhance.Brightness, ImageEnhance.Contrast, ImageEnhance.Color:
        image = enhance(image).enhance(1 + rng.uniform(-strength, strength))
    return np.asarray(image)
