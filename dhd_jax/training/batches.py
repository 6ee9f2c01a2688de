"""Training batches. Each is a pure function of the seed and the step, which is what makes resuming exact."""

from collections.abc import Iterator
from functools import lru_cache

import jax
import numpy as np

from dhd_jax.config import Config
from dhd_jax.data.augment import jitter_colour, random_placement
from dhd_jax.data.canvas import is_portrait
from dhd_jax.data.dataset import Frame, Kind
from dhd_jax.data.encoding import cached_encoding
from dhd_jax.data.images import read_rgb
from dhd_jax.data.prefetch import prefetch
from dhd_jax.losses.atss import Truth
from dhd_jax.ops.boxes import area
from dhd_jax.training.objectives import Batch

_LEAST_VISIBLE = 0.3  # A box that a crop leaves less of is ignored.
_BOX_STEP = 16


@lru_cache(maxsize=4)
def _order(seed: int, epoch: int, count: int) -> np.ndarray:
    return np.random.default_rng([seed, 0, epoch]).permutation(count)


class Batches:
    """This process's share of each batch, with a leading axis for its devices."""

    def __init__(self, frames: list[Frame], config: Config, *, rgb: bool, depth: bool) -> None:
        self.frames, self.config, self.rgb, self.depth = frames, config, rgb, depth
        self.portrait = 2 * sum(is_portrait(frame.size) for frame in frames) > len(frames)
        self.boxes = (max(len(frame.boxes) for frame in frames) // _BOX_STEP + 1) * _BOX_STEP

    def between(self, start: int, stop: int) -> Iterator[Batch]:
        """The batches from `start` up to `stop`, loaded ahead of use."""
        return prefetch(self.batch, range(start, stop))

    def batch(self, step: int) -> Batch:
        share = self.config.batch_size // jax.process_count()
        first = step * self.config.batch_size + jax.process_index() * share
        samples = map(self._sample, range(first, first + share))
        shape = jax.local_device_count(), share // jax.local_device_count()
        return jax.tree.map(lambda *parts: np.stack(parts).reshape(*shape, *np.shape(parts[0])), *samples)

    def _sample(self, position: int) -> tuple:
        epoch, index = divmod(position, len(self.frames))
        frame = self.frames[_order(self.config.seed, epoch, len(self.frames))[index]]
        rng = np.random.default_rng([self.config.seed, 1, position])
        placement = random_placement(frame.size, self.config, self.portrait, rng)

        rgb = depth = encoded = None
        if self.rgb:
            rgb = jitter_colour(placement.pixels(read_rgb(frame.image)), self.config.colour_jitter, rng)
        if self.depth:
            encoded = cached_encoding(frame, self.config.encoding)
            depth = placement.pixels(encoded) if encoded else np.zeros((*placement.canvas[::-1], 3), np.uint8)

        whole = placement.boxes(frame.boxes)
        boxes = whole.clip(0, np.array(placement.canvas * 2, np.float32))
        valid = (area(boxes) > _LEAST_VISIBLE * area(whole)) & (frame.kinds == Kind.OBJECT)
        if not self.rgb and not encoded:  # A blank depth map shows no objects.
            valid[:] = False
        truth = Truth._make(map(self._padded, (boxes, frame.labels, valid, ~valid)))
        return Batch._make((rgb, depth, np.bool_(encoded is not None), truth))

    def _padded(self, values: np.ndarray) -> np.ndarray:
        return np.concatenate([values, np.zeros((self.boxes - len(values), *values.shape[1:]), values.dtype)])
