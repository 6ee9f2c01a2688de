"""Whether depth lines up with colour: its edges should lie on the colour's, with no zoom or shift."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from jaxtyping import Float
from PIL import Image
from scipy import fft, ndimage

_SIZE = 128, 96
_ZOOMS = 1.04 ** np.arange(-12, 13)
_MAX_SHIFT = 16
_EdgeMap = Float[np.ndarray, "96 128"]


class Registration(NamedTuple):
    """The zoom and shift (as shares of the image) at which depth's edges match best, and the correlations."""

    zoom: float
    shift: tuple[float, float]
    best: float
    as_given: float
    frames: int

    @property
    def displacement(self) -> float:
        """How far the worst edge of the image moves, as a share of the image."""
        return abs(np.log(self.zoom)) / 2 + max(map(abs, self.shift))

    @property
    def misaligned(self) -> bool:
        """True only for a match that is displaced, far better, and above what chance gives so few frames."""
        return self.displacement > 0.03 and self.best - self.as_given > 0.03 + 0.12 / np.sqrt(self.frames)


def _edges(image: Image.Image) -> _EdgeMap:
    """Gradient strength less its local mean, so that only thin structure counts."""
    pixels = np.atleast_3d(np.asarray(image.resize(_SIZE, Image.Resampling.BOX), np.float32))
    strength = np.sqrt(np.linalg.norm(np.gradient(pixels, axis=(0, 1)), axis=(0, 3)))
    detail = ndimage.gaussian_filter(strength, 0.7) - ndimage.gaussian_filter(strength, 4)
    return np.pad(detail[3:-3, 3:-3], 3)  # Borders are often blank in both.


def edge_maps(rgb: Image.Image, metres: Float[np.ndarray, "h w"]) -> tuple[_EdgeMap, _EdgeMap]:
    return _edges(rgb), _edges(Image.fromarray(np.log(metres)))


def _zoomed(maps: np.ndarray, zoom: float) -> np.ndarray:
    """Stretches the last axis about its middle, by linear interpolation. The maps' borders are blank."""
    last = maps.shape[-1] - 1
    position = ((np.arange(last + 1, dtype=np.float32) - last / 2) / np.float32(zoom) + last / 2).clip(0, last - 1)
    fraction, whole = np.modf(position)
    return maps[..., whole.astype(int)] * (1 - fraction) + maps[..., whole.astype(int) + 1] * fraction


def register(pairs: Sequence[tuple[_EdgeMap, _EdgeMap]]) -> Registration:
    """Searches for the one zoom and shift that suit all the frames of a camera."""
    colour, depth = (np.stack(maps) for maps in zip(*pairs, strict=True))
    padded = _SIZE[1] + 2 * _MAX_SHIFT, _SIZE[0] + 2 * _MAX_SHIFT

    def spectrum(maps: np.ndarray) -> np.ndarray:
        return fft.rfft2(maps / (np.linalg.norm(maps, axis=(1, 2), keepdims=True) + 1e-3), padded)

    target, shifts = spectrum(colour), np.arange(-_MAX_SHIFT, _MAX_SHIFT + 1)
    zoomed = (_zoomed(_zoomed(depth, zoom).mT, zoom).mT for zoom in _ZOOMS)
    correlation = np.stack([fft.irfft2((target * spectrum(maps).conj()).mean(axis=0), padded) for maps in zoomed])
    correlation = correlation[:, shifts][:, :, shifts]
    zoom, dy, dx = np.unravel_index(correlation.argmax(), correlation.shape)
    as_given = correlation[len(_ZOOMS) // 2, _MAX_SHIFT, _MAX_SHIFT]
    shift = shifts[dx] / _SIZE[0], shifts[dy] / _SIZE[1]
    return Registration(float(_ZOOMS[zoom]), shift, float(correlation.max()), float(as_given), len(pairs))
