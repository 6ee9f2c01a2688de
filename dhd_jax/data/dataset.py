"""A data set in memory, whatever format it came from: paths and boxes, but no pixels."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import IntEnum
from pathlib import Path, PurePath
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, Int

from dhd_jax.errors import InputError
from dhd_jax.geometry.camera import Camera, Size

HELD_OUT_SHARE = 0.1
HELD_OUT_RUNS = 3


class Category(NamedTuple):
    """A class, under the user's own id and name."""

    id: int
    name: str


class Kind(IntEnum):
    """How a box counts. The last two are ignored in training and in scoring."""

    OBJECT = 0
    DIFFICULT = 1
    CROWD = 2


@dataclass(frozen=True, slots=True, eq=False)
class Frame:
    """One image. `size` and `boxes` are those of the upright image, and `labels` index the classes."""

    image: Path
    size: Size
    boxes: Float[np.ndarray, "boxes 4"]
    labels: Int[np.ndarray, " boxes"]
    kinds: Int[np.ndarray, " boxes"]
    depth: Path | None = None
    raw_depth: Path | None = None
    camera: Camera | None = None
    depth_unit: float | None = None


class Division(NamedTuple):
    """The frames to train on, and the ones to score with their split's name."""

    train: list[Frame]
    scored: list[Frame]
    name: str


HELD_OUT = "held-out"


@dataclass(frozen=True)
class Dataset:
    root: Path
    format: str
    classes: list[Category]
    splits: dict[str, list[Frame]] = field(repr=False)

    def divide(self) -> Division:
        """Train on `train` (or the only split), and score `val`, else `test`, else frames held out."""
        source = "train" if "train" in self.splits else next(iter(self.splits))
        if source != "train" and len(self.splits) > 1:
            raise InputError(f"{self.root}: none of its splits ({', '.join(self.splits)}) is named train")
        labelled = [name for name, frames in self.splits.items() if any(len(frame.boxes) for frame in frames)]
        for name in ("val", "test"):
            if name != source and name in (labelled or self.splits):
                return Division(self.splits[source], self.splits[name], name)
        return Division(*hold_out(self.splits[source]), HELD_OUT)


def count_boxes(frames: Iterable[Frame]) -> Counter[int]:
    """Boxes by label, less the ignored ones."""
    return Counter(label for frame in frames for label in frame.labels[frame.kinds == Kind.OBJECT].tolist())


def natural_order(path: PurePath) -> list[str]:
    """A sort key under which frame2 comes before frame10."""
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", str(path))]


def hold_out(frames: list[Frame]) -> tuple[list[Frame], list[Frame]]:
    """Sets aside a tenth of the frames as a few consecutive runs, since neighbours in a video are near copies."""
    count = max(round(HELD_OUT_SHARE * len(frames)), len(frames) > 1)
    runs = min(HELD_OUT_RUNS, max(count // 10, 1))
    ends = [len(frames) * (run + 1) // runs for run in range(runs)]
    held = {index for end in ends for index in range(end - count // runs, end)}
    return [frame for index, frame in enumerate(frames) if index not in held], [frames[index] for index in sorted(held)]
