"""NYU Depth V2, from `nyu_depth_v2_labeled.mat` and `splits.mat`, one frame at a time."""

from collections.abc import Iterator
from pathlib import Path

import h5py
import numpy as np
from PIL import Image

from data_prep.command import Source, main
from data_prep.download import Remote
from data_prep.matlab import read_variables
from dhd_jax.console import tracked
from dhd_jax.data.formats.listing import Box
from dhd_jax.data.native import NativeWriter
from dhd_jax.errors import InputError

CLASSES = {
    "bathtub": 136, "bed": 157, "bookshelf": 88, "box": 26, "chair": 5, "counter": 7, "desk": 36, "door": 28,
    "dresser": 169, "garbage_bin": 12, "lamp": 144, "monitor": 49, "night_stand": 158, "pillow": 119, "sink": 24,
    "sofa": 83, "table": 19, "television": 172, "toilet": 124,
}  # fmt: skip
"""The 19 classes, and their numbers among the 894."""

_ROWS, _COLUMNS = slice(45, 470), slice(40, 600)  # Gupta et al.'s crop of the blank border.
_CAMERA = {  # The toolbox counts pixels from 1.
    "fx": 518.8579,
    "fy": 519.4696,
    "cx": round(325.5824 - 1 - _COLUMNS.start, 4),
    "cy": round(253.7362 - 1 - _ROWS.start, 4),
    "depth_unit": "mm",
}
_ARRAYS = "images", "depths", "rawDepths", "labels", "instances"


def _boxes(labels: np.ndarray, instances: np.ndarray) -> Iterator[Box]:
    """An object is a class and an instance number, since the numbers restart for each class."""
    for name, number in CLASSES.items():
        of_class = labels == number
        for instance in np.unique(instances[of_class]):
            y, x = np.nonzero(of_class & (instances == instance))
            yield Box(name, (x.min(), y.min(), x.max() + 1, y.max() + 1))


def convert(out: Path, labeled: Path, splits: Path) -> None:
    train, test = read_variables(splits, splits, "trainNdxs", "testNdxs")
    split_of = {int(number): split for split, numbers in (("train", train), ("test", test)) for number in numbers}
    try:
        file = h5py.File(labeled)
    except OSError as error:
        raise InputError(f"{labeled}: not a whole HDF5 (MATLAB 7.3) file") from error
    with file:
        if wrong := [name for name in _ARRAYS if name not in file or file[name].shape[-2:] != (640, 480)]:
            raise InputError(f"{labeled}: lacks 640x480 frames under {', '.join(wrong)}")
        if not 1 <= min(split_of) <= max(split_of) <= len(file["images"]):
            raise InputError(f"{splits}: lists frame {max(split_of)}, but {labeled} has {len(file['images'])}")
        writer = NativeWriter(out, SOURCE.credit, list(CLASSES), _CAMERA)
        for number in tracked(sorted(split_of), "converting"):
            rgb, depth, raw, labels, instances = (file[name][number - 1].T[_ROWS, _COLUMNS] for name in _ARRAYS)
            image, stem = Image.fromarray(rgb), f"{number:04}"
            image.save(writer.path("images", f"{stem}.png"), compress_level=1)
            writer.save_depth("depth", stem, depth)
            writer.save_depth("raw_depth", stem, raw)
            writer.add(split_of[number], f"{stem}.png", image.size, _boxes(labels, instances))
    writer.finish()


_HOST = "http://horatio.cs.nyu.edu/mit/silberman"
SOURCE = Source(
    "nyud",
    "NYU Depth V2 (Silberman, Hoiem, Kohli and Fergus, 2012)",
    {
        "labeled": Remote(f"{_HOST}/nyu_depth_v2/nyu_depth_v2_labeled.mat", "520609c519fba3ba5ac58c8fefcc3530"),
        "splits": Remote(f"{_HOST}/indoor_seg_sup/splits.mat", "08e3c3aea27130ac7c01ffd739a4535f"),
    },
    convert,
)

if __name__ == "__main__":
    main(SOURCE)
