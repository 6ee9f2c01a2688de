"""Write a run's detector as one ONNX file, from image to final boxes."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from dhd_jax.cli.predict import add_detector_options


def add_arguments(parser: ArgumentParser) -> None:
    add_detector_options(parser)
    parser.add_argument("--out", type=Path, required=True, metavar="FILE", help="such as model.onnx")


def run(arguments: Namespace) -> None:
    from dhd_jax.console import say
    from dhd_jax.export.model import write_onnx
    from dhd_jax.inference.stored import load_deployable

    trained, min_score = load_deployable(arguments.run)
    min_score = min_score if arguments.min_score is None else arguments.min_score
    write_onnx(trained, min_score, arguments.out)
    say(f"{arguments.out}: written, with a least score of {min_score:.3f}")
