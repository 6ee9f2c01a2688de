"""Writes a data set in the native layout: COCO annotations, with depth beside the images."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from jaxtyping import Float

from dhd_jax.data.dataset import Kind
from dhd_jax.data.depth import depth_picture
from dhd_jax.data.formats.listing import Box
from dhd_jax.errors import InputError
from dhd_jax.files import write_json

_MARKER = "source.txt"


def is_complete(root: Path, source: str) -> bool:
    """Whether a `NativeWriter` for `source` has finished in `root`."""
    return _source_of(root) == source and (root / "annotations").is_dir()


def require_free(root: Path, source: str) -> None:
    """Refuses a folder that is neither empty nor left unfinished by a `NativeWriter` for `source`."""
    if root.exists() and any(root.iterdir()) and (_source_of(root) != source or is_complete(root, source)):
        raise InputError(f"{root}: already holds other files; choose an empty folder")


def _source_of(root: Path) -> str | None:
    return (root / _MARKER).read_text(encoding="utf-8").strip() if (root / _MARKER).is_file() else None


class NativeWriter:
    """Takes frames one at a time. The annotations appear last and at once, so half a data set never opens."""

    def __init__(
        self, root: Path, source: str, classes: Sequence[str], camera: Mapping[str, Any] | None = None
    ) -> None:
        require_free(root, source)
        self.root, self.ids = root, {name: id_ for id_, name in enumerate(classes, 1)}
        self._images: dict[str, list[dict[str, Any]]] = defaultdict(list)
        self._annotations: dict[str, list[dict[str, Any]]] = defaultdict(list)
        root.mkdir(parents=True, exist_ok=True)
        (root / _MARKER).write_text(source + "\n", encoding="utf-8")
        if camera:
            write_json(root / "camera.json", camera)

    def path(self, folder: str, name: str) -> Path:
        """Where a frame's file goes."""
        (self.root / folder).mkdir(exist_ok=True)
        return self.root / folder / name

    def save_depth(self, folder: str, stem: str, metres: Float[np.ndarray, "h w"]) -> None:
        depth_picture(metres).save(self.path(folder, f"{stem}.png"), compress_level=1)

    def add(self, split: str, name: str, size: tuple[int, int], boxes: Iterable[Box], **extra: Any) -> None:
        """Lists `images/<name>` in a split. `extra` goes into its entry."""
        images, annotations = self._images[split], self._annotations[split]
        images.append({"id": len(images) + 1, "file_name": name, "width": size[0], "height": size[1], **extra})
        for box in boxes:
            x1, y1, x2, y2 = map(float, box.corners)
            ids = {"id": len(annotations) + 1, "image_id": len(images), "category_id": self.ids[box.name]}
            flags = {"iscrowd": int(box.kind == Kind.CROWD)} | ({"difficult": 1} if box.kind == Kind.DIFFICULT else {})
            annotations.append(ids | {"bbox": [x1, y1, x2 - x1, y2 - y1], "area": (x2 - x1) * (y2 - y1)} | flags)

    def finish(self) -> None:
        staging = self.root / ".annotations"
        categories = [{"id": id_, "name": name} for name, id_ in self.ids.items()]
        for split, images in self._images.items():
            coco = {"images": images, "annotations": self._annotations[split], "categories": categories}
            write_json(staging / f"{split}.json", coco, indent=None)
        staging.rename(self.root / "annotations")
