"""Estimate depth from photos."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from dhd_jax.config import DEFAULT_DEPTH_MODEL


def add_model_option(parser: ArgumentParser, option: str) -> None:
    meaning = "a DCNF's run, or a model for transformers by hub name or folder; default: %(default)s"
    parser.add_argument(option, default=DEFAULT_DEPTH_MODEL, metavar="NAME_OR_RUN", help=meaning)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("images", type=Path, nargs="+", metavar="IMAGE_OR_FOLDER")
    add_model_option(parser, "--model")
    parser.add_argument("--out", type=Path, required=True, metavar="DIR")
    parser.add_argument("--no-pictures", action="store_true", help="write no previews")


def run(arguments: Namespace) -> int:
    from dhd_jax.inference.estimators import load_estimator
    from dhd_jax.report.depth_maps import write_depth_maps
    from dhd_jax.report.inputs import list_images

    images = list_images(arguments.images, arguments.out)
    return int(write_depth_maps(load_estimator(arguments.model), images, arguments.out, not arguments.no_pictures) > 0)
