"""Camera files: the native one, RealSense's names, and ROS camera_info."""

import math
from collections.abc import Mapping
from typing import Any, Literal

import msgspec

from dhd_jax.errors import InputError
from dhd_jax.geometry.camera import Camera, Size, same_shape

CAMERA_SUFFIXES = (".json", ".yaml", ".yml")
_ALIASES = {"ppx": "cx", "ppy": "cy", "depth_scale": "depth_unit", "image_width": "width", "image_height": "height"}
_UNITS = {"mm": 0.001, "cm": 0.01, "m": 1.0}
_Matrix = tuple[float, float, float, float, float, float, float, float, float]


class _Stated(msgspec.Struct):
    fx: float | None = None
    fy: float | None = None
    cx: float | None = None
    cy: float | None = None
    width: int | None = None
    height: int | None = None
    gravity: tuple[float, float, float] | None = None
    depth_unit: float | Literal["mm", "cm", "m"] | None = None


def camera_fields(stated: Mapping[str, Any], source: object) -> dict[str, Any]:
    """What one file or entry says, under the native names."""
    values = {_ALIASES.get(name, name): value for name, value in stated.items()}
    matrix = next((stated[name] for name in ("camera_matrix", "K", "k") if name in stated), None)
    try:
        if matrix is not None:
            k = msgspec.convert(matrix.get("data") if isinstance(matrix, dict) else matrix, _Matrix, strict=False)
            values |= {"fx": k[0], "fy": k[4], "cx": k[2], "cy": k[5]}
        if isinstance(unit := values.get("depth_unit"), str):  # YAML reads 1e-3 as text too.
            values["depth_unit"] = float(unit) if unit[:1].isdigit() else unit.strip().lower()
        fields = msgspec.structs.asdict(msgspec.convert(values, _Stated, strict=False))
    except (msgspec.ValidationError, ValueError) as error:
        raise InputError(f"{source}: not a valid camera: {error}") from error
    fields = {name: _UNITS.get(value, value) for name, value in fields.items() if value is not None}
    if not fields:
        raise InputError(f"{source}: not a camera: expected fx, fy, cx and cy, or a camera_matrix")
    for name, value in fields.items():
        magnitude = math.hypot(*value) if name == "gravity" else value
        if not math.isfinite(magnitude) or (magnitude <= 0 and name not in ("cx", "cy")):
            raise InputError(f"{source}: {name} cannot be {value}")
    return fields


def make_camera(fields: Mapping[str, Any], size: Size, source: object) -> Camera | None:
    """The camera for an image of `size`, or None if `fields` has no intrinsics at all."""
    missing = [name for name in ("fx", "fy", "cx", "cy") if name not in fields]
    if len(missing) == 4:
        return None
    if missing:
        raise InputError(f"{source}: the camera lacks {', '.join(missing)}")
    stated = fields.get("width", size[0]), fields.get("height", size[1])
    if not same_shape(stated, size):
        raise InputError(f"{source}: the camera is for {stated} pixels, which is not the shape of a {size} image")
    if "width" not in fields and not (0.3 < fields["cx"] / size[0] < 0.7 and 0.3 < fields["cy"] / size[1] < 0.7):
        raise InputError(
            f"{source}: the principal point ({fields['cx']:g}, {fields['cy']:g}) is far from the middle of a "
            f"{size} image; add the width and height that the camera was calibrated at"
        )
    return Camera(fields["fx"], fields["fy"], fields["cx"], fields["cy"], stated, fields.get("gravity")).resized(size)
