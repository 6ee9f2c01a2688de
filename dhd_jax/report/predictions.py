"""What `dhd predict` writes: a picture for each image, a video for each video, and `detections.json`."""

import json
from collections.abc import Iterator
from contextlib import nullcontext
from itertools import chain, starmap
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from dhd_jax.console import say, tracked
from dhd_jax.data.prefetch import prefetch
from dhd_jax.files import replacing
from dhd_jax.inference.detector import BATCH, Detections, Detector, Prepared
from dhd_jax.report.inputs import Failures, output_path
from dhd_jax.report.pictures import PICTURE_SUFFIXES, draw_boxes, save_picture

_LARGEST_PICTURE = 2048
_VIDEO_SUFFIXES = ".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mpg", ".mpeg", ".mts", ".ts", ".wmv", ".3gp"
_Result = tuple[dict[str, Any], Detections]


class _Tag(NamedTuple):
    source: dict[str, Any]
    picture: Image.Image
    scale: float


def _records(source: dict[str, Any], found: Detections) -> Iterator[dict[str, Any]]:
    columns = found.boxes, found.scores, found.names, found.category_ids
    for (x1, y1, x2, y2), score, category, id_ in zip(*(column.tolist() for column in columns), strict=True):
        x1, y1, x2, y2 = (round(value, 2) for value in (x1, y1, x2, y2))
        bbox = [x1, y1, round(x2 - x1, 2), round(y2 - y1, 2)]
        yield source | {"category": category, "category_id": id_, "bbox": bbox, "score": round(score, 6)}


class _Predictor:
    """Detects and draws. Each result is where it came from, and what was found there."""

    def __init__(self, detector: Detector, out: Path, min_score: float, pictures: bool) -> None:
        self.detector, self.out, self.min_score, self.pictures = detector, out, min_score, pictures
        self.failures = Failures()

    def photos(self, images: dict[str, Path]) -> Iterator[_Result]:
        def load(name: str) -> tuple[_Tag, Prepared] | None:
            image = self.failures.read(images[name])
            return self._prepared({"file_name": name}, image) if image else None

        def draw(result: tuple[_Tag, Detections]) -> _Result:
            path = output_path(self.out, result[0].source["file_name"])
            if self.pictures:
                with self.failures.noting():
                    save_picture(
                        _drawn(*result), path if path.suffix.lower() in PICTURE_SUFFIXES else Path(f"{path}.jpg")
                    )
            return result[0].source, result[1]

        results = self.detector.stream(filter(None, prefetch(load, images, 2 * BATCH)), self.min_score)
        return tracked(prefetch(draw, results), "predicting", len(images))

    def video(self, name: str, source: Path) -> Iterator[_Result]:
        from dhd_jax.report.video import read_video, video_writer  # FFmpeg is slow to import.

        def load(frame: tuple[int, tuple[Image.Image, float]]) -> tuple[_Tag, Prepared]:
            number, (image, seconds) = frame
            return self._prepared({"file_name": name, "frame": number, "seconds": round(seconds, 6)}, image)

        path = output_path(self.out, name)
        writer = video_writer(path if path.suffix.lower() == ".mp4" else Path(f"{path}.mp4"))
        with self.failures.noting(), writer if self.pictures else nullcontext() as write:
            results = self.detector.stream(prefetch(load, enumerate(read_video(source))), self.min_score)
            for tag, found in tracked(results, "predicting"):
                if write:
                    write(_drawn(tag, found), tag.source["seconds"])
                yield tag.source, found

    def _prepared(self, source: dict[str, Any], image: Image.Image) -> tuple[_Tag, Prepared]:
        shrink = -(-max(image.size) // _LARGEST_PICTURE)
        return _Tag(source, image.reduce(shrink), 1 / shrink), self.detector.prepare(image)


def _drawn(tag: _Tag, found: Detections) -> Image.Image:
    captions = [f"{category} {score:.2f}" for category, score in zip(found.names, found.scores, strict=True)]
    return draw_boxes(tag.picture, found.boxes * tag.scale, found.labels, captions)


def write_predictions(
    detector: Detector, inputs: dict[str, Path], out: Path, min_score: float, pictures: bool = True
) -> int:
    """Returns how many images and videos failed. Each is named, and the others are still written."""
    predictor, total = _Predictor(detector, out, min_score, pictures), 0
    videos = {name: path for name, path in inputs.items() if path.suffix.lower() in _VIDEO_SUFFIXES}
    photos = {name: path for name, path in inputs.items() if name not in videos}
    with replacing(out / "detections.json") as partial, partial.open("w", encoding="utf-8") as file:
        file.write("[")
        for source, found in chain(predictor.photos(photos), *starmap(predictor.video, videos.items())):
            for record in _records(source, found):
                file.write(("," if total else "") + "\n" + json.dumps(record))
                total += 1
        file.write("\n]\n")
    failures = predictor.failures
    done = f"{len(inputs) - failures.count} {'files' if videos else 'images'}"
    say(f"{total} detections in {done}, written to {out}{failures}")
    return failures.count
