"""Find objects in photos and videos, from RGB alone."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace
from pathlib import Path


def _score(text: str) -> float:
    if not 0 <= float(text) <= 1:
        raise ArgumentTypeError(f"must be from 0 to 1, not {text}")
    return float(text)


def add_detector_options(parser: ArgumentParser) -> None:
    parser.add_argument("run", metavar="RUN", help="a run's folder, or its name on the Hugging Face hub")
    parser.add_argument("--min-score", type=_score, metavar="X", help="by default, the one with the run's best F1")


def add_arguments(parser: ArgumentParser) -> None:
    add_detector_options(parser)
    parser.add_argument("images", type=Path, nargs="+", metavar="IMAGE_OR_FOLDER", help="or a video")
    parser.add_argument("--out", type=Path, default=Path("predictions"), metavar="DIR", help="default: %(default)s")
    parser.add_argument("--no-pictures", action="store_true", help="write detections.json only")


def run(arguments: Namespace) -> int:
    from dhd_jax.inference.detector import Detector
    from dhd_jax.report.inputs import list_images
    from dhd_jax.report.predictions import write_predictions

    detector, images = Detector.load(arguments.run), list_images(arguments.images, arguments.out)
    min_score = detector.min_score if arguments.min_score is None else arguments.min_score
    return int(write_predictions(detector, images, arguments.out, min_score, not arguments.no_pictures) > 0)
