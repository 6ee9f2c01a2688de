"""The feature pyramid network (Lin et al., 2017), with FCOS's P6 and P7."""

from collections.abc import Sequence
from functools import partial

import flax.linen as nn
from jaxtyping import Array, Float

from dhd_jax.models.layers import Conv
from dhd_jax.ops.pyramid import Levels, pack


class FPN(nn.Module):
    """Turns C3, C4 and C5 into a packed pyramid of `levels` levels."""

    width: int
    levels: int = 5

    @nn.compact
    def __call__(self, stages: Sequence[Array]) -> tuple[Float[Array, "n cells width"], Levels]:
        conv = partial(Conv, self.width, kernel_init=nn.initializers.variance_scaling(1, "fan_in", "uniform"))
        merged = [conv(size=1, name=f"lateral{level}")(x) for level, x in enumerate(stages, 3)]
        for fine in (1, 0):
            _, height, width, _ = merged[fine].shape
            merged[fine] += merged[fine + 1].repeat(2, axis=1).repeat(2, axis=2)[:, :height, :width]
        maps = [conv(name=f"output{level}")(x) for level, x in enumerate(merged, 3)]
        for level in range(6, 3 + self.levels):
            maps.append(conv(stride=2, name=f"output{level}")(maps[-1] if level == 6 else nn.relu(maps[-1])))
        return pack(maps)
