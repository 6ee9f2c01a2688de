"""Finds a data set's files, although names differ in case and in how accents are spelt between systems."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from dhd_jax.data.dataset import natural_order
from dhd_jax.data.images import IMAGE_SUFFIXES
from dhd_jax.errors import InputError

_DEPTH_FOLDERS = ("depth", "raw_depth")


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()


def walk(folder: Path, suffixes: tuple[str, ...], skip: tuple[str, ...] = ()) -> list[Path]:
    """The files with one of `suffixes` at any depth, in natural order, leaving out hidden ones."""
    found, seen = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        base = Path(parent)
        if base.resolve() in seen:  # A link back up the tree.
            folders.clear()
            continue
        seen.add(base.resolve())
        folders[:] = sorted(name for name in folders if name[0] != "." and name.lower() not in ("__macosx", *skip))
        found += [base / name for name in names if name[0] != "." and name.lower().endswith(suffixes)]
    return sorted(found, key=natural_order)


def photos_in(folder: Path) -> list[Path]:
    """The images under a folder, less the depth maps beside them."""
    images = walk(folder, IMAGE_SUFFIXES, _DEPTH_FOLDERS)
    stems = {(image.parent, image.stem) for image in images}
    return [i for i in images if not (i.stem.endswith("_depth") and (i.parent, i.stem[: -len("_depth")]) in stems)]


class Finder:
    """Lists each folder once, so that looking for a file costs no system call."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._listings: dict[Path, dict[str, list[str]]] = {}
        self._places: dict[tuple[Path, str], list[Path]] = {}

    def _names(self, folder: Path, stem: str) -> list[str]:
        if folder not in self._listings:
            by_stem = self._listings[folder] = defaultdict(list)
            for name in sorted(os.listdir(folder)) if folder.is_dir() else ():  # noqa: PTH208 (names, not paths)
                by_stem[_key(name.rpartition(".")[0] or name)].append(name)
        return self._listings[folder].get(_key(stem), [])

    def file(self, path: Path) -> Path | None:
        """`path` as it is spelt on the disk."""
        names = self._names(path.parent, path.stem)
        if path.name in names:
            return path
        return next((path.with_name(name) for name in names if _key(name) == _key(path.name)), None)

    def with_stem(self, folder: Path, stem: str, suffixes: tuple[str, ...]) -> Path | None:
        """The one file in `folder` that has this stem and one of `suffixes`."""
        names = [name for name in self._names(folder, stem) if name.lower().endswith(suffixes)]
        names = [name for name in names if name.rpartition(".")[0] == stem] or names
        if len(names) > 1:
            raise InputError(f"{folder}: it is unclear which of {' and '.join(names)} is meant; keep one")
        return folder / names[0] if names else None

    def ancestors(self, folder: Path) -> Iterator[Path]:
        """`folder` and those above it, up to the data set's root."""
        yield from (path for path in (folder, *folder.parents) if path.is_relative_to(self.root) and path != self.root)
        yield self.root

    def companion(self, image: Path, kind: str, suffixes: tuple[str, ...]) -> Path | None:
        """The image's file in a `kind` folder inside, beside or above its own; or `<stem>_<kind>` next to it."""
        folder = image.parent
        if (folder, kind) not in self._places:
            places = []
            for above in self.ancestors(folder):
                below = folder.relative_to(above).parts if folder.is_relative_to(above) else ()
                homes = [above / name for name in self._names(above, kind)]
                places += [home.joinpath(*below[skipped:]) for home in homes for skipped in range(len(below) + 1)]
            self._places[folder, kind] = [place for place in places if place != folder and place.is_dir()]
        for place in self._places[folder, kind]:
            if found := self.with_stem(place, image.stem, suffixes):
                return found
        return self.with_stem(folder, f"{image.stem}_{kind}", suffixes)
