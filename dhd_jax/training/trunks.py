"""Keeps what a backbone's frozen start makes of each input, for recipes whose inputs come round again."""

import hashlib
from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import UInt8

from dhd_jax.config import Config
from dhd_jax.data.cache import remembered
from dhd_jax.models.backbone import Backbone, Images, Trunk
from dhd_jax.models.catalogue import frozen_parts, make_backbone
from dhd_jax.models.parameters import Params, apply, split_frozen, within
from dhd_jax.ops import platform


def worth_keeping(config: Config, frames: int, steps: int) -> bool:
    """An accelerator runs the backbone faster than a disk could give its outputs."""
    return platform.on_cpu() and frozen_parts(config) > 1 and 0 < config.views * frames < steps * config.batch_size


@partial(jax.jit, static_argnums=(0, 1))
def _frozen_maps(backbone: Backbone, stop: int, params: Params, images: Images) -> list[jax.Array]:
    return [x[0].astype(jnp.float16) for x in apply(backbone, params, images, stop=stop).maps]


class Trunks:
    """One image's `Trunk` in float16. It is computed alone, so it is the same whether or not it was kept."""

    def __init__(self, config: Config, params: Params) -> None:
        frozen = within(split_frozen(params, config)[1], "backbone")
        self.parts, self._params = frozen_parts(config), jax.device_put(frozen)
        self._run = partial(_frozen_maps, make_backbone(config, None), self.parts)
        digest = hashlib.sha256(repr((config.backbone, self.parts, config.precision)).encode())
        for name in sorted(frozen):
            digest.update(np.ascontiguousarray(frozen[name]).data)
        self._key = digest.digest()

    def __call__(self, pixels: UInt8[np.ndarray, "h w 3"]) -> Trunk:
        key = self._key + repr(pixels.shape).encode() + pixels.tobytes()
        return Trunk(self.parts, tuple(remembered(key, lambda: jax.device_get(self._run(self._params, pixels[None])))))  # type: ignore[arg-type]
