"""YOLO text labels, with the YAML file that names their classes and splits."""

import os
from pathlib import Path
from typing import Any

import msgspec

from dhd_jax.data.dataset import Category
from dhd_jax.data.finder import Finder, photos_in, walk
from dhd_jax.data.findings import Findings
from dhd_jax.data.formats.listing import STANDARD_SPLITS, Box, Entry, Listing, class_name
from dhd_jax.errors import InputError, some_of
from dhd_jax.files import read_lines, read_mapping, read_text


def read(root: Path, finder: Finder, findings: Findings) -> Listing | None:
    candidates = [path for path in sorted(root.iterdir()) if path.suffix.lower() in (".yaml", ".yml")]
    described = {path: value for path in candidates if path.name[0] != "." and "names" in (value := read_mapping(path))}
    if not described:
        return None
    if len(described) > 1:
        raise InputError(f"{root}: {some_of(path.name for path in described)} all describe a data set; keep one")
    [(path, description)] = described.items()
    names = _names(description["names"], path)
    stated = {name: description.get(name) for name in STANDARD_SPLITS} | {
        "val": description.get("val") or description.get("valid")
    }
    if stated["val"] == stated["train"]:
        findings.notes.append(f"{path}: val is the same as train, so it is not used as a validation split")
        stated["val"] = None
    splits: dict[str, list[Entry]] = {}
    for split, places in stated.items():
        for place in places if isinstance(places, list) else [places] if places else []:
            images = _images(root, str(description.get("path") or "."), str(place))
            if images is None:
                (findings.notes if split == "test" else findings.errors).append(
                    f"{path}: {split}: {place} is not there"
                )
            for image in images or []:
                with findings.collecting():
                    splits.setdefault(split, []).append(_entry(image, names, finder))
    _note_unpaired([entry for entries in splits.values() for entry in entries], findings)
    return Listing(list({name: Category(id_, name) for id_, name in sorted(names.items())}.values()), splits)


def _names(stated: Any, path: Path) -> dict[int, str]:
    try:
        names = msgspec.convert(
            dict(enumerate(stated)) if isinstance(stated, list) else stated, dict[int, str | int], strict=False
        )
    except msgspec.ValidationError as error:
        raise InputError(
            f"{path}: names must list the classes, with quotes around any like yes or no: {error}"
        ) from error
    return {id_: class_name(name) for id_, name in names.items()}


def _images(root: Path, base: str, place: str) -> list[Path] | None:
    """The images of a folder or list. A moved data set's `path` is stale, and Roboflow adds a stray `../`."""
    place = place.replace("\\", "/")
    for candidate in root / place.removeprefix("../"), root / base / place:
        path = Path(os.path.normpath(candidate))
        if path.is_dir():
            return photos_in(path)
        if path.is_file():
            return [path.parent / line.replace("\\", "/") for line in read_lines(path)]
    return None


def _entry(image: Path, names: dict[int, str], finder: Finder) -> Entry:
    labels = finder.companion(image, "labels", (".txt",)) or finder.with_stem(image.parent, image.stem, (".txt",))
    lines = enumerate(read_text(labels).splitlines() if labels else [], 1)
    boxes = [_box(line, names, f"{labels}, line {number}") for number, line in lines if line.strip()]
    return Entry(image, labels or image, boxes, relative=True)


def _box(line: str, names: dict[int, str], where: str) -> Box:
    """A box, or the extent of a polygon."""
    try:
        label, *values = map(float, line.split())
    except ValueError:
        raise InputError(f"{where}: expected numbers with decimal points, not {line.strip()[:60]!r}") from None
    if not label.is_integer() or int(label) not in names:
        raise InputError(f"{where}: class {label:g} is not among the names")
    if len(values) < 4 or len(values) % 2:
        raise InputError(
            f"{where}: expected class, x, y, width and height, or a polygon; found {len(values) + 1} numbers"
        )
    if max(values) > 2:
        raise InputError(f"{where}: coordinates must be shares of the image's size, from 0 to 1, not pixels")
    xs, ys = values[::2], values[1::2]
    if len(values) == 4:
        xs, ys = ([middle - side / 2, middle + side / 2] for middle, side in (xs, ys))
        return Box(names[int(label)], (xs[0], ys[0], xs[1], ys[1]))
    return Box(names[int(label)], (min(xs), min(ys), max(xs), max(ys)))


def _note_unpaired(entries: list[Entry], findings: Findings) -> None:
    if bare := [entry.image.name for entry in entries if entry.source == entry.image]:
        findings.notes.append(f"{len(bare)} images have no label file, and count as empty: {some_of(bare)}")
    used = {entry.source for entry in entries if entry.source != entry.image}
    for folder in sorted({path.parent for path in used if "labels" in path.parts}):
        if spare := [path.name for path in walk(folder, (".txt",)) if path not in used and path.name != "classes.txt"]:
            findings.warnings.append(f"{folder}: {len(spare)} label files have no image in any split: {some_of(spare)}")
