"""Photos as cameras and editors save them, read as upright 8-bit RGB."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import numpy as np
from PIL import ExifTags, Image, UnidentifiedImageError

from dhd_jax.errors import InputError
from dhd_jax.geometry.camera import Size

IMAGE_SUFFIXES = (".jpg", ".jpeg", ".jfif", ".png", ".bmp", ".tif", ".tiff", ".webp", ".ppm", ".pgm", ".gif")
MAX_PIXELS = 120_000_000
_FORMATS = ("JPEG", "PNG", "BMP", "TIFF", "WEBP", "PPM", "GIF")
_Turn = Image.Transpose
_UPRIGHT = {
    2: _Turn.FLIP_LEFT_RIGHT,
    3: _Turn.ROTATE_180,
    4: _Turn.FLIP_TOP_BOTTOM,
    5: _Turn.TRANSPOSE,
    6: _Turn.ROTATE_270,
    7: _Turn.TRANSVERSE,
    8: _Turn.ROTATE_90,
}

ImageLike = str | Path | Image.Image | np.ndarray


@contextmanager
def opened(source: Path | IO[bytes], max_pixels: int = MAX_PIXELS, name: str = "") -> Iterator[Image.Image]:
    """Opens an image without decoding it. What goes wrong with it inside the block is an `InputError`."""
    path = name or source
    too_large = f"{path}: larger than the limit of {max_pixels // 10**6} megapixels"
    try:
        with Image.open(source, formats=_FORMATS) as image:
            if image.width * image.height > max_pixels:
                raise InputError(too_large)
            yield image
    except InputError:
        raise
    except Image.DecompressionBombError as error:
        raise InputError(too_large) from error
    except UnidentifiedImageError as error:
        raise InputError(f"{path}: not an image in a known format ({', '.join(_FORMATS)})") from error
    except (OSError, ValueError, SyntaxError, EOFError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or f'damaged image: {error}'}") from error


def orientation_of(image: Image.Image) -> int:
    """The EXIF orientation still to be applied. Pillow applies a TIFF's itself."""
    # The PNG plug-in's own getexif would decode all the pixels.
    return 1 if image.format == "TIFF" else Image.Image.getexif(image).get(ExifTags.Base.Orientation, 1)


def read_header(path: Path) -> tuple[Size, int]:
    """The upright size, and the EXIF orientation."""
    with opened(path) as image:
        orientation = orientation_of(image)
        return (image.height, image.width) if orientation in (5, 6, 7, 8) else image.size, orientation


def read_rgb(source: ImageLike) -> Image.Image:
    """A file, a PIL image, or an (h, w[, 1, 3 or 4]) array of uint8 or uint16."""
    if isinstance(source, str | Path):
        with opened(Path(source)) as image:
            return _upright_rgb(image, source)
    if isinstance(source, Image.Image):
        return _upright_rgb(source, "image")
    array = np.asarray(source)
    if array.ndim < 2 or array.shape[2:] not in ((), (1,), (3,), (4,)) or not array.size:
        raise InputError(f"an image array must be (height, width, 3), not {array.shape}")
    if array.dtype not in (np.uint8, np.uint16):
        raise InputError(f"an image array must be uint8 or uint16, not {array.dtype}; scale it to 0..255 and convert")
    array = (array >> 8).astype(np.uint8) if array.dtype == np.uint16 else array
    return _upright_rgb(Image.fromarray(array[..., 0] if array.shape[2:] == (1,) else array), "array")


def _upright_rgb(image: Image.Image, name: object) -> Image.Image:
    turn = _UPRIGHT.get(orientation_of(image))
    if image.mode == "F":
        raise InputError(f"{name}: floating-point pixels have no fixed range; save it with 8 or 16 bits")
    if image.mode.startswith("I"):  # Pillow's own conversion would clip 16-bit grey at 255.
        image = Image.fromarray((np.asarray(image) >> 8).clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    image = image.convert("RGB")
    return image if turn is None else image.transpose(turn)
