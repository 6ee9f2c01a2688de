"""`cifar10_rgbd` for tensorflow-datasets, in a form that needs no TensorFlow."""

import hashlib
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import numpy as np
import tensorflow_datasets as tfds
from jaxtyping import Float, UInt8
from PIL import Image

from data_prep.cifar10 import CLASSES, CREDIT, SIDE, Split
from dhd_jax.console import tracked
from dhd_jax.data.prefetch import prefetch
from dhd_jax.errors import InputError
from dhd_jax.files import replacing, write_json
from dhd_jax.inference.estimators import Estimator

NAME = "cifar10_rgbd"
ENLARGED = 400
CHUNK = 1000


class _LocalInfo(tfds.core.DatasetInfo):
    def initialize_from_bucket(self) -> None:
        """TFDS would look for this data set in Google's bucket."""


# Unregistered, so that `tfds.data_source` reads what was built and never tries to build without an estimator.
class Cifar10Rgbd(tfds.core.GeneratorBasedBuilder, skip_registration=True):  # type: ignore[call-arg]
    """Each pair of an estimator and a source is a config of its own, named by their content."""

    VERSION = tfds.core.Version("1.0.0")

    def __init__(self, splits: dict[str, Split], estimator: Estimator, names: dict[str, str], data_dir: Path) -> None:
        pixels = hashlib.sha256()
        for array in (array for split in splits.values() for array in split):
            pixels.update(array.tobytes())
        self._splits, self._estimator = splits, estimator
        self._record = names | {
            "estimator_digest": estimator.digest,
            "source_digest": pixels.hexdigest(),
            "depth": "metres" if estimator.metric else "relative inverse",
        }
        config = tfds.core.BuilderConfig(name=f"{estimator.digest[:12]}_{pixels.hexdigest()[:12]}")
        self.progress = data_dir / NAME / f".{config.name}.progress"
        super().__init__(data_dir=data_dir, config=config, file_format="array_record")

    def _create_builder_config(self, builder_config: Any, version: Any) -> Any:
        """TFDS would warn of any config that the class does not list."""
        return builder_config

    def _log_download_bytes(self) -> None:
        """TFDS would announce a download of unknown size."""

    def _log_download_done(self) -> None:
        """And its end."""

    def _info(self) -> tfds.core.DatasetInfo:
        features = {
            "image": tfds.features.Tensor(shape=(SIDE, SIDE, 3), dtype=np.uint8, encoding="bytes"),
            "depth": tfds.features.Tensor(shape=(SIDE, SIDE, 1), dtype=np.float32, encoding="bytes"),
            "label": tfds.features.ClassLabel(names=CLASSES),
        }
        return _LocalInfo(
            builder=self,
            description=f"{CREDIT}, with estimated depth.",
            features=tfds.features.FeaturesDict(features),
            metadata=tfds.core.MetadataDict(self._record),
            disable_shuffling=True,
        )

    def _split_generators(self, dl_manager: Any) -> dict[str, Any]:
        return {name: self._generate_examples(split, self._depths(name)) for name, split in self._splits.items()}

    def _generate_examples(self, split: Split, depths: np.ndarray) -> Iterator[tuple[int, dict[str, Any]]]:
        for number, (image, label, depth) in enumerate(zip(*split, depths, strict=True)):
            yield number, {"image": image, "depth": depth[..., None], "label": int(label)}

    def _depths(self, split: str) -> Float[np.ndarray, "n 32 32"]:
        """Each chunk is saved as it is finished, so that a build can be resumed."""
        images, chunks = self._splits[split].images, []
        for start in tracked(range(0, len(images), CHUNK), f"{split}, in thousands"):
            path = self.progress / f"{split}_{start}.npy"
            if not path.exists():
                depths = estimate_tiny(self._estimator, images[start : start + CHUNK])
                if not np.isfinite(depths).all():
                    raise InputError(f"{self._record['estimator']}: gives depth that is not finite")
                with replacing(path) as partial, partial.open("wb") as file:
                    np.save(file, depths)
            chunks.append(np.load(path))
        return np.concatenate(chunks)


def estimate_tiny(estimator: Estimator, images: UInt8[np.ndarray, "n 32 32 3"]) -> Float[np.ndarray, "n 32 32"]:
    """The paper's steps: enlarge, estimate, shrink."""
    large = prefetch(
        lambda image: Image.fromarray(image).resize((ENLARGED, ENLARGED), Image.Resampling.BICUBIC), images
    )
    return np.array([Image.fromarray(depth).resize((SIDE, SIDE), Image.Resampling.BOX) for depth in estimator(large)])


def build(splits: dict[str, Split], estimator: Estimator, names: dict[str, str], data_dir: Path) -> str:
    """Builds unless the same has been built, makes it what the bare name means, and returns its full name."""
    (data_dir / NAME).mkdir(parents=True, exist_ok=True)
    with filelock.FileLock(data_dir / NAME / ".lock"):
        builder = Cifar10Rgbd(splits, estimator, names, data_dir)
        builder.download_and_prepare(download_config=tfds.download.DownloadConfig(try_download_gcs=False))
        write_json(data_dir / NAME / ".config" / "metadata.json", {"default_config_name": builder.builder_config.name})
        shutil.rmtree(builder.progress, ignore_errors=True)
    return f"{NAME}/{builder.builder_config.name}"
