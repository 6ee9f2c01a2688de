"""Drawing boxes, and saving pictures without overwriting anyone's own."""

import colorsys
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np
from jaxtyping import Float, Int
from PIL import Image, ImageDraw, ImageFont, ImageOps, PngImagePlugin

from dhd_jax.data.images import opened
from dhd_jax.errors import InputError
from dhd_jax.files import replacing

PICTURE_SUFFIXES = (".jpg", ".jpeg", ".png")
SIGNATURE = "drawn by dhd_jax"
_LEGIBLE_SIDE = 480
_font = cache(ImageFont.load_default)


def draw_boxes(
    image: Image.Image, boxes: Float[np.ndarray, "n 4"], labels: Int[np.ndarray, " n"], captions: Sequence[str]
) -> Image.Image:
    """A copy of `image` with a colour for each label and the first box on top. A small image is enlarged."""
    zoom = -(-_LEGIBLE_SIDE // max(image.size))
    picture = image.resize((image.width * zoom, image.height * zoom), Image.Resampling.BICUBIC)
    pen, unit = ImageDraw.Draw(picture), max(1, round(max(picture.size) / 640))
    font = _font(12 * unit)
    for box, label, caption in reversed(list(zip((boxes * zoom).tolist(), labels.tolist(), captions, strict=True))):
        colour = tuple(round(255 * part) for part in colorsys.hsv_to_rgb(label * 0.618 % 1, 0.6, 1))
        pen.rectangle(box, outline=colour, width=2 * unit)
        text = " ".join(caption.split())[:60]
        width, height = font.getlength(text) + 4 * unit, 15 * unit
        x, y = max(0, min(box[0], picture.width - width)), max(0, box[1] - height)
        pen.rectangle((x, y, x + width, y + height), fill=colour)
        pen.text((x + 2 * unit, y), text, fill="black", font=font)
    return picture


def tiled(rows: list[dict[str, Image.Image]], cell_size: tuple[int, int]) -> Image.Image:
    """Lays out pictures under their titles."""
    width, height = cell_size[0] + 4, cell_size[1] + 22
    sheet = Image.new("RGB", (width * max(map(len, rows)), height * len(rows)), "white")
    for y, row in enumerate(rows):
        for x, (title, cell) in enumerate(row.items()):
            ImageDraw.Draw(sheet).text((x * width + 2, y * height + 3), title, fill="black", font_size=13)
            sheet.paste(ImageOps.contain(cell, cell_size), (x * width, y * height + 20))
    return sheet


def is_ours(path: Path) -> bool:
    """Whether `save_picture` wrote this file."""
    with suppress(InputError), opened(path) as image:
        return image.info.get("comment") in (SIGNATURE, SIGNATURE.encode())
    return False


def save_picture(picture: Image.Image, path: Path) -> None:
    """Writes a JPEG or PNG, signed in its comment. Any other content already at `path` is an error."""
    if path.suffix.lower() not in PICTURE_SUFFIXES:
        raise InputError(f"{path}: a picture's name must end in {', '.join(PICTURE_SUFFIXES)}")
    if path.exists() and path.stat().st_size and not is_ours(path):
        raise InputError(f"{path}: exists and was not drawn by dhd, so it is left alone; choose another --out")
    with replacing(path, durable=False) as partial:
        if path.suffix.lower() == ".png":
            text = PngImagePlugin.PngInfo()
            text.add_text("comment", SIGNATURE)
            picture.save(partial, "PNG", pnginfo=text, compress_level=1)
        else:
            picture.save(partial, "JPEG", comment=SIGNATURE, quality=90)
