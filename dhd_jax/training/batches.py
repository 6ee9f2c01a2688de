"""Training batches. Each is a pure function of the seed and the step, which is what makes resuming exact."""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import jax
import numpy as np
from PIL import Image

from dhd_jax.config import Config, Recipe
from dhd_jax.data.augment import jitter_colour, random_placement
from dhd_jax.data.canvas import fit, is_portrait
from dhd_jax.data.dataset import Frame, Kind
from dhd_jax.data.encoding import cached_encoding
from dhd_jax.data.images import read_rgb
from dhd_jax.losses.atss import Truth
from dhd_jax.methods.common.method import Batch
from dhd_jax.ops.boxes import area
from dhd_jax.training.trunks import Trunks

_LEAST_VISIBLE = 0.3  # A box that a crop leaves less of is ignored.
_BOX_STEP = 16


@lru_cache(maxsize=4)
def _order(seed: int, epoch: int, count: int) -> np.ndarray:
    return np.random.default_rng([seed, 0, epoch]).permutation(count)


def drawn(recipe: Recipe, step: int, count: int) -> list[tuple[int, int]]:
    """This process's share of a step's samples: for each, its place in the whole run and its index among `count`."""
    share = recipe.batch_size // jax.process_count()
    first = step * recipe.batch_size + jax.process_index() * share
    return [(place, _order(recipe.seed, place // count, count)[place % count]) for place in range(first, first + share)]


def box_slots(frames: list[Frame]) -> int:
    """The length that every frame's boxes are padded to."""
    return (max((len(frame.boxes) for frame in frames), default=0) // _BOX_STEP + 1) * _BOX_STEP


def by_device(values: np.ndarray) -> np.ndarray:
    return values.reshape(jax.local_device_count(), -1, *values.shape[1:])


class Batches:
    """Gives a step's batch, with a leading axis for this process's devices.

    Args:
        depth: The encoding of depth, "metres", or None for no depth.
        trunks: What keeps the frozen features of the "rgb" and of the "depth" images, for those that have one.
    """

    def __init__(
        self, frames: list[Frame], config: Config, *, rgb: bool, depth: str | None, trunks: Mapping[str, Trunks] = {}
    ) -> None:
        self.frames, self.config, self.rgb, self.depth, self.trunks = frames, config, rgb, depth, trunks
        self.portrait = 2 * sum(is_portrait(frame.size) for frame in frames) > len(frames)
        self.boxes = box_slots(frames)

    def __call__(self, step: int) -> Batch:
        samples = [self._sample(*sample) for sample in drawn(self.config, step, len(self.frames))]
        return jax.tree.map(lambda *parts: by_device(np.stack(parts)), *samples)

    def _sample(self, place: int, index: int) -> tuple:
        frame, rng, mirrored = self.frames[index], np.random.default_rng([self.config.seed, 1, place]), None
        if self.config.views:  # A frame's views do not depend on the seed, so that runs share what is kept of them.
            view = (place // len(self.frames) + index) % self.config.views
            rng, mirrored = np.random.default_rng([index, 2, view]), bool(view % 2)
        placement = random_placement(frame.size, self.config, self.portrait, rng, mirrored)

        rgb = depth = encoded = None
        if self.rgb:
            rgb = jitter_colour(placement.pixels(read_rgb(frame.image)), self.config.colour_jitter, rng)
        if self.depth:
            encoded = cached_encoding(frame, self.depth)
        if self.depth == "metres":  # Zooming in is like coming nearer.
            zoom = placement.scaled[0] / fit(frame.size, self.config, self.portrait).scaled[0]
            depth = placement.metres(encoded or Image.new("F", (1, 1))) / zoom
        elif self.depth:
            depth = placement.pixels(encoded) if encoded else np.zeros((*placement.canvas[::-1], 3), np.uint8)
        images: dict[str, Any] = {"rgb": rgb, "depth": depth}
        kept = [self.trunks[kind](x) if kind in self.trunks else None for kind, x in images.items()]

        whole = placement.boxes(frame.boxes)
        boxes = whole.clip(0, np.array(placement.canvas * 2, np.float32))
        valid = (area(boxes) > _LEAST_VISIBLE * area(whole)) & (frame.kinds == Kind.OBJECT)
        if not self.rgb and not encoded:  # A blank depth map shows no objects.
            valid[:] = False
        truth = Truth._make(map(self._padded, (boxes, frame.labels, valid, ~valid)))
        return Batch._make((rgb, depth, np.bool_(encoded is not None), truth, *kept))

    def _padded(self, values: np.ndarray) -> np.ndarray:
        return np.concatenate([values, np.zeros((self.boxes - len(values), *values.shape[1:]), values.dtype)])
