"""A contact sheet of a data set: each row is a frame's colour with its boxes, its depth, and its encodings."""

import numpy as np
from PIL import Image, ImageFilter, ImageOps

from dhd_jax.data.dataset import Category, Frame
from dhd_jax.data.depth import read_depth
from dhd_jax.data.encoding import encode_frame
from dhd_jax.data.images import read_rgb
from dhd_jax.report.pictures import draw_boxes, tiled

_CELL = 400, 300


def _cells(frame: Frame, classes: list[Category]) -> dict[str, Image.Image | None]:
    rgb = read_rgb(frame.image)
    small = ImageOps.contain(rgb, (480, 480))
    boxes = frame.boxes * np.float32(small.width / rgb.width)
    cells: dict[str, Image.Image | None] = {
        frame.image.name: draw_boxes(small, boxes, frame.labels, [classes[label].name for label in frame.labels])
    }
    if frame.depth and (relief := encode_frame(frame, "relief")):
        metres, valid = read_depth(frame.depth, frame.raw_depth, frame.depth_unit)
        near, far = np.quantile(metres, [0.01, 0.99])
        grey = Image.fromarray(np.interp(metres, [near, far + 1e-6], [255, 40]).astype(np.uint8))
        shown = Image.composite(grey.convert("RGB"), Image.new("RGB", grey.size, "darkred"), Image.fromarray(valid))
        steps = grey.resize(small.size).filter(ImageFilter.FIND_EDGES).point(lambda value: 255 * (value > 24))
        cells[f"depth {near:.2f} to {far:.2f} m, holes red"] = shown
        cells["depth's edges on colour"] = Image.composite(Image.new("RGB", small.size, "lime"), small, steps)
        cells |= {"HHA": encode_frame(frame, "hha") if frame.camera else None, "relief": relief}
    return cells


def contact_sheet(frames: list[Frame], classes: list[Category]) -> Image.Image:
    return tiled([{title: cell for title, cell in _cells(frame, classes).items() if cell} for frame in frames], _CELL)
