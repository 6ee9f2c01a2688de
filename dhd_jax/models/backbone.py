"""What every backbone shares: a stem and four stages of blocks, which can be run a part at a time.

A frozen start can then be computed once and kept, and two branches can share all but the last blocks.
"""

from dataclasses import dataclass, replace
from typing import ClassVar

import flax.linen as nn
import jax.numpy as jnp
import numpy as np
from flax import struct
from jaxtyping import Array, UInt8

from dhd_jax.config import PATCH
from dhd_jax.ops.platform import compute_dtype

Images = UInt8[Array, "n h w 3"]
_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32, ndmin=4) * 255
_IMAGENET_STD = np.array([0.229, 0.224, 0.225], np.float32, ndmin=4) * 255


@dataclass(frozen=True)
class Architecture:
    """The blocks in each stage, and the hub's name for the pretrained weights."""

    blocks: tuple[int, int, int, int]
    hub: str | None


@struct.dataclass
class Trunk:
    """Images, part of the way through a backbone."""

    parts: int = struct.field(pytree_node=False)
    """How many parts have run, the stem and each block counting as one."""
    maps: tuple[Array, ...]
    """The outputs of the stages from the second on, the last of which may be under way."""
    offsets: tuple[Array, ...] = ()
    """Those of each deformable block."""


class Backbone(nn.Module):
    """A subclass gives `stem`, `block` and `converted`, and perhaps `finish`.

    Attributes:
        pretrained: Whether the weights will be loaded, and not random.
        remat: Recompute each block in the backward pass.
        deformable: How many of the last blocks are deformable.
    """

    architecture: Architecture
    pretrained: bool = True
    remat: bool = False
    deformable: int = 0
    precision: str = "float32"

    least_input: ClassVar = 1, 2 * PATCH, 2 * PATCH, 3

    @nn.compact
    def __call__(self, images: Images, trunk: Trunk | None = None, stop: int | None = None) -> Trunk:
        """Goes on from `trunk`, or from the images, until `stop` parts have run. The whole gives C3, C4 and C5."""
        dtype = compute_dtype(self.precision)
        if trunk is None:
            trunk = Trunk(
                1, (self.stem(((images.astype(jnp.float32) - _IMAGENET_MEAN) / _IMAGENET_STD).astype(dtype)),)
            )
        places = [(stage, number) for stage, count in enumerate(self.architecture.blocks) for number in range(count)]
        maps, offsets = [x.astype(dtype) for x in trunk.maps], trunk.offsets
        for part, (stage, number) in list(enumerate(places, 1))[trunk.parts - 1 : None if stop is None else stop - 1]:
            block = self.block(stage, number, part > len(places) - self.deformable, f"layer{stage + 1}_{number}")
            x, shifts = block(maps[-1] if stage >= 2 and number == 0 else maps.pop())
            maps, offsets = [*maps, x], offsets + shifts
        trunk = Trunk(stop or len(places) + 1, tuple(maps), offsets)
        return trunk if stop else replace(trunk, maps=self.finish(trunk.maps, images.shape[1:3]))

    def stem(self, x: Array) -> Array:
        raise NotImplementedError

    def block(self, stage: int, number: int, deformable: bool, name: str) -> nn.Module:
        """A module that returns its output, and a tuple of its offsets."""
        raise NotImplementedError

    @nn.nowrap
    def finish(self, stages: tuple[Array, ...], size: tuple[int, ...]) -> tuple[Array, ...]:
        """Three NHWC maps, each half the size of the one before, from the last three stages of images of `size`."""
        return stages

    def converted(self, tensors: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """This module's parameters, from the tensors of a pretrained checkpoint."""
        raise NotImplementedError
