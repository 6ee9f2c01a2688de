"""Where a prediction looked: its sampling points, traced back through the deformable layers (Figures 2 and 5)."""

from collections.abc import Sequence
from typing import NamedTuple

import jax
import numpy as np
from jaxtyping import Float
from PIL import Image
from scipy.ndimage import map_coordinates
from scipy.special import expit

from dhd_jax.data.canvas import fit, is_portrait
from dhd_jax.errors import InputError
from dhd_jax.inference.decode import decode
from dhd_jax.inference.stored import Trained
from dhd_jax.models.detectors import Student
from dhd_jax.models.network import Network
from dhd_jax.models.parameters import apply
from dhd_jax.ops.boxes import boxes_around
from dhd_jax.ops.pyramid import anchor_points, cells_of, level_slices

_TAPS = np.indices((3, 3)).reshape(2, 9).T - 1
forward = jax.jit(apply, static_argnums=0)


class Trace(NamedTuple):
    """One cell's prediction, and each branch's (x, y) sampling points, all in the image's pixels."""

    label: int
    score: float
    box: Float[np.ndarray, "4"]
    centre: Float[np.ndarray, "2"]
    points: dict[str, Float[np.ndarray, "points 2"]]


def has_offsets(model: Network) -> bool:
    """Whether a model has the deformable R and H heads that can be traced."""
    return type(model) is Student and model.config.deform_layers > 0


def sampling_points(
    offsets: Sequence[Float[np.ndarray, "h w 18"]], y: int | np.ndarray, x: int | np.ndarray
) -> Float[np.ndarray, "points 2"]:
    """The 9^M (y, x) positions that each given cell reads through M layers. Between cells, offsets are interpolated."""
    points = np.column_stack([y, x]).astype(float)
    for layer in reversed(offsets):
        shifts = [map_coordinates(channel, points.T, order=1, mode="nearest") for channel in layer.transpose(2, 0, 1)]
        points = (points[:, None] + _TAPS + np.stack(shifts, axis=1).reshape(-1, 9, 2)).reshape(-1, 2)
    return points


def trace(
    student: Trained,
    image: Image.Image,
    target: int | tuple[float, float],
    teacher: tuple[Trained, Image.Image] | None = None,
) -> Trace:
    """Traces a detection (by rank, from 1) or an (x, y) pixel, at the level that is surest of an object there."""
    placement = fit(image.size, student.model.config, is_portrait(image.size))
    outputs = jax.device_get(forward(student.model, student.params, placement.pixels(image)[None]))
    centres, strides = anchor_points(outputs.levels, outputs.stride)
    scale = placement.scale[0]
    scores = np.sqrt(expit(outputs.logits[0]) * expit(outputs.centerness[0])[:, None])
    boxes = boxes_around(centres, outputs.distances[0] * strides[:, None]).clip(0, np.array(placement.scaled * 2))
    if isinstance(target, int):
        found = jax.device_get(jax.jit(decode)(outputs, np.array([placement.scaled], np.float32)))
        if not 1 <= target <= (count := int((found.scores > 0).sum())):
            raise InputError(f"there is no detection {target}, since the image has {count}; choose a --pixel instead")
        cell, label = int(found.cells[0, target - 1]), int(found.labels[0, target - 1])
    else:
        if not (0 <= target[0] < image.width and 0 <= target[1] < image.height):
            raise InputError(f"pixel {target} lies outside the {image.width}x{image.height} image")
        covering = (abs(centres - np.array(target) * scale[:2]) <= strides[:, None] / 2).all(axis=1)
        cell, label = map(int, np.unravel_index(np.where(covering[:, None], scores, -1).argmax(), scores.shape))

    offsets = {name: outputs.offsets[name] for name in "RH"}
    if teacher:
        network, encoded = teacher
        offsets |= jax.device_get(forward(network.model, network.params, placement.pixels(encoded)[None]).offsets)
    level, y, x = (int(values[cell]) for values in cells_of(outputs.levels)[:3])
    span, size = level_slices(outputs.levels)[level], outputs.levels[level]
    points = {
        name: sampling_points([layer[0, span].reshape(*size, 18) for layer in layers], y, x)
        for name, layers in offsets.items()
    }
    pixels = {name: (cells[:, ::-1] + 0.5) * strides[cell] / scale[:2] for name, cells in points.items()}
    return Trace(label, float(scores[cell, label]), boxes[cell] / scale, centres[cell] / scale[:2], pixels)
