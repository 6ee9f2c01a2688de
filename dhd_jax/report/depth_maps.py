"""What `dhd depth` writes: a depth map for each image, and a preview of it."""

from collections import Counter, deque
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from dhd_jax.console import say, tracked
from dhd_jax.data.depth import depth_picture
from dhd_jax.data.prefetch import prefetch
from dhd_jax.errors import InputError
from dhd_jax.files import replacing
from dhd_jax.inference.estimators import DepthMap, Estimator
from dhd_jax.report.inputs import Failures, output_path
from dhd_jax.report.pictures import save_picture

RELATIVE_SUFFIX = ".inverse-depth.npy"
"""It changes the stem, so that a data set can never take such a file for an image's depth in metres."""


def write_depth_maps(estimator: Estimator, images: dict[str, Path], out: Path, pictures: bool = True) -> int:
    """Returns how many images failed. Each is named, and the others are still written."""
    stems = {name: output_path(out, name).with_suffix("") for name in images}
    if shared := [stem for stem, count in Counter(stems.values()).items() if count > 1]:
        raise InputError(f"{shared[0].name}: several images have this stem, which would name all their depth maps")
    failures, waiting = Failures(), deque[str]()

    def readable() -> Iterator[Image.Image]:
        for name, image in zip(images, prefetch(failures.read, images.values()), strict=True):
            if image:
                waiting.append(name)
                yield image

    def write(item: tuple[DepthMap, Path]) -> None:
        values, stem = item
        with failures.noting():
            if estimator.metric:
                save_picture(depth_picture(values), Path(f"{stem}.png"))
            else:
                with replacing(Path(f"{stem}{RELATIVE_SUFFIX}"), durable=False) as partial, partial.open("wb") as file:
                    np.save(file, values)
            if pictures:
                save_picture(
                    _preview(-np.log(values.clip(1e-3)) if estimator.metric else values), Path(f"{stem}.preview.jpg")
                )

    estimates = ((values, stems[waiting.popleft()]) for values in estimator(readable()))
    deque(tracked(prefetch(write, estimates), "estimating depth", len(images)), 0)
    kind = "millimetres" if estimator.metric else "relative inverse depth, not metres"
    say(f"{len(images) - failures.count} maps of {kind}, written to {out}{failures}")
    return failures.count


def _preview(nearness: DepthMap) -> Image.Image:
    grey = Image.fromarray(np.interp(nearness, [nearness.min(), nearness.max()], [0, 255]).astype(np.uint8))
    return ImageOps.colorize(grey, "midnightblue", "lightyellow", "crimson")
