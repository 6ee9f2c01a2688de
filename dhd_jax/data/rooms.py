"""Furnished rooms, ray-traced into colour, exact depth and exact boxes.

A piece of furniture is a few cuboids. Some are painted like the floor, so that shape alone gives them away.
World axes are x right, y down and z forward, with the floor at y = 0.
"""

from pathlib import Path
from typing import NamedTuple

import numpy as np
from jaxtyping import Float, UInt8
from PIL import Image

from dhd_jax.data.formats.listing import Box
from dhd_jax.data.native import NativeWriter, is_complete
from dhd_jax.geometry.camera import Camera, Size

CAMOUFLAGED = 0.25
_LEAST_VISIBLE = 0.002  # Of the image. Less of a piece than this gets no box.


def _legs(x: float, z: float, height: float) -> list[tuple[float, ...]]:
    return [(i * x, k * z, 0.08, 0.08, 0, height) for i in (-1, 1) for k in (-1, 1)]


# Cuboids as (x, z, width, depth, bottom, top), in metres.
FURNITURE: dict[str, list[tuple[float, ...]]] = {
    "table": [(0, 0, 1.3, 0.8, 0.68, 0.76), *_legs(0.57, 0.32, 0.68)],
    "chair": [(0, 0, 0.5, 0.5, 0.42, 0.5), (0, 0.22, 0.5, 0.07, 0.5, 1.0), *_legs(0.2, 0.2, 0.42)],
    "sofa": [
        (0, 0, 1.7, 0.8, 0, 0.4),
        (0, 0.3, 1.7, 0.22, 0.4, 0.85),
        *[(x, 0, 0.2, 0.8, 0.4, 0.6) for x in (-0.75, 0.75)],
    ],
    "cabinet": [(0, 0, 0.8, 0.5, 0, 1.5)],
    "lamp": [(0, 0, 0.35, 0.35, 0, 0.06), (0, 0, 0.07, 0.07, 0, 1.2), (0, 0, 0.45, 0.45, 1.2, 1.55)],
}


class Room(NamedTuple):
    rgb: UInt8[np.ndarray, "h w 3"]
    depth: Float[np.ndarray, "h w"]
    boxes: list[Box]


def room_camera(size: Size) -> Camera:
    return Camera(0.85 * size[0], 0.85 * size[0], (size[0] - 1) / 2, (size[1] - 1) / 2, size)


def _rotation(angle: float, first: int, second: int) -> np.ndarray:
    matrix = np.eye(3, dtype=np.float32)
    matrix[np.ix_([first, second], [first, second])] = [[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]]
    return matrix


def _slabs(origin: np.ndarray, rays: np.ndarray, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How far along each of (3, count) rays it enters and leaves each axis's extent of a cuboid."""
    ends = (np.stack([low, high]) - origin).astype(np.float32)[..., None] / np.where(rays == 0, 1e-12, rays)
    return np.minimum(*ends), np.maximum(*ends)


def _arrange(rng: np.random.Generator) -> list[tuple[str, np.ndarray, float]]:
    """Each piece's name, position and size, kept clear of the others."""
    pieces: list[tuple[str, np.ndarray, float]] = []
    for _ in range(rng.integers(4, 9)):
        z = rng.uniform(2.3, 4.8)
        position = np.array([rng.uniform(-0.45, 0.45) * z, 0, z])
        if all(np.linalg.norm(position - other) > 1.3 for _, other, _ in pieces):
            pieces.append((str(rng.choice(list(FURNITURE))), position, rng.uniform(0.85, 1.15)))
    return pieces


def render_room(rng: np.random.Generator, size: Size, pitch: float | None = None) -> Room:
    """A random room, seen with the camera `pitch` degrees down (by default about 12)."""
    camera = room_camera(size)
    v, u = np.indices(size[::-1], np.float32).reshape(2, -1)
    view = _rotation(rng.uniform(-0.12, 0.12), 0, 2) @ _rotation(
        np.radians(rng.uniform(8, 16) if pitch is None else pitch), 1, 2
    )
    rays = view @ np.stack([(u - camera.cx) / camera.fx, (v - camera.cy) / camera.fy, np.ones_like(u)])
    eye = np.array([0, -rng.uniform(1.3, 1.6), 0])

    corner = np.array([rng.uniform(3, 4), 0, rng.uniform(5.7, 6.5)])
    _, leaves = _slabs(eye, rays, np.array([-rng.uniform(3, 4), -2.8, -1]), corner)
    depth, axis = leaves.min(axis=0), leaves.argmin(axis=0)
    normals = np.eye(3)[axis]
    # The walls' paint, then the floor's, then each piece's.
    paints = [rng.uniform(0.5, 0.9) + rng.uniform(-0.12, 0.12, 3), rng.uniform(0.3, 0.65) + rng.uniform(-0.15, 0.15, 3)]
    surface = ((axis == 1) & (rays[1] > 0)).astype(int)

    pieces = _arrange(rng)
    for name, position, scale in pieces:
        turn = _rotation(rng.uniform(-0.9, 0.9), 0, 2)
        own_eye, own_rays = turn @ (eye - position) / scale, turn @ rays / np.float32(scale)
        for x, z, width, length, bottom, top in FURNITURE[name]:
            low, high = (
                np.array([x - width / 2, -top, z - length / 2]),
                np.array([x + width / 2, -bottom, z + length / 2]),
            )
            enters, leaves = _slabs(own_eye, own_rays, low, high)
            distance = enters.max(axis=0)
            hit = (distance > 0) & (distance < leaves.min(axis=0)) & (distance < depth)
            depth[hit], surface[hit], normals[hit] = (distance[hit], len(paints), turn[enters[:, hit].argmax(axis=0)])
        paints.append(paints[1] if rng.random() < CAMOUFLAGED else rng.uniform(0.1, 1, 3))

    light = np.array([rng.uniform(-0.6, 0.6), 0.8, 0.35])
    pattern = np.sin(rng.normal(0, 5, (2, 3)) @ (eye[:, None] + rays * depth)).prod(axis=0)
    shade = (0.45 + 0.6 * np.abs(normals @ light)) * (1 + 0.08 * pattern)
    colour = np.array(paints)[surface] * shade[:, None] + rng.normal(0, 0.01, (len(shade), 3))

    boxes = [
        Box(name, (u[mask].min(), v[mask].min(), u[mask].max() + 1, v[mask].max() + 1))
        for index, (name, _, _) in enumerate(pieces, 2)
        if (mask := surface == index).mean() >= _LEAST_VISIBLE
    ]
    return Room((255 * colour.clip(0, 1)).astype(np.uint8).reshape(*size[::-1], 3), depth.reshape(size[::-1]), boxes)


def write_rooms(root: Path, counts: dict[str, int], size: Size = (192, 144), seed: int = 0) -> None:
    """Renders a data set in the native layout, with `counts[split]` rooms in each split, unless it is there."""
    source, camera = f"Rooms rendered by dhd_jax: {counts}, size {size}, seed {seed}", room_camera(size)
    if is_complete(root, source):
        return
    intrinsics = {"fx": camera.fx, "fy": camera.fy, "cx": camera.cx, "cy": camera.cy, "depth_unit": "mm"}
    writer = NativeWriter(root, source, list(FURNITURE), intrinsics)
    for number, (split, count) in enumerate(counts.items()):
        for index in range(count):
            room, stem = (render_room(np.random.default_rng([seed, number, index]), size), f"{split}_{index:05}")
            Image.fromarray(room.rgb).save(writer.path("images", f"{stem}.jpg"), quality=92)
            writer.save_depth("depth", stem, room.depth)
            writer.add(split, f"{stem}.jpg", size, room.boxes)
    writer.finish()
