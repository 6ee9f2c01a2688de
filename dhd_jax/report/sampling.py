"""Draws each branch's sampling points side by side, as in the paper's Figure 5."""

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from dhd_jax.inference.tracing import Trace
from dhd_jax.report.pictures import draw_boxes, tiled

_PANEL = 560
_TITLES = {"R": "R: learnt from colour", "H": "H: hallucinated from colour", "D": "D: learnt from depth"}


def draw_trace(trace: Trace, name: str, image: Image.Image, encoded: Image.Image | None) -> Image.Image:
    """Sampling points are red, and the cell that they feed is blue."""
    photo = ImageOps.contain(image, (_PANEL, _PANEL))
    zoom = photo.width / image.width

    def panel(background: Image.Image, points: np.ndarray) -> Image.Image:
        caption = f"{name} {trace.score:.2f}"
        picture = draw_boxes(background.resize(photo.size), zoom * trace.box[None], np.array([trace.label]), [caption])
        pen = ImageDraw.Draw(picture)
        for (x, y), colour, radius in [
            *((point, "red", 3) for point in zoom * points),
            (zoom * trace.centre, "blue", 5),
        ]:
            pen.rectangle((x - radius, y - radius, x + radius, y + radius), fill=colour, outline="white")
        return picture

    panels = {_TITLES[branch]: panel(photo, points) for branch, points in trace.points.items()}
    if encoded:
        panels["D, on the depth that it reads"] = panel(encoded, trace.points["D"])
    return tiled([panels], photo.size)
