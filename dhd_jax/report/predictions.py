"""What `dhd predict` writes: a picture for each image, and `detections.json`."""

import json
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from PIL import Image

from dhd_jax.console import say, tracked
from dhd_jax.data.finder import photos_in
from dhd_jax.data.images import read_rgb
from dhd_jax.data.prefetch import prefetch
from dhd_jax.errors import InputError
from dhd_jax.files import replacing
from dhd_jax.inference.detector import BATCH, Detections, Detector, Prepared
from dhd_jax.report.pictures import PICTURE_SUFFIXES, draw_boxes, is_ours, save_picture

_LARGEST_PICTURE = 2048
_Tag = tuple[str, Image.Image, float]


def list_images(inputs: list[Path], out: Path) -> dict[str, Path]:
    """Images by a name of their own: a file's name, or its path within a given folder."""
    found: dict[Path, tuple[str, Path]] = {}
    for given in inputs:
        paths = photos_in(given) if given.is_dir() else [given]
        if given.is_dir() and out.resolve().is_relative_to(given.resolve()):
            paths = [path for path in paths if not is_ours(path)]
        if not paths:
            raise InputError(f"{given}: holds no images")
        for path in paths:
            found.setdefault(
                path.absolute(), (path.relative_to(given).as_posix() if given.is_dir() else path.name, path)
            )
    counts = Counter(name for name, _ in found.values())
    return {name if counts[name] == 1 else full.as_posix(): path for full, (name, path) in found.items()}


def _picture_path(out: Path, name: str) -> Path:
    path = out.joinpath(*(part for part in Path(name).parts if part not in ("..", Path(name).anchor)))
    return path if path.suffix.lower() in PICTURE_SUFFIXES else path.with_name(f"{path.name}.jpg")


def _records(name: str, found: Detections) -> Iterator[dict[str, Any]]:
    columns = found.boxes, found.scores, found.names, found.category_ids
    for (x1, y1, x2, y2), score, category, id_ in zip(*(column.tolist() for column in columns), strict=True):
        x1, y1, x2, y2 = (round(value, 2) for value in (x1, y1, x2, y2))
        bbox = [x1, y1, round(x2 - x1, 2), round(y2 - y1, 2)]
        yield {"file_name": name, "category": category, "category_id": id_, "bbox": bbox, "score": round(score, 6)}


def write_predictions(
    detector: Detector, images: dict[str, Path], out: Path, min_score: float, pictures: bool = True
) -> int:
    """Returns how many images failed. Each is named, and the others are still written."""
    failures, total = [], 0

    def fail(error: InputError) -> None:
        say(f"error: {error}")
        failures.append(error)

    def load(name: str) -> tuple[_Tag, Prepared] | None:
        try:
            image = read_rgb(images[name])
        except InputError as error:
            fail(error)
            return None
        shrink = -(-max(image.size) // _LARGEST_PICTURE)
        return (name, image.reduce(shrink), 1 / shrink), detector.prepare(image)

    def draw(result: tuple[_Tag, Detections]) -> tuple[str, Detections]:
        (name, image, scale), found = result
        if pictures:
            captions = [f"{category} {score:.2f}" for category, score in zip(found.names, found.scores, strict=True)]
            try:
                save_picture(draw_boxes(image, found.boxes * scale, found.labels, captions), _picture_path(out, name))
            except InputError as error:
                fail(error)
        return name, found

    results = detector.stream(filter(None, prefetch(load, images, 2 * BATCH)), min_score)
    with replacing(out / "detections.json") as partial, partial.open("w", encoding="utf-8") as file:
        file.write("[")
        for name, found in tracked(prefetch(draw, results), "predicting", len(images)):
            for record in _records(name, found):
                file.write(("," if total else "") + "\n" + json.dumps(record))
                total += 1
        file.write("\n]\n")
    say(
        f"{total} detections in {len(images) - len(failures)} images, written to {out}"
        + (f"; {len(failures)} failed" if failures else "")
    )
    return len(failures)
