"""A frame's depth as the teacher sees it, encoded on first use and then kept in the user's cache."""

import hashlib
from contextlib import suppress
from functools import cache
from pathlib import Path

from PIL import Image

from dhd_jax import geometry
from dhd_jax.data import depth
from dhd_jax.data.dataset import Frame
from dhd_jax.data.images import read_rgb
from dhd_jax.errors import InputError
from dhd_jax.files import file_digest, replacing
from dhd_jax.geometry.encode import encode_depth
from dhd_jax.runtime import cache_folder


@cache
def _encoder_digest() -> bytes:
    """Changes whenever the code that makes an encoding does."""
    sources = [*sorted(Path(geometry.__file__).parent.glob("*.py")), Path(depth.__file__)]
    return b"".join(map(file_digest, sources))


def encode_frame(frame: Frame, encoding: str) -> Image.Image | None:
    """The "hha" or "relief" image at the depth's own resolution, or None if nothing was measured."""
    if frame.depth is None:
        return None
    if encoding == "hha" and frame.camera is None:
        raise InputError(f"{frame.depth}: HHA needs a camera; add camera.json, or train with --encoding relief")
    metres, valid = depth.read_depth(frame.depth, frame.raw_depth, frame.depth_unit)
    if not valid.any():
        return None
    return Image.fromarray(encode_depth(metres, valid, frame.camera if encoding == "hha" else None))


def cached_encoding(frame: Frame, encoding: str) -> Image.Image | None:
    """`encode_frame`, keyed on the depth, its raw mask, the camera and the encoder."""
    if frame.depth is None:
        return None
    files = b"".join(file_digest(path) for path in (frame.depth, frame.raw_depth) if path)
    key = hashlib.sha256(
        _encoder_digest() + files + repr((encoding, frame.camera, frame.depth_unit)).encode()
    ).hexdigest()
    path = cache_folder() / "depth" / key[:2] / f"{key[2:]}.png"
    with suppress(InputError):  # Absent or damaged.
        return read_rgb(path)
    image = encode_frame(frame, encoding)
    if image is not None:
        with replacing(path, durable=False) as partial:
            image.save(partial, "PNG", compress_level=1)
    return image
