"""Gives frames estimated depth in place of a sensor's."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from PIL import Image

from dhd_jax.console import tracked
from dhd_jax.data.dataset import Division, Frame
from dhd_jax.data.depth import depth_picture
from dhd_jax.data.fingerprint import digest
from dhd_jax.data.images import read_rgb
from dhd_jax.data.prefetch import prefetch
from dhd_jax.files import file_digest, replacing
from dhd_jax.inference.estimators import DepthMap, Estimator

_LARGEST = 640


def with_estimates(division: Division, run: Path) -> Division:
    """Points each frame to the place of its estimate in the run, which is named by the image's content."""

    def pointed(frame: Frame) -> Frame:
        return replace(frame, depth=run / "estimated_depth" / f"{digest([file_digest(frame.image)])}.png")

    return division._replace(train=list(prefetch(pointed, division.train)), scored=list(map(pointed, division.scored)))


def write_estimates(estimator: Estimator, frames: list[Frame]) -> None:
    """Writes those that are not there yet."""
    missing = {frame.depth: frame.image for frame in frames if frame.depth and not frame.depth.exists()}

    def load(path: Path) -> Image.Image:
        image = read_rgb(path)
        image.thumbnail((_LARGEST, _LARGEST))
        return image

    estimates = estimator(prefetch(load, missing.values()))
    for path, estimate in zip(tracked(missing, "estimating depth"), estimates, strict=True):
        with replacing(path) as partial:
            depth_picture(estimate if estimator.metric else _nominal_depth(estimate)).save(
                partial, "PNG", compress_level=1
            )


def _nominal_depth(inverse: DepthMap) -> DepthMap:
    """Spreads relative inverse depth from 1 to 10. Planes stay planes, which is all that relief relies on."""
    return 1 / np.interp(inverse, [inverse.min(), inverse.max()], [0.1, 1])
