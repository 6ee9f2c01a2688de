"""Opens a folder as a data set: reads its annotations, and pairs each image with its depth and camera.

Only the headers of images are read here.
"""

from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np

from dhd_jax.data.cameras import CAMERA_SUFFIXES, camera_fields, make_camera
from dhd_jax.data.dataset import Dataset, Frame, natural_order
from dhd_jax.data.depth import DEPTH_SUFFIXES, depth_size, require_aligned_shape
from dhd_jax.data.finder import Finder, walk
from dhd_jax.data.findings import Findings
from dhd_jax.data.formats import coco, voc, yolo
from dhd_jax.data.formats.listing import Entry
from dhd_jax.data.images import read_header
from dhd_jax.errors import InputError, some_of
from dhd_jax.files import read_mapping
from dhd_jax.geometry.camera import Size

MAX_BOXES = 2000
READERS = {"COCO": coco.read, "YOLO": yolo.read, "VOC": voc.read}


def open_dataset(root: Path, findings: Findings, *, with_depth: bool = True) -> Dataset:
    """Reads what it can. Anything left out is named in `findings`."""
    if not root.is_dir():
        raise InputError(f"{root}: {'not a folder' if root.exists() else 'no such folder'}")
    root = root.resolve()
    finder = Finder(root)
    found = next(((name, listing) for name, read in READERS.items() if (listing := read(root, finder, findings))), None)
    if found is None:
        raise InputError(
            f"{root}: no annotations found: expected annotations/*.json (COCO), *.xml (VOC) or a YOLO data.yaml"
        )
    format_, listing = found
    builder = _FrameBuilder(finder, findings, [category.name for category in listing.classes], with_depth)
    splits = {name: builder.frames(entries) for name, entries in listing.splits.items()}
    splits = {name: frames for name, frames in splits.items() if frames}
    if not splits:
        findings.errors.append(f"{root}: holds no usable image")
    if builder.clipped:
        findings.warnings.append(
            f"boxes reach outside {len(builder.clipped)} images, and are clipped: {some_of(builder.clipped)}"
        )
    pairs = {(frame.depth, frame.image) for frames in splits.values() for frame in frames if frame.depth}
    if with_depth and not pairs and (root / "depth").is_dir() and walk(root / "depth", DEPTH_SUFFIXES):
        findings.errors.append(f"{root / 'depth'}: no image has a usable file here; name each by its image's stem")
    if shared := sorted(depth for depth, count in Counter(depth for depth, _ in pairs).items() if count > 1):
        findings.errors.append(
            f"{some_of(shared)}: several images have this stem; give each folder of images its own depth"
        )
    return Dataset(root, format_, listing.classes, splits)


class _FrameBuilder:
    def __init__(self, finder: Finder, findings: Findings, names: list[str], with_depth: bool) -> None:
        self.finder, self.findings, self.with_depth = finder, findings, with_depth
        self.labels = {name: label for label, name in enumerate(names)}
        self.clipped: list[str] = []
        self._cameras: dict[Path, tuple[dict[str, Any], object]] = {}

    def frames(self, entries: list[Entry]) -> list[Frame]:
        frames = []
        for entry in sorted(entries, key=lambda entry: natural_order(entry.image)):
            with self.findings.collecting():
                image = self.finder.file(entry.image)
                if image is None:
                    raise InputError(f"{entry.image}: no such image, though it is listed for {entry.source.name}")
                size, orientation = read_header(image)
                depth = {}
                if self.with_depth:
                    with self.findings.collecting():
                        depth = self._depth(image, size, entry)
                frames.append(Frame(image, size, *self._boxes(entry, size, orientation), **depth))
        return frames

    def _boxes(self, entry: Entry, size: Size, orientation: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        where = f"{entry.source}: {entry.image.name}"
        if len(entry.boxes) > MAX_BOXES:
            raise InputError(f"{where} has {len(entry.boxes)} boxes, and the limit is {MAX_BOXES}")
        extent = np.array(size * 2)
        boxes = np.array([box.corners for box in entry.boxes]).reshape(-1, 4) * (extent[None] if entry.relative else 1)
        if not np.isfinite(boxes).all():
            raise InputError(f"{where} has a box whose coordinates are not finite")
        if all(entry.size) and entry.size != size:
            if orientation not in (5, 6, 7, 8) or entry.size != size[::-1]:
                raise InputError(
                    f"{where} is annotated at {entry.size[0]:g}x{entry.size[1]:g} pixels, but is {size[0]}x{size[1]}"
                )
            boxes = _turned_upright(boxes, size, orientation)
        inside = boxes.clip(0, extent)
        kept = (inside[:, 2:] > inside[:, :2]).all(axis=1)
        for index in np.flatnonzero(~kept):
            cause = "outside the image" if (boxes[index, 2:] > boxes[index, :2]).all() else "empty"
            corners = ", ".join(f"{value:g}" for value in boxes[index])
            self.findings.warnings.append(
                f"{where}: the {entry.boxes[index].name} at ({corners}) is {cause}, and is left out"
            )
        if (np.abs(inside - boxes)[kept] > 1.5).any():
            self.clipped.append(entry.image.name)
        labels = np.array([self.labels[box.name] for box in entry.boxes], np.int32)
        return (
            inside[kept].astype(np.float32),
            labels[kept],
            np.array([box.kind for box in entry.boxes], np.int8)[kept],
        )

    def _depth(self, image: Path, size: Size, entry: Entry) -> dict[str, Any]:
        depth, raw = (self.finder.companion(image, kind, DEPTH_SUFFIXES) for kind in ("depth", "raw_depth"))
        # A JPEG cannot hold depth. It is looked for so that it is refused, and not overlooked.
        depth, raw = depth or raw or self.finder.companion(image, "depth", (".jpg", ".jpeg")), raw if depth else None
        if depth is None:
            return {}
        require_aligned_shape(depth, depth_size(depth), size)
        fields, source = self._shared_camera(image.parent)
        if own := self.finder.companion(image, "cameras", CAMERA_SUFFIXES):
            fields, source = _overridden(fields, camera_fields(read_mapping(own), own)), own
        if entry.camera:
            source = f"{entry.source}: {image.name}"
            fields = _overridden(fields, camera_fields(entry.camera, source))
        camera = make_camera(fields, size, source)
        return {"depth": depth, "raw_depth": raw, "camera": camera, "depth_unit": fields.get("depth_unit")}

    def _shared_camera(self, folder: Path) -> tuple[dict[str, Any], object]:
        """What the camera files at and above `folder` say, the nearest last."""
        if folder not in self._cameras:
            fields: dict[str, Any] = {}
            source: object = folder
            for above in reversed(list(self.finder.ancestors(folder))):
                for stem in "camera_info", "intrinsics", "camera":
                    if path := self.finder.with_stem(above, stem, CAMERA_SUFFIXES):
                        fields, source = _overridden(fields, camera_fields(read_mapping(path), path)), path
            self._cameras[folder] = fields, source
        return self._cameras[folder]


def _overridden(shared: dict[str, Any], own: dict[str, Any]) -> dict[str, Any]:
    """Intrinsics of one's own do not inherit the size that other intrinsics were stated for."""
    stale = ("width", "height") if "fx" in own else ()
    return {name: value for name, value in shared.items() if name not in stale} | own


def _turned_upright(boxes: np.ndarray, size: Size, orientation: int) -> np.ndarray:
    """Moves boxes that were drawn on the stored pixels of a sideways photo."""
    y1, x1, y2, x2 = boxes.T
    if orientation in (6, 7):
        x1, x2 = size[0] - x2, size[0] - x1
    if orientation in (7, 8):
        y1, y2 = size[1] - y2, size[1] - y1
    return np.stack([x1, y1, x2, y2], axis=1)
