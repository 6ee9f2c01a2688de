"""Find objects in photos, from RGB alone."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from dhd_jax.config import DEFAULT_MIN_SCORE
from dhd_jax.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN")
    parser.add_argument("images", type=Path, nargs="+", metavar="IMAGE_OR_FOLDER")
    parser.add_argument("--out", type=Path, default=Path("predictions"), metavar="DIR", help="default: %(default)s")
    parser.add_argument("--min-score", type=float, default=DEFAULT_MIN_SCORE, metavar="X", help="default: %(default)s")
    parser.add_argument("--no-pictures", action="store_true", help="write detections.json only")


def run(arguments: Namespace) -> int:
    from dhd_jax.inference.detector import Detector
    from dhd_jax.report.predictions import list_images, write_predictions

    if not 0 <= arguments.min_score <= 1:
        raise InputError(f"--min-score must be from 0 to 1, not {arguments.min_score}")
    detector, images = Detector.load(arguments.run), list_images(arguments.images, arguments.out)
    return int(write_predictions(detector, images, arguments.out, arguments.min_score, not arguments.no_pictures) > 0)
