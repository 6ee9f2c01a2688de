"""Encode one depth map as HHA."""

from argparse import ArgumentParser, Namespace
from pathlib import Path


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("depth", type=Path, metavar="DEPTH", help="16-bit PNG, TIFF or .npy")
    parser.add_argument("--camera", type=Path, required=True, metavar="FILE", help="camera.json, or ROS camera_info")
    parser.add_argument("--raw-depth", type=Path, metavar="FILE", help="the depth before in-painting")
    parser.add_argument("--out", type=Path, required=True, metavar="PNG")


def run(arguments: Namespace) -> None:
    from dhd_jax.console import say
    from dhd_jax.data.depth_checks import MOST_SATURATED
    from dhd_jax.data.encoding import encode_file
    from dhd_jax.report.pictures import save_picture

    encoded = encode_file(arguments.depth, arguments.raw_depth, arguments.camera, "hha")
    if (near := encoded.histogram()[255] / (encoded.width * encoded.height)) > MOST_SATURATED:
        say(f"note: {near:.0%} of this frame is nearer than 1.22 m, where HHA saturates; training would use relief")
    save_picture(encoded, arguments.out)
