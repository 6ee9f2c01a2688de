"""Places images of any size on a canvas of a fixed one, so that the network compiles once."""

from typing import NamedTuple

import numpy as np
from jaxtyping import Float, UInt8
from PIL import Image

from dhd_jax.config import Config
from dhd_jax.geometry.camera import Size

GREY = (124, 116, 104)  # ImageNet's mean, which the network sees as zero.


class Placement(NamedTuple):
    """An image of `size` is scaled to `scaled`, put with its top left at `corner`, and the canvas perhaps mirrored."""

    size: Size
    canvas: Size
    scaled: Size
    corner: tuple[int, int] = (0, 0)
    mirrored: bool = False

    @property
    def scale(self) -> Float[np.ndarray, "1 4"]:
        return np.array([self.scaled * 2], np.float32) / np.array([self.size * 2], np.float32)

    def pixels(self, image: Image.Image) -> UInt8[np.ndarray, "h w 3"]:
        """Draws `image`, which may be the same view at another resolution."""
        canvas = Image.new("RGB", self.canvas, GREY)
        canvas.paste(image.resize(self.scaled, Image.Resampling.BILINEAR, reducing_gap=3), self.corner)
        return np.asarray(canvas)[:, :: -1 if self.mirrored else 1]

    def metres(self, depth: Image.Image) -> Float[np.ndarray, "h w"]:
        """Draws a depth map without mixing its values, and with 0 around it."""
        canvas = Image.new("F", self.canvas)
        canvas.paste(depth.resize(self.scaled, Image.Resampling.NEAREST), self.corner)
        return np.asarray(canvas)[:, :: -1 if self.mirrored else 1]

    def boxes(self, boxes: Float[np.ndarray, "boxes 4"]) -> Float[np.ndarray, "boxes 4"]:
        """Where boxes land, which may be off the canvas."""
        x1, y1, x2, y2 = (boxes * self.scale + np.array([self.corner * 2], np.float32)).T
        return np.stack(
            [self.canvas[0] - x2, y1, self.canvas[0] - x1, y2] if self.mirrored else [x1, y1, x2, y2], axis=1
        )


def is_portrait(size: Size) -> bool:
    return size[1] > size[0]


def fit(size: Size, config: Config, portrait: bool, zoom: float = 1.0) -> Placement:
    """Scales `size` to fit the config's two sides, keeping its shape, and then by `zoom`."""
    width, height = (config.short_side, config.long_side) if portrait else (config.long_side, config.short_side)
    scale = zoom * min(width / size[0], height / size[1])
    canvas = width + -width % config.size_step, height + -height % config.size_step
    return Placement(size, canvas, (max(1, round(size[0] * scale)), max(1, round(size[1] * scale))))
