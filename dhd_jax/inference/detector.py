"""Running a trained detector on images."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar, overload

import flax.errors
import jax
import numpy as np
from jaxtyping import Float, Int, Shaped
from PIL import Image

from dhd_jax.config import DEFAULT_MIN_SCORE
from dhd_jax.data.canvas import Placement, fit, is_portrait
from dhd_jax.data.images import ImageLike, read_rgb
from dhd_jax.data.prefetch import prefetch
from dhd_jax.errors import InputError
from dhd_jax.geometry.camera import Size
from dhd_jax.inference.decode import Decoded, detect
from dhd_jax.inference.stored import Trained, load_deployable

BATCH = 8
Tag = TypeVar("Tag")
Prepared = tuple[np.ndarray, Placement]


@dataclass(frozen=True, eq=False)
class Detections:
    """What was found in one image, best first. Boxes are (x1, y1, x2, y2) in the upright image's pixels."""

    boxes: Float[np.ndarray, "n 4"]
    scores: Float[np.ndarray, " n"]
    labels: Int[np.ndarray, " n"]
    """Indices into `Detector.classes`."""
    category_ids: Int[np.ndarray, " n"]
    names: Shaped[np.ndarray, " n"]

    def __len__(self) -> int:
        return len(self.scores)


class Detector:
    """A trained detector. `Detector.load(run)(images)` needs RGB alone."""

    def __init__(self, trained: Trained, min_score: float = DEFAULT_MIN_SCORE) -> None:
        self.model, self.classes, self.min_score = trained.model, trained.classes, min_score
        self.params = jax.device_put(trained.params)
        self._ids, self._names = map(np.array, zip(*self.classes, strict=True))

    @classmethod
    def load(cls, run: str | Path) -> "Detector":
        """Reads a run's folder, or a repository on the Hugging Face hub that holds one."""
        return cls(*load_deployable(run))

    @overload
    def __call__(self, images: str | Path | Image.Image, min_score: float | None = ...) -> Detections: ...  # type: ignore[overload-overlap]
    @overload
    def __call__(self, images: Sequence[ImageLike], min_score: float | None = ...) -> list[Detections]: ...
    @overload
    def __call__(self, images: np.ndarray, min_score: float | None = ...) -> Detections | list[Detections]: ...
    def __call__(
        self, images: ImageLike | Sequence[ImageLike], min_score: float | None = None
    ) -> Detections | list[Detections]:
        """Detections for one image (a path, a PIL image or a uint8 RGB array), or a list of them for several.

        `min_score` is by default `self.min_score`, the threshold with the run's best F1.
        """
        min_score = self.min_score if min_score is None else min_score
        if isinstance(images, str | Path | Image.Image) or getattr(images, "ndim", 4) != 4:
            return next(self.stream([(0, self.prepare(read_rgb(images)))], min_score))[1]  # type: ignore[arg-type]
        prepared = prefetch(lambda image: self.prepare(read_rgb(image)), images, 2 * BATCH)
        found = dict(self.stream(enumerate(prepared), min_score))
        return [found[index] for index in range(len(found))]

    def prepare(self, *images: Image.Image, size: Size | None = None) -> Prepared:
        """Puts what the model reads on the landscape or portrait canvas. Boxes will be for `size`, or its own."""
        size = size or images[0].size
        placement = fit(size, self.model.config, is_portrait(size))
        return np.concatenate([placement.pixels(image) for image in images], axis=2), placement

    def stream(self, inputs: Iterable[tuple[Tag, Prepared]], min_score: float) -> Iterator[tuple[Tag, Detections]]:
        """Detects in any number of tagged images in flat memory. Results may come in another order."""
        running: Iterable[tuple[Tag, Detections]] = ()
        for batch, size in _batches(inputs):
            padded = [prepared for _, prepared in batch + batch[-1:] * (size - len(batch))]
            images = np.stack([pixels for pixels, _ in padded])
            sizes = np.array([placement.scaled for _, placement in padded], np.float32)
            try:
                decoded = detect(self.model, self.params, images, sizes)
            except flax.errors.FlaxError as error:
                raise InputError(f"the run's weights do not fit its config.json: {error}") from error
            yield from running  # The batch before is handed out while the device works on this one.
            running = self._results(batch, decoded, min_score)
        yield from running

    def _results(
        self, batch: list[tuple[Tag, Prepared]], decoded: Decoded, min_score: float
    ) -> Iterator[tuple[Tag, Detections]]:
        for (tag, (_, placement)), boxes, scores, labels in zip(batch, *jax.device_get(decoded[:3]), strict=False):
            kept = (scores > 0) & (scores >= min_score)
            boxes = (boxes[kept] / placement.scale).clip(0, np.array(placement.size * 2, np.float32))
            yield (
                tag,
                Detections(boxes, scores[kept], labels[kept], self._ids[labels[kept]], self._names[labels[kept]]),
            )


def _batches(inputs: Iterable[tuple[Tag, Prepared]]) -> Iterator[tuple[list[tuple[Tag, Prepared]], int]]:
    """Groups images by canvas, into batches that are to be padded to `BATCH` or run singly."""
    waiting, compiled = defaultdict(list), set()
    for item in inputs:
        canvas = item[1][1].canvas
        waiting[canvas].append(item)
        if len(waiting[canvas]) == BATCH:
            compiled.add(canvas)
            yield waiting.pop(canvas), BATCH
    for canvas, rest in waiting.items():
        yield from [(rest, BATCH)] if canvas in compiled else [([item], 1) for item in rest]
