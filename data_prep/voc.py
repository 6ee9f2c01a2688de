"""PASCAL VOC 2007, from its two tar files (or an unpacked folder). `trainval` becomes the train split."""

import shutil
import tarfile
import tempfile
from pathlib import Path, PurePosixPath

from data_prep.command import Source, main
from data_prep.download import Remote
from dhd_jax.console import tracked
from dhd_jax.data.dataset import Kind
from dhd_jax.data.findings import Findings
from dhd_jax.data.folder import open_dataset
from dhd_jax.data.formats.listing import Box
from dhd_jax.data.native import NativeWriter
from dhd_jax.errors import InputError
from dhd_jax.files import MAX_MEMBER_BYTES

CLASSES = [
    "aeroplane", "bicycle", "bird", "boat", "bottle", "bus", "car", "cat", "chair", "cow",
    "diningtable", "dog", "horse", "motorbike", "person", "pottedplant", "sheep", "sofa", "train", "tvmonitor",
]  # fmt: skip
_FOLDERS = {"JPEGImages": ".jpg", "Annotations": ".xml"}


def _unpack(archive: Path, folder: Path) -> Path:
    """Takes regular files only, under their last name alone, so that no member can land outside `folder`."""
    for name in _FOLDERS:
        (folder / name).mkdir(parents=True)
    try:
        with tarfile.open(archive, "r|*") as tar:
            for member in tar:
                path = PurePosixPath(member.name.replace("\\", "/"))
                if (
                    member.isfile()
                    and _FOLDERS.get(path.parent.name) == path.suffix
                    and (file := tar.extractfile(member))
                ):
                    if member.size > MAX_MEMBER_BYTES:
                        raise InputError(f"{archive}: {member.name} is over the limit of {MAX_MEMBER_BYTES >> 20} MiB")
                    (folder / path.parent.name / path.name).write_bytes(file.read())
    except (tarfile.TarError, EOFError) as error:
        raise InputError(f"{archive}: not a whole tar file: {error}") from error
    return folder


def convert(out: Path, trainval: Path, test: Path) -> None:
    writer = NativeWriter(out, SOURCE.credit, CLASSES)
    for split, source, parts in ("train", trainval, ("train", "val")), ("test", test, ("test",)):
        with tempfile.TemporaryDirectory(prefix=".", dir=out) as scratch:
            findings = Findings()
            dataset = open_dataset(source if source.is_dir() else _unpack(source, Path(scratch)), findings)
            findings.announce()
            if unknown := [category.name for category in dataset.classes if category.name not in CLASSES]:
                raise InputError(f"{source}: {unknown[0]!r} is not a PASCAL VOC class")
            # A folder may hold both archives, and then its lists tell them apart.
            chosen = [name for name in parts if name in dataset.splits] or list(dataset.splits)
            for frame in tracked([frame for name in chosen for frame in dataset.splits[name]], split):
                shutil.copyfile(frame.image, writer.path("images", frame.image.name))
                objects = zip(frame.boxes.tolist(), frame.labels, frame.kinds, strict=True)
                boxes = [Box(dataset.classes[label].name, box, Kind(kind)) for box, label, kind in objects]
                writer.add(split, frame.image.name, frame.size, boxes)
    writer.finish()


_HOST = "http://host.robots.ox.ac.uk/pascal/VOC/voc2007"
SOURCE = Source(
    "voc",
    "PASCAL VOC 2007 (Everingham, Van Gool, Williams, Winn and Zisserman)",
    {
        "trainval": Remote(f"{_HOST}/VOCtrainval_06-Nov-2007.tar", "c52e279531787c972589f7e41ab4ae64"),
        "test": Remote(f"{_HOST}/VOCtest_06-Nov-2007.tar", "b6e924de25625d8de591ea690078ad9f"),
    },
    convert,
)

if __name__ == "__main__":
    main(SOURCE)
