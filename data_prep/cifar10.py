"""Reads CIFAR-10: the official binary batches, or `{train,test}/<class>/` images; as a folder, a tar or a zip."""

import io
import re
import tarfile
import zipfile
from collections.abc import Iterator
from functools import partial
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple

import numpy as np
from jaxtyping import UInt8

from data_prep.download import Remote
from dhd_jax.data.dataset import natural_order
from dhd_jax.data.finder import walk
from dhd_jax.data.images import IMAGE_SUFFIXES, opened, read_rgb
from dhd_jax.errors import InputError
from dhd_jax.files import MAX_MEMBER_BYTES

CREDIT = "CIFAR-10 (Krizhevsky, Nair and Hinton, 2009)"
OFFICIAL = Remote(
    "https://www.cs.toronto.edu/~kriz/cifar-10-binary.tar.gz",
    "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd",
)
CLASSES = ["airplane", "automobile", "bird", "cat", "deer", "dog", "frog", "horse", "ship", "truck"]
SIDE = 32
MAX_IMAGES = 500_000
_SPLITS = "train", "test"
_RECORD = np.dtype([("label", np.uint8), ("image", np.uint8, (3, SIDE, SIDE))])


class Split(NamedTuple):
    images: UInt8[np.ndarray, "n 32 32 3"]
    labels: UInt8[np.ndarray, " n"]


def read_cifar10(source: Path) -> dict[str, Split]:
    """In the order of the files' names, whatever their order in an archive."""
    parts: dict[str, dict[PurePosixPath, Split]] = {split: {} for split in _SPLITS}
    count = 0
    for name, file in _members(source):
        folders, where = [part.lower() for part in name.parent.parts], f"{source}: {name}"
        if any(part.startswith((".", "__MACOSX")) for part in name.parts):
            continue
        if batch := re.fullmatch(r"(data)_batch_\d\.bin|test_batch\.bin", name.name):
            part = parts["train" if batch[1] else "test"][name] = _batch(_content(file, where), where)
        elif name.suffix.lower() in IMAGE_SUFFIXES:
            if len(folders) < 2 or folders[-2] not in _SPLITS or folders[-1] not in CLASSES:
                raise InputError(f"{where} is not in train/ or test/, under one of {', '.join(CLASSES)}")
            image = _image(_content(file, where), where)
            part = parts[folders[-2]][name] = Split(image[None], np.array([CLASSES.index(folders[-1])], np.uint8))
        else:
            continue
        if (count := count + len(part.labels)) > MAX_IMAGES:
            raise InputError(f"{source}: holds more than the limit of {MAX_IMAGES} images")
    if empty := [split for split in _SPLITS if not parts[split]]:
        raise InputError(
            f"{source}: holds no {empty[0]} images; give {OFFICIAL.name} (the Python version is pickled, and is "
            "not read), or {train,test}/<class>/ folders"
        )
    ordered = {split: [found[name] for name in sorted(found, key=natural_order)] for split, found in parts.items()}
    return {split: Split(*map(np.concatenate, zip(*pieces, strict=True))) for split, pieces in ordered.items()}


def _members(source: Path) -> Iterator[tuple[PurePosixPath, IO[bytes]]]:
    try:
        if source.is_dir():
            for path in walk(source, (*IMAGE_SUFFIXES, ".bin")):
                with path.open("rb") as file:
                    yield PurePosixPath(path.relative_to(source).as_posix()), file
        elif zipfile.is_zipfile(source):
            with zipfile.ZipFile(source) as archive:
                for name in archive.namelist():
                    yield PurePosixPath(name.replace("\\", "/")), archive.open(name)
        else:
            with tarfile.open(source, "r|*") as tar:
                for member in tar:
                    if member.isfile() and (content := tar.extractfile(member)):
                        yield PurePosixPath(member.name), content
    except (tarfile.TarError, zipfile.BadZipFile, EOFError) as error:
        raise InputError(f"{source}: not a whole tar or zip file: {error}") from error


def _content(file: IO[bytes], where: str) -> bytes:
    try:
        content = b"".join(islice(iter(partial(file.read, 2**20), b""), (MAX_MEMBER_BYTES >> 20) + 1))
    except (tarfile.TarError, zipfile.BadZipFile, EOFError) as error:
        raise InputError(f"{where} is cut off or damaged: {error}") from error
    if len(content) > MAX_MEMBER_BYTES:
        raise InputError(f"{where} is over the limit of {MAX_MEMBER_BYTES >> 20} MiB")
    return content


def _batch(content: bytes, where: str) -> Split:
    records = np.frombuffer(content, _RECORD, len(content) // _RECORD.itemsize)
    if not len(records) or records.nbytes != len(content) or records["label"].max() >= len(CLASSES):
        raise InputError(f"{where} is not whole records of a label from 0 to 9 and 3,072 bytes")
    return Split(records["image"].transpose(0, 2, 3, 1), records["label"])


def _image(content: bytes, where: str) -> np.ndarray:
    with opened(io.BytesIO(content), name=where) as image:
        if image.size != (SIDE, SIDE):
            raise InputError(f"{where} is {image.width}x{image.height} pixels, not {SIDE}x{SIDE}")
        return np.asarray(read_rgb(image))
