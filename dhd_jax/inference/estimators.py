"""Depth from one colour image: by a trained DCNF, or by a model of the Hugging Face hub."""

from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby, islice
from pathlib import Path
from typing import Protocol

import jax
import numpy as np
from jaxtyping import Float
from PIL import Image

from dhd_jax.data.prefetch import prefetch
from dhd_jax.files import file_digest
from dhd_jax.geometry.camera import Size
from dhd_jax.inference.stored import CONFIG, Trained, load_trained, weights_path
from dhd_jax.models.backbone import Images
from dhd_jax.models.network import Network
from dhd_jax.models.parameters import Params, apply

BATCH = 8
DepthMap = Float[np.ndarray, "h w"]


class Estimator(Protocol):
    metric: bool
    """Whether its maps are metres. If not, they are inverse depth of unknown scale and shift."""
    digest: str
    """Differs between any two estimators, whatever they are called."""

    def __call__(self, images: Iterable[Image.Image]) -> Iterator[DepthMap]:
        """A float32 map for each RGB image, of the image's size and in the same order."""


def load_estimator(name: str | Path) -> Estimator:
    """A run that holds a DCNF; or else a folder or a hub name for `transformers`."""
    path = Path(name).expanduser()
    if (path / CONFIG).is_file() and not (path / "preprocessor_config.json").is_file():
        trained = load_trained(path, "estimator")
        return FieldEstimator(trained, file_digest(weights_path(path, "estimator")).hex())
    from dhd_jax.inference.hub_estimator import HubEstimator

    return HubEstimator(str(path) if path.exists() else str(name))


@partial(jax.jit, static_argnums=0)
def _log_depth(model: Network, params: Params, images: Images) -> Float[jax.Array, "n h w"]:
    return apply(model, params, images).log_depth()


class FieldEstimator:
    """A DCNF. Images are stretched to its landscape, square or portrait size, whichever is nearest in shape."""

    metric = True

    def __init__(self, trained: Trained, digest: str = "") -> None:
        self.model, self.params, self.digest = trained.model, jax.device_put(trained.params), digest

    def __call__(self, images: Iterable[Image.Image]) -> Iterator[DepthMap]:
        for _, alike in groupby(prefetch(self._prepared, images, 2 * BATCH), lambda item: item[0].shape):
            while batch := list(islice(alike, BATCH)):
                pixels = np.stack([item[0] for item in batch])
                parts = [pixels] if len(batch) == BATCH else pixels[:, None]
                maps = np.exp(np.concatenate([_log_depth(self.model, self.params, part) for part in parts]))
                for metres, (_, size) in zip(maps, batch, strict=True):
                    yield np.asarray(Image.fromarray(metres).resize(size, Image.Resampling.BILINEAR))

    def _prepared(self, image: Image.Image) -> tuple[np.ndarray, Size]:
        short, long = self.model.config.short_side, self.model.config.long_side
        sizes = (long, short), (short, short), (short, long)
        size = min(sizes, key=lambda size: abs(np.log(size[0] * image.height / (size[1] * image.width))))
        return np.asarray(image.resize(size, Image.Resampling.BILINEAR, reducing_gap=3)), image.size
