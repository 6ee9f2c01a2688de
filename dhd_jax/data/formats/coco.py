"""COCO JSON: the native layout, the official one, and Roboflow's and CVAT's exports."""

from collections import Counter
from pathlib import Path
from typing import Any

import msgspec

from dhd_jax.data.dataset import Category, Kind
from dhd_jax.data.finder import Finder
from dhd_jax.data.findings import Findings
from dhd_jax.data.formats.listing import Box, Entry, Listing, class_name, split_name
from dhd_jax.errors import InputError, some_of
from dhd_jax.files import read_text

MAX_BYTES = 2**30
_OTHER_TASKS = ("captions_", "person_keypoints_", "image_info_", "panoptic_", "stuff_", ".")


class _Image(msgspec.Struct, gc=False):
    id: int | str
    file_name: str
    width: float = 0
    height: float = 0
    camera: dict[str, Any] | None = None


class _Annotation(msgspec.Struct, gc=False):
    image_id: int | str
    category_id: int
    bbox: tuple[float, float, float, float]
    iscrowd: bool | float = False
    difficult: bool | float = False
    ignore: bool | float = False


class _Category(msgspec.Struct):
    id: int
    name: str | int
    supercategory: str | None = None


class _File(msgspec.Struct):
    images: list[_Image]
    categories: list[_Category]
    annotations: list[_Annotation] = []


def read(root: Path, finder: Finder, findings: Findings) -> Listing | None:
    files = _files(root)
    if not files:
        return None
    classes: dict[str, Category] = {}
    splits: dict[str, list[Entry]] = {}
    for label, path in sorted(files, key=lambda file: split_name(file[0]) != "train"):
        with findings.collecting():
            try:
                coco = msgspec.json.decode(read_text(path, MAX_BYTES), type=_File, strict=False)
            except (msgspec.DecodeError, RecursionError) as error:
                raise InputError(f"{path}: not COCO annotations: {error}") from error
            for category in _classes(coco):  # Files are matched by name, and train's ids win.
                taken = {known.id for known in classes.values()}
                classes.setdefault(
                    category.name, category._replace(id=max(taken) + 1) if category.id in taken else category
                )
            folder = _image_folder(root, path, label, coco, finder)
            name = split_name(label)
            if name in splits:
                raise InputError(f"{path}: a second annotation file for the {name} split; move one of them away")
            splits[name] = _entries(coco, path, folder, findings)
    return Listing(list(classes.values()), splits)


def _files(root: Path) -> list[tuple[str, Path]]:
    """Each annotation file, with what it calls its split."""
    if listed := [
        path for path in root.glob("[Aa]nnotations/*.[Jj][Ss][Oo][Nn]") if not path.name.startswith(_OTHER_TASKS)
    ]:
        return [(path.stem.removeprefix("instances_"), path) for path in sorted(listed)]
    beside = [
        *root.glob("*/_annotations.coco.json"),
        *root.glob("_annotations.coco.json"),
        *root.glob("annotations.json"),
    ]
    return [("train" if path.parent == root else path.parent.name, path) for path in sorted(beside)]


def _classes(coco: _File) -> list[Category]:
    """In the order of their ids, less the empty category under which Roboflow files all the others."""
    used = {annotation.category_id for annotation in coco.annotations}
    parents = {category.supercategory for category in coco.categories}
    roots = {c.id for c in coco.categories if c.supercategory == "none" and c.name in parents}
    return sorted(Category(c.id, class_name(c.name)) for c in coco.categories if c.id in used or c.id not in roots)


def _path(folder: Path, image: _Image) -> Path:
    return folder / image.file_name.replace("\\", "/")


def _image_folder(root: Path, path: Path, label: str, coco: _File, finder: Finder) -> Path:
    folders = [root / "images" / label, root / label / "images", root / label, root / "images", path.parent, root]
    found = {folder: sum(bool(finder.file(_path(folder, image))) for image in coco.images[:100]) for folder in folders}
    return max(found, key=lambda folder: (found[folder], folder == root / "images" and not found[folder]))


def _entries(coco: _File, path: Path, folder: Path, findings: Findings) -> list[Entry]:
    for what, ids in (("image", [str(i.id) for i in coco.images]), ("category", [str(c.id) for c in coco.categories])):
        if repeated := [id_ for id_, count in Counter(ids).items() if count > 1]:
            findings.errors.append(f"{path}: {what} ids are used twice: {some_of(repeated)}")
    names = {category.id: class_name(category.name) for category in coco.categories}
    entries = {
        str(image.id): Entry(_path(folder, image), path, size=(image.width, image.height), camera=image.camera)
        for image in coco.images
    }
    for annotation in coco.annotations:
        x, y, width, height = annotation.bbox
        if str(annotation.image_id) not in entries:
            findings.errors.append(f"{path}: a box belongs to image {annotation.image_id}, which is not listed")
        elif annotation.category_id not in names:
            findings.errors.append(f"{path}: a box has category {annotation.category_id}, which is not listed")
        else:
            kind = Kind.CROWD if annotation.iscrowd else Kind(bool(annotation.difficult or annotation.ignore))
            box = Box(names[annotation.category_id], (x, y, x + width, y + height), kind)
            entries[str(annotation.image_id)].boxes.append(box)
    return list(entries.values())
