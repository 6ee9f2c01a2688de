"""Builds CIFAR-10 with estimated depth, as the tensorflow-datasets data set cifar10_rgbd."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from data_prep.cifar10 import OFFICIAL, read_cifar10
from data_prep.command import add_download_options
from data_prep.download import fetch
from dhd_jax.cli.depth import add_model_option
from dhd_jax.cli.program import Parser, run_program
from dhd_jax.console import say


def add_data_dir(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--data-dir", type=Path, default=Path("datasets/tfds"), metavar="DIR", help="default: %(default)s"
    )


def run(arguments: Namespace) -> None:
    import tensorflow_datasets as tfds

    from data_prep.rgbd_builder import build
    from dhd_jax.inference.estimators import load_estimator

    tfds.disable_progress_bar()  # Its own part takes seconds, and its bars are written into logs too.
    estimator = load_estimator(arguments.depth_model)
    source = arguments.source or fetch(OFFICIAL, arguments.downloads, arguments.mirror)
    say(f"Reading {source} ...")
    names = {"estimator": arguments.depth_model, "source": source.resolve().name}
    name = build(read_cifar10(source), estimator, names, arguments.data_dir)
    say(f"{arguments.data_dir}: holds {name}, which is now what cifar10_rgbd means there")


def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(prog="python -m data_prep.cifar10_rgbd", description=__doc__)
    add_model_option(parser, "--depth-model")
    add_data_dir(parser)
    parser.add_argument("--source", type=Path, metavar="PATH", help=f"by default {OFFICIAL.name}, downloaded")
    add_download_options(parser)
    run_program(run, parser.parse_args(argv))


if __name__ == "__main__":
    main()
