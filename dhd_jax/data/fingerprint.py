"""Short digests of a data set's parts, by which a run recognises its own data wherever it is moved."""

import hashlib
from collections.abc import Iterable
from dataclasses import astuple

from dhd_jax.data.dataset import Dataset, Frame
from dhd_jax.files import file_digest


def digest(values: Iterable[object]) -> str:
    total = hashlib.sha256()
    for value in values:
        total.update(repr(value).encode())
    return total.hexdigest()[:16]


def names_digest(frames: list[Frame]) -> str:
    return digest((frame.image.name, frame.size) for frame in frames)


def fingerprint(dataset: Dataset, train: list[Frame], decoded: list[Frame]) -> dict[str, str]:
    """Only the content of `decoded` frames counts, so a file found damaged mid-run can be mended."""
    trained_on = set(train)
    sample = [frame for frame in decoded if frame in trained_on]
    return {
        "classes": digest(map(tuple, dataset.classes)),
        "frames": names_digest(train),
        "boxes": digest((frame.boxes.tolist(), frame.labels.tolist(), frame.kinds.tolist()) for frame in train),
        "cameras": digest(
            (bool(frame.depth), frame.depth_unit, frame.camera and astuple(frame.camera)) for frame in train
        ),
        "images": digest(file_digest(frame.image) for frame in sample),
        "depth maps": digest(file_digest(path) for frame in sample for path in (frame.depth, frame.raw_depth) if path),
    }
