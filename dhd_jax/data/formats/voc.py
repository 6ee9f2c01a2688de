"""PASCAL VOC XML: in `Annotations/` with `JPEGImages/`, or beside the images."""

import codecs
from collections import defaultdict
from pathlib import Path
from xml.etree import ElementTree

from dhd_jax.data.dataset import Category, Kind
from dhd_jax.data.finder import Finder, photos_in, walk
from dhd_jax.data.findings import Findings
from dhd_jax.data.formats.listing import STANDARD_SPLITS, Box, Entry, Listing, class_name, split_name
from dhd_jax.data.images import IMAGE_SUFFIXES
from dhd_jax.errors import InputError, some_of
from dhd_jax.files import read_bytes, read_lines


def read(root: Path, finder: Finder, findings: Findings) -> Listing | None:
    files = walk(root, (".xml",))
    if not files:
        return None
    lists: dict[Path, dict[str, set[str]]] = {}
    splits = defaultdict(list)
    for path in files:
        home = next((folder.parent for folder in path.parents if folder.name.lower() == "annotations"), root)
        if home not in lists:
            lists[home] = _image_sets(home)
        with findings.collecting():
            entry = _entry(path, home, finder)
            for name in _splits_of(path.relative_to(root), lists[home]):
                splits[name].append(entry)
    stems = {path.stem for path in files}
    for home, sets in lists.items():
        if missing := sorted(set().union(*sets.values()) - stems):
            findings.errors.append(f"{home / 'ImageSets/Main'}: lists images with no XML file: {some_of(missing)}")
    used = {entry.image for entries in splits.values() for entry in entries}
    photos = {photo for folder in {image.parent for image in used} for photo in photos_in(folder)}
    if bare := sorted(photo.name for photo in photos - used if photo.stem not in stems):
        findings.notes.append(f"{len(bare)} images have no XML file, and are not used: {some_of(bare)}")
    names = sorted({box.name for entries in splits.values() for entry in entries for box in entry.boxes})
    return Listing([Category(id_, name) for id_, name in enumerate(names, 1)], dict(splits))


def _image_sets(home: Path) -> dict[str, set[str]]:
    """The official split lists. `trainval` stands in for `train` where there is none."""
    sets = {
        split_name(path.stem): {Path(line).name for line in read_lines(path)}
        for path in home.glob("ImageSets/Main/*.txt")
        if "_" not in path.stem  # The others are per-class lists.
    }
    both = sets.pop("trainval", None)
    if both and "train" not in sets:
        sets["train"] = both - sets.get("val", set())
    return sets


def _splits_of(path: Path, sets: dict[str, set[str]]) -> list[str]:
    if sets:
        return [name for name, stems in sets.items() if path.stem in stems] or ["unlisted"]
    return [next((name for name in map(split_name, path.parts[:-1]) if name in STANDARD_SPLITS), "train")]


def _entry(path: Path, home: Path, finder: Finder) -> Entry:
    try:
        xml = ElementTree.fromstring(read_bytes(path).removeprefix(codecs.BOM_UTF8).lstrip())
    except (ElementTree.ParseError, LookupError) as error:
        raise InputError(f"{path}: not valid XML: {error}") from error
    if xml.tag != "annotation":
        raise InputError(f"{path}: not a VOC annotation: it starts with <{xml.tag}>")

    def number(element: ElementTree.Element, tag: str, default: str = "") -> float:
        text = (element.findtext(tag) or default).strip()
        try:
            return float(text)
        except ValueError:
            raise InputError(f"{path}: <{tag}> must be a number, not {text!r}") from None

    boxes = []
    for element in xml.findall("object"):  # Not `iter`: an object's parts have boxes too.
        name = class_name(element.findtext("name") or "")
        if not name:
            raise InputError(f"{path}: an object has no <name>")
        x1, y1, x2, y2 = (number(element, f"bndbox/{tag}") for tag in ("xmin", "ymin", "xmax", "ymax"))
        difficult = (element.findtext("difficult") or "").strip().lower() in ("1", "1.0", "true")
        boxes.append(Box(name, (x1 - 1, y1 - 1, x2, y2), Kind(difficult)))  # VOC counts pixels from 1, inclusive.
    size = number(xml, "size/width", "0"), number(xml, "size/height", "0")
    image = (
        finder.with_stem(path.parent, path.stem, IMAGE_SUFFIXES)
        or finder.companion(path, "JPEGImages", IMAGE_SUFFIXES)
        or finder.companion(path, "images", IMAGE_SUFFIXES)
        or home / "JPEGImages" / ((xml.findtext("filename") or "").strip() or f"{path.stem}.jpg")
    )
    return Entry(image, path, boxes, size)
