"""Depth maps from 16-bit PNG, TIFF and .npy files."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Bool, Float
from PIL import Image

from dhd_jax.data.images import opened
from dhd_jax.errors import InputError
from dhd_jax.geometry.camera import Size, same_shape

DEPTH_SUFFIXES = (".png", ".tif", ".tiff", ".npy")
MAX_DEPTH_PIXELS = 20_000_000
PLAUSIBLE_METRES = 0.03, 150.0


class Depth(NamedTuple):
    """Metres with holes filled from the nearest pixel, and where they were measured."""

    metres: Float[np.ndarray, "h w"]
    valid: Bool[np.ndarray, "h w"]


def _mapped(path: Path) -> np.ndarray:
    try:
        array = np.lib.format.open_memmap(path, "r").squeeze()
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: not a readable .npy array of numbers: {error}") from error
    if array.size > MAX_DEPTH_PIXELS:
        raise InputError(f"{path}: larger than the limit of {MAX_DEPTH_PIXELS // 10**6} megapixels")
    if array.ndim != 2 or not array.size or array.dtype.kind not in "uif" or array.itemsize == 1:
        raise InputError(f"{path}: depth must be one channel of 16 bits or more, not {array.shape} {array.dtype}")
    return array


def depth_size(path: Path) -> Size:
    """Checks from its header that a file can hold depth, and returns its size."""
    if path.suffix.lower() == ".npy":
        height, width = _mapped(path).shape
        return width, height
    with opened(path, MAX_DEPTH_PIXELS) as image:
        if image.mode[0] not in "IF":
            raise InputError(
                f"{path}: an 8-bit or colour picture (mode {image.mode}) holds no metric depth; "
                "save the sensor's own values as one 16-bit or floating-point channel"
            )
        return image.size


def _read_metres(path: Path, unit: float | None) -> np.ndarray:
    """Zero where the value is missing: not positive, not finite, or a 16-bit sensor's greatest count."""
    depth_size(path)
    if path.suffix.lower() == ".npy":
        counts = np.array(_mapped(path))
    else:
        with opened(path, MAX_DEPTH_PIXELS) as image:
            counts = np.asarray(image)
    unit = unit or (1.0 if counts.dtype.kind == "f" else 0.001)
    present = np.isfinite(counts) & (counts > 0) & (counts != np.uint16(65535))
    return np.where(present, counts, 0).astype(np.float32) * np.float32(unit)


def read_measured(path: Path, raw_path: Path | None, unit: float | None) -> tuple[np.ndarray, np.ndarray]:
    """`read_depth`, with the holes left as zeros."""
    metres = _read_metres(path, unit)
    valid = metres > 0
    if raw_path:
        raw = _read_metres(raw_path, unit)
        if raw.shape != metres.shape:
            raise InputError(f"{raw_path}: raw depth is {raw.shape[::-1]} pixels, but {path} is {metres.shape[::-1]}")
        valid &= raw > 0
    return metres, valid


def read_depth(path: Path, raw_path: Path | None = None, unit: float | None = None) -> Depth:
    """Reads depth at `unit` metres a count; by default integers are millimetres and floats are metres."""
    metres, valid = read_measured(path, raw_path, unit)
    present = metres > 0
    if present.any() and not present.all():
        from scipy.ndimage import distance_transform_edt  # Slow to import, and in-painted depth does without.

        metres = metres[tuple(distance_transform_edt(~present, return_distances=False, return_indices=True))]
    return Depth(metres, valid)


def depth_picture(metres: Float[np.ndarray, "h w"]) -> Image.Image:
    """16-bit millimetres. What they cannot hold, from 65.5 m on, is missing."""
    counts = np.rint(1000 * metres)
    return Image.fromarray(np.where((counts > 0) & (counts < 65535), counts, 0).astype(np.uint16))


def require_aligned_shape(path: Path, size: Size, image_size: Size) -> None:
    if not same_shape(size, image_size):
        raise InputError(
            f"{path}: {size[0]}x{size[1]} depth cannot be aligned to a {image_size[0]}x{image_size[1]} image; "
            "register it to the colour camera"
        )


def require_plausible(median: float, source: object) -> None:
    """Refuses a median depth that only a wrong unit explains."""
    low, high = PLAUSIBLE_METRES
    if not low <= median <= high:
        cause = "millimetres are read as metres" if median > high else "metres are read as millimetres"
        raise InputError(
            f"{source}: the median depth is {median:.4g} m, so the unit is wrong; most likely {cause}. "
            'Set depth_unit in camera.json to "mm", "m" or the metres in one count'
        )
