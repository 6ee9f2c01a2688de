"""Encode one depth map as HHA."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from dhd_jax.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("depth", type=Path, metavar="DEPTH", help="16-bit PNG, TIFF or .npy")
    parser.add_argument("--camera", type=Path, required=True, metavar="FILE", help="camera.json, or ROS camera_info")
    parser.add_argument("--raw-depth", type=Path, metavar="FILE", help="the depth before in-painting")
    parser.add_argument("--out", type=Path, required=True, metavar="PNG")


def run(arguments: Namespace) -> None:
    import numpy as np
    from PIL import Image

    from dhd_jax.console import say
    from dhd_jax.data.cameras import camera_fields, make_camera
    from dhd_jax.data.depth import read_depth, require_plausible
    from dhd_jax.files import read_mapping
    from dhd_jax.geometry.encode import encode_depth
    from dhd_jax.report.pictures import save_picture

    fields = camera_fields(read_mapping(arguments.camera), arguments.camera)
    metres, valid = read_depth(arguments.depth, arguments.raw_depth, fields.get("depth_unit"))
    camera = make_camera(fields, (metres.shape[1], metres.shape[0]), arguments.camera)
    if camera is None:
        raise InputError(f"{arguments.camera}: HHA needs fx, fy, cx and cy")
    if not valid.any():
        raise InputError(f"{arguments.depth}: holds no measurement: every pixel is zero or not finite")
    require_plausible(float(np.median(metres[valid])), arguments.depth)
    encoded = encode_depth(metres, valid, camera)
    if (near := (encoded[..., 0] == 255).mean()) > 0.4:
        say(f"Note: {near:.0%} of this frame is nearer than 1.22 m, where HHA saturates. Training would use relief.")
    save_picture(Image.fromarray(encoded), arguments.out)
