"""Checks of depth that take more than one frame to judge, and the choice of its encoding."""

from collections import defaultdict
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from dhd_jax.config import Encoding
from dhd_jax.data.alignment import edge_maps, register
from dhd_jax.data.dataset import Frame
from dhd_jax.data.depth import Depth, read_depth
from dhd_jax.data.findings import Findings
from dhd_jax.data.images import read_rgb
from dhd_jax.data.prefetch import prefetch
from dhd_jax.geometry.encode import encode_depth, facing_share

SAMPLE = 24
MOST_SATURATED = 0.4
_TOLERABLE_DISPLACEMENT = 0.1  # A frame of SUN RGB-D itself is 0.07 off.
_CHANNELS = "disparity", "height", "angle"
Item = TypeVar("Item")


def evenly(items: Sequence[Item], most: int) -> list[Item]:
    """Up to `most` items, spread over the sequence."""
    count = min(most, len(items))
    return [items[index * len(items) // count] for index in range(count)]


def _depth(frame: Frame) -> Depth:
    assert frame.depth
    return read_depth(frame.depth, frame.raw_depth, frame.depth_unit)


def check_alignment(frames: list[Frame], findings: Findings) -> None:
    """Judges each of the commonest cameras by a sample of its frames."""
    by_camera = defaultdict(list)
    for frame in frames:
        by_camera[frame.size, frame.camera and round(frame.camera.fx)].append(frame)
    for group in sorted(by_camera.values(), key=len, reverse=True)[:8]:
        pairs = prefetch(lambda frame: edge_maps(read_rgb(frame.image), _depth(frame).metres), evenly(group, SAMPLE))
        found = register(list(pairs))
        if found.misaligned:
            complaints = findings.errors if found.displacement > _TOLERABLE_DISPLACEMENT else findings.warnings
            complaints.append(
                f"{group[0].depth}: depth from this camera is not aligned to colour: its edges match best when "
                f"zoomed by {found.zoom:.2f} and moved by ({found.shift[0]:+.0%}, {found.shift[1]:+.0%}), as with a "
                "sensor of another field of view or position; register depth to the colour camera"
            )


def choose_encoding(frames: list[Frame], findings: Findings) -> Encoding:
    """HHA where its assumptions hold, and otherwise relief. The choice and its cause are noted."""
    cause = _against_hha(frames, findings)
    findings.notes.append(
        f"the relief encoding suits this depth, and HHA does not: {cause}" if cause else "HHA suits this depth"
    )
    return "relief" if cause else "hha"


def _against_hha(frames: list[Frame], findings: Findings) -> str | None:
    if without := sum(frame.camera is None for frame in frames):
        return f"{without} of {len(frames)} frames have no camera intrinsics"

    def measure(frame: Frame) -> list[float]:
        assert frame.camera
        depth = _depth(frame)
        saturated = (encode_depth(*depth, frame.camera) == 255)[depth.valid].mean(axis=0)
        return [*saturated, 0 if frame.camera.gravity else facing_share(*depth, frame.camera)]

    measured = np.array(list(prefetch(measure, evenly(frames, SAMPLE))))
    saturated = dict(zip(_CHANNELS, measured[:, :3].mean(axis=0), strict=True))
    findings.notes.append(
        "HHA's saturated pixels: " + ", ".join(f"{name} {share:.1%}" for name, share in saturated.items())
    )
    if saturated["disparity"] > MOST_SATURATED:
        return f"{saturated['disparity']:.0%} of it is nearer than 1.22 m, where disparity saturates"
    if np.median(measured[:, 3]) > 0.5:
        return "one surface faces the camera, as when it looks down, and camera.json gives no gravity"
    if saturated["height"] > MOST_SATURATED:
        return f"{saturated['height']:.0%} of it is over 2.55 m high, where height saturates"
    return None
