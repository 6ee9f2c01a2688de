"""The classifiers of "Estimated Depth Map Helps Image Classification" (He, 2017), for 32x32 inputs."""

from functools import partial

import flax.linen as nn
import jax.numpy as jnp
from jaxtyping import Array, Float

from dhd_jax.config import ClassifierConfig
from dhd_jax.models.layers import Conv
from dhd_jax.ops.platform import compute_dtype

Inputs = Float[Array, "n 32 32 channels"]


class Classifier(nn.Module):
    """`train` turns on dropout and takes batch statistics, over the devices of `axis_name` if there is one."""

    config: ClassifierConfig
    classes: int

    @property
    def least_input(self) -> tuple[int, ...]:
        return 1, 32, 32, len(self.config.channels)

    @nn.compact
    def __call__(self, x: Inputs, train: bool = False, axis_name: str | None = None) -> Float[Array, "n classes"]:
        x = x.astype(compute_dtype(self.config.precision))
        if self.config.network == "two_layer":
            x = nn.relu(nn.Dense(150, dtype=x.dtype, name="hidden")(x.reshape(len(x), -1)))
            x = nn.Dropout(0.25, deterministic=not train)(x)
        else:
            x = self._resnet(x, (int(self.config.network.removeprefix("resnet")) - 2) // 6, train, axis_name)
        return nn.Dense(self.classes, name="logits")(x.astype(jnp.float32))

    @nn.nowrap
    def _resnet(self, x: Inputs, blocks: int, train: bool, axis_name: str | None) -> Array:
        """He et al.'s network for CIFAR, with shortcuts that have no parameters."""
        # With no momentum, the statistics that a pass in training leaves behind are those of its own batch.
        norm = partial(nn.BatchNorm, not train, momentum=0, dtype=x.dtype, axis_name=axis_name)
        conv = partial(Conv, use_bias=False, kernel_init=nn.initializers.he_normal())
        x = nn.relu(norm()(conv(16)(x)))
        for width in [16] * blocks + [32] * blocks + [64] * blocks:
            stride = width // x.shape[3]
            y = nn.relu(norm()(conv(width, stride=stride)(x)))
            y = norm()(conv(width)(y))
            x = nn.relu(y + jnp.pad(x[:, ::stride, ::stride], [(0, 0)] * 3 + [(0, width - x.shape[3])]))
        return x.mean(axis=(1, 2))
