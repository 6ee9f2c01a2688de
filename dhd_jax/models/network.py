"""The base of every network that a run stores."""

from typing import ClassVar

import flax.linen as nn

from dhd_jax.config import PATCH, Config


class Network(nn.Module):
    config: Config
    classes: int

    reads: ClassVar[tuple[str, ...]] = ("rgb",)
    """Its input's channels, in threes: "rgb", or encoded "depth"."""

    @property
    def least_input(self) -> tuple[int, ...]:
        return 1, 2 * PATCH, 2 * PATCH, 3 * len(self.reads)
