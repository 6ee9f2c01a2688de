"""A build of cifar10_rgbd, as the classifiers' inputs."""

from pathlib import Path

import numpy as np
import tensorflow_datasets as tfds

from data_prep.rgbd_builder import NAME
from dhd_jax.errors import InputError
from dhd_jax.training.classification import Examples

PLANES = "RGBDY"
_LUMINANCE = np.array([0.299, 0.587, 0.114], np.float32)


def builds_in(data_dir: Path) -> list[str]:
    """The finished builds, the one that the bare name means first."""
    names = sorted({path.parents[1].name for path in (data_dir / NAME).glob("*/[0-9]*/dataset_info.json")})
    if not names:
        raise InputError(f"{data_dir}: holds no {NAME}; build it with python -m data_prep.{NAME}")
    latest = tfds.core.dataset_builder.load_default_config_name(data_dir / NAME)
    return sorted(names, key=lambda name: name != latest)


class Build:
    """Red, green, blue, depth and luminance, each less its mean image and over its deviation in `train`.

    Metres are taken as their logarithm. Relative depth has no scale, so each image's is standardised first.
    """

    def __init__(self, data_dir: Path, name: str) -> None:
        sources = tfds.data_source(f"{NAME}/{name}", data_dir=data_dir, download=False)
        self.name, self.record = name, dict(sources["train"].dataset_info.metadata)
        self._splits = {split: self._planes(list(sources[split])) for split in ("train", "test")}
        mean = self._splits["train"].inputs.mean(axis=0, keepdims=True)
        for examples in self._splits.values():
            examples.inputs[:] -= mean
        scale = self._splits["train"].inputs[::10].std(axis=(0, 1, 2), dtype=float, keepdims=True).clip(1e-6)
        for examples in self._splits.values():
            examples.inputs[:] /= scale.astype(np.float32)

    def examples(self, split: str, channels: str) -> Examples:
        inputs, labels = self._splits[split]
        return Examples(inputs.take([PLANES.index(channel) for channel in channels], axis=3), labels)

    def _planes(self, records: list[dict]) -> Examples:
        rgb, depth, labels = (np.stack([record[key] for record in records]) for key in ("image", "depth", "label"))
        if self.record["depth"] == "metres":
            depth = np.log(depth.clip(1e-3))
        else:
            depth = (depth - depth.mean((1, 2), keepdims=True)) / depth.std((1, 2), keepdims=True).clip(1e-9)
        return Examples(np.concatenate([rgb, depth, (rgb @ _LUMINANCE)[..., None]], axis=3), labels.astype(np.int32))
