"""What a reader hands over: the annotations as written, before any image is opened."""

import re
import unicodedata
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from dhd_jax.data.dataset import Category, Kind


class Box(NamedTuple):
    name: str
    corners: tuple[float, float, float, float]
    kind: Kind = Kind.OBJECT


@dataclass(slots=True)
class Entry:
    """One image. `size` is what the annotation says of it, if anything; `relative` boxes are shares of its size."""

    image: Path
    source: Path
    boxes: list[Box] = field(default_factory=list)
    size: tuple[float, float] = (0, 0)
    relative: bool = False
    camera: dict[str, Any] | None = None


class Listing(NamedTuple):
    classes: list[Category]
    splits: dict[str, list[Entry]]


STANDARD_SPLITS = ("train", "val", "test")


def class_name(value: object) -> str:
    """A name less stray spaces, with its accents spelt one way, so that files agree on it."""
    return unicodedata.normalize("NFC", str(value).strip())


def split_name(text: str) -> str:
    """`train`, `val` or `test` for their usual spellings, such as `Validation` or `val2017`; else `text`."""
    found = re.search(r"(?<![a-z])(train|val|test)(?:ing|id|idation)?(?![a-z])", text.lower())
    return found[1] if found else text
