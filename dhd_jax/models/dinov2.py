"""The DINOv2 vision transformers (Oquab et al., 2023). Their blocks count as four equal stages."""

import re
from dataclasses import dataclass

import flax.linen as nn
import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Float

from dhd_jax.config import PATCH
from dhd_jax.models.backbone import Architecture, Backbone
from dhd_jax.ops.products import product

Tokens = Float[Array, "n 1+patches width"]
_HEAD_WIDTH = 64
_TRAINED_GRID = 37
_INIT = nn.initializers.normal(0.02)
_RENAMES = {
    r"^embeddings\.(patch_embeddings\.)?": "stem.",
    r"attention\.attention\.|attention\.|\.dense|mlp\.|\.lambda1": "",
    r"^layernorm": "norm",
    r"(norm\d?)\.weight": r"\1.scale",
    r"\.weight": ".kernel",
    r"\.": "/",
}


@dataclass(frozen=True)
class TransformerShape(Architecture):
    width: int


def _bicubic(size: int) -> Float[np.ndarray, "size trained"]:
    """PyTorch's bicubic resampling of the trained positions, whose kernel has a = -0.75 where JAX's has -0.5."""
    centres = (np.arange(size) + 0.5) * _TRAINED_GRID / size - 0.5
    taps = np.floor(centres)[:, None] + np.arange(-1, 3)[None]
    far = abs(taps - centres[:, None])
    weights = np.where(far <= 1, (1.25 * far - 2.25) * far**2 + 1, -0.75 * (((far - 5) * far + 8) * far - 4))
    return np.einsum("st,stg->sg", weights, np.eye(_TRAINED_GRID)[taps.astype(int).clip(0, _TRAINED_GRID - 1)])


class _Linear(nn.Module):
    features: int

    @nn.compact
    def __call__(self, x: Tokens) -> Tokens:
        y = product(x, self.param("kernel", _INIT, (x.shape[-1], self.features)))
        return y + self.param("bias", nn.initializers.zeros, (self.features,)).astype(x.dtype)[None, None]


def _layer_norm(dtype: jnp.dtype, name: str) -> nn.Module:
    return nn.LayerNorm(1e-6, dtype, use_fast_variance=False, name=name)


class _Embedding(nn.Module):
    width: int

    @nn.compact
    def __call__(self, x: Float[Array, "n h w 3"]) -> Tokens:
        images, rows, columns = len(x), x.shape[1] // PATCH, x.shape[2] // PATCH
        patches = x.reshape(images, rows, PATCH, columns, PATCH * 3).swapaxes(2, 3).reshape(images, rows * columns, -1)
        positions = self.param("position_embeddings", _INIT, (1, 1 + _TRAINED_GRID**2, self.width))
        first = self.param("cls_token", _INIT, (1, 1, self.width)) + positions[:, :1]
        grid = positions[0, 1:].reshape(_TRAINED_GRID, _TRAINED_GRID, -1)
        down, across = (_bicubic(size).astype(np.float32) for size in (rows, columns))
        grid = jnp.einsum("ya,xb,abc->yxc", down, across, grid, precision="highest").reshape(1, rows * columns, -1)
        tokens = _Linear(self.width, name="projection")(patches) + grid.astype(x.dtype)
        return jnp.concatenate([jnp.broadcast_to(first.astype(x.dtype), (images, 1, self.width)), tokens], axis=1)


def _attention(query: Tokens, key: Tokens, value: Tokens) -> Tokens:
    q, k, v = (x.reshape(*x.shape[:2], -1, _HEAD_WIDTH).swapaxes(1, 2) for x in (query, key, value))
    scores = jnp.matmul(q * _HEAD_WIDTH**-0.5, k.mT, preferred_element_type=jnp.float32)
    return (jax.nn.softmax(scores).astype(v.dtype) @ v).swapaxes(1, 2).reshape(query.shape)


class _Block(nn.Module):
    @nn.compact
    def __call__(self, x: Tokens) -> tuple[Tokens, tuple[()]]:
        width = x.shape[2]
        gains = [self.param(f"layer_scale{n}", nn.initializers.ones, (width,)).astype(x.dtype) for n in (1, 2)]
        y = _layer_norm(x.dtype, "norm1")(x)
        y = _attention(*(_Linear(width, name=name)(y) for name in ("query", "key", "value")))
        x += gains[0][None, None] * _Linear(width, name="output")(y)
        y = nn.gelu(_Linear(4 * width, name="fc1")(_layer_norm(x.dtype, "norm2")(x)), approximate=False)
        return x + gains[1][None, None] * _Linear(width, name="fc2")(y), ()


class DINOv2(Backbone):
    """C3 is the last three stages side by side, a cell for each patch. C4 and C5 are the last stage, pooled."""

    architecture: TransformerShape

    @nn.nowrap
    def stem(self, x: Array) -> Array:
        return _Embedding(self.architecture.width, name="stem")(x)

    @nn.nowrap
    def block(self, stage: int, number: int, deformable: bool, name: str) -> nn.Module:
        return (nn.remat(_Block) if self.remat else _Block)(name=name)

    @nn.nowrap
    def finish(self, stages: tuple[Array, ...], size: tuple[int, ...]) -> tuple[Array, ...]:
        norm = _layer_norm(stages[0].dtype, "norm")
        maps = [norm(x[:, 1:]).reshape(len(x), size[0] // PATCH, size[1] // PATCH, -1) for x in stages]
        half = nn.avg_pool(maps[-1], (2, 2), (2, 2), "SAME")
        return jnp.concatenate(maps, axis=3), half, nn.avg_pool(half, (2, 2), (2, 2), "SAME")

    @nn.nowrap
    def converted(self, tensors: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
        """From the hub's checkpoints for `transformers`."""

        def place(layer: re.Match[str]) -> str:
            stage, number = divmod(int(layer[1]), self.architecture.blocks[0])
            return f"layer{stage + 1}_{number}"

        params = {}
        for name, value in tensors.items():
            name = re.sub(r"^encoder\.layer\.(\d+)", place, name)
            for pattern, replacement in _RENAMES.items():
                name = re.sub(pattern, replacement, name)
            params[name] = np.moveaxis(value, 1, -1).reshape(len(value), -1).T.copy() if "kernel" in name else value
        params.pop("stem/mask_token", None)
        return params
