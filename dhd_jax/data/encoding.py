"""A frame's depth as the teacher sees it, encoded on first use and then kept in the user's cache."""

from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image

from dhd_jax import geometry
from dhd_jax.data import depth
from dhd_jax.data.cache import remembered
from dhd_jax.data.cameras import camera_fields, make_camera
from dhd_jax.data.dataset import Frame
from dhd_jax.errors import InputError
from dhd_jax.files import file_digest, read_mapping
from dhd_jax.geometry.camera import Size
from dhd_jax.geometry.encode import encode_depth


@cache
def _encoder_digest() -> bytes:
    """Changes whenever the code that makes an encoding does."""
    sources = [*sorted(Path(geometry.__file__).parent.glob("*.py")), Path(depth.__file__)]
    return b"".join(map(file_digest, sources))


def require_camera(frame: Frame, encoding: str) -> None:
    if encoding == "hha" and frame.depth and frame.camera is None:
        raise InputError(f"{frame.depth}: HHA needs a camera; add camera.json, or train with --encoding relief")


def encode_frame(frame: Frame, encoding: str) -> Image.Image | None:
    """The "hha", "relief" or "metres" image at the depth's own resolution, or None if nothing was measured."""
    if frame.depth is None:
        return None
    require_camera(frame, encoding)
    metres, valid = depth.read_depth(frame.depth, frame.raw_depth, frame.depth_unit)
    if not valid.any():
        return None
    if encoding == "metres":
        return Image.fromarray(np.where(valid, metres, 0))
    return Image.fromarray(encode_depth(metres, valid, frame.camera if encoding == "hha" else None))


def encode_file(
    path: Path, raw: Path | None, camera_file: Path | None, encoding: str, size: Size | None = None
) -> Image.Image:
    """Checks and encodes a depth map that is not part of a data set. `size` is its colour image's, if known."""
    fields = camera_fields(read_mapping(camera_file), camera_file) if camera_file else {}
    metres, valid = depth.read_depth(path, raw, fields.get("depth_unit"))
    own_size = metres.shape[1], metres.shape[0]
    depth.require_aligned_shape(path, own_size, size or own_size)
    camera = make_camera(fields, size or own_size, camera_file) if encoding == "hha" else None
    if encoding == "hha" and camera is None:
        raise InputError(f"{camera_file or path}: HHA needs a --camera with fx, fy, cx and cy")
    if not valid.any():
        raise InputError(f"{path}: holds no measurement: every pixel is zero or not finite")
    depth.require_plausible(float(np.median(metres[valid])), path)
    return Image.fromarray(encode_depth(metres, valid, camera))


def cached_encoding(frame: Frame, encoding: str) -> Image.Image | None:
    """`encode_frame`, keyed on the depth, its raw mask, the camera and the encoder."""
    if frame.depth is None:
        return None
    files = b"".join(file_digest(path) for path in (frame.depth, frame.raw_depth) if path)
    key = _encoder_digest() + files + repr((encoding, frame.camera, frame.depth_unit)).encode()
    kept = remembered(key, lambda: [np.asarray(image)] if (image := encode_frame(frame, encoding)) else [])
    return Image.fromarray(kept[0]) if kept else None
