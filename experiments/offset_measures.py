"""What each branch's offsets do at the positive cells, which are the ones that the transfer loss teaches."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jaxtyping import Array, Bool, Float
from scipy.ndimage import map_coordinates

from dhd_jax.console import tracked
from dhd_jax.data.canvas import fit, is_portrait
from dhd_jax.data.dataset import Frame, Kind
from dhd_jax.data.encoding import cached_encoding
from dhd_jax.data.images import read_rgb
from dhd_jax.inference.stored import Trained
from dhd_jax.inference.tracing import forward, sampling_points
from dhd_jax.losses.atss import match
from dhd_jax.ops.pyramid import unpack
from dhd_jax.training.batches import box_slots

SAME_SURFACE = 0.1
"""The greatest difference in depth, as a share of the depth at the cell."""

_match = jax.jit(match, static_argnums=(2, 3))


def measure(student: Trained, teacher: Trained, frames: list[Frame]) -> list[dict[str, Any]]:
    """A row for each branch, of means over all positive cells. There is none if no frame has boxes and depth."""
    found: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    slots = box_slots(frames)
    for frame in tracked(frames, "measuring"):
        for branch, measures in _measure_frame(student, teacher, frame, slots):
            for name, values in measures.items():
                found[branch][name].extend(values.tolist())
    return [
        {"row": branch} | {name: float(np.mean(values)) for name, values in measures.items() if values}
        for branch, measures in found.items()
    ]


def surface_shares(
    layers: list[Float[np.ndarray, "h w 18"]],
    cells: Bool[np.ndarray, "h w"],
    stride: int,
    metres: Float[np.ndarray, "height width"],
) -> dict[str, np.ndarray]:
    """For each of one level's `cells` that has depth, the share of its sampling points at about that depth.

    The control, "turned", has the same points turned half a circle about the cell: as spread, but blind to the scene.
    """

    def depth_at(points: np.ndarray) -> np.ndarray:
        return map_coordinates(metres, np.moveaxis((points + 0.5) * stride - 0.5, -1, 0), order=0)

    centres = np.argwhere(cells)[:, None]
    points = sampling_points(layers, *np.nonzero(cells)).reshape(len(centres), -1, 2)
    own = depth_at(centres)
    return {
        name: (abs(depth_at(at) - own) < SAME_SURFACE * own).mean(axis=1)[own[:, 0] > 0]
        for name, at in (("surface", points), ("turned", 2 * centres - points))
    }


def _measure_frame(
    student: Trained, teacher: Trained, frame: Frame, slots: int
) -> Iterator[tuple[str, dict[str, np.ndarray]]]:
    config = student.model.config
    encoded, metres = cached_encoding(frame, config.encoding), cached_encoding(frame, "metres")
    if not encoded or not metres:
        return
    placement = fit(frame.size, config, is_portrait(frame.size))
    taught, ours = (
        jax.device_get(forward(network.model, network.params, placement.pixels(image)[None]))
        for network, image in ((teacher, encoded), (student, read_rgb(frame.image)))
    )
    boxes = placement.boxes(frame.boxes[frame.kinds == Kind.OBJECT])
    padded = np.pad(boxes, ((0, slots - len(boxes)), (0, 0)))
    positive = _match(padded, np.arange(slots) < len(boxes), ours.levels, ours.stride) >= 0
    depth = placement.metres(metres)

    def by_level(layers: Sequence[Array]) -> list[np.ndarray]:
        return jax.device_get(unpack(jnp.concatenate(layers), ours.levels))

    masks = by_level([positive[None, :, None]])
    branches = {branch: by_level(layers) for branch, layers in (taught.offsets | ours.offsets).items()}
    for branch, levels in branches.items():
        for level, (mask, own, theirs) in enumerate(zip(masks, levels, branches["D"], strict=True)):
            if (cells := mask[0, ..., 0]).any():
                lengths = {"length": _lengths(own[:, cells]), "from_teacher": _lengths((own - theirs)[:, cells])}
                yield branch, lengths | surface_shares(list(own), cells, ours.stride << level, depth)


def _lengths(offsets: Float[np.ndarray, "layers cells 18"]) -> Float[np.ndarray, " cells"]:
    return np.hypot(offsets[..., ::2], offsets[..., 1::2]).mean(axis=(0, 2))
