"""`dhd train` and `dhd eval` on a public data set, which is prepared first if no folder is given."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from pathlib import Path

from data_prep.command import Source, add_source_options, prepare
from dhd_jax.cli import evaluate, train
from dhd_jax.cli.program import Parser, run_program


def add_data(parser: ArgumentParser, source: Source) -> None:
    parser.add_argument(
        "data", type=Path, nargs="?", metavar="DATA", help=f"by default {source.default_folder}, prepared if need be"
    )
    add_source_options(parser, source)


def train_main(source: Source, argv: Sequence[str] | None = None) -> None:
    parser = Parser(prog=f"python -m experiments.{source.name}_train", description=f"Trains on {source.credit}.")
    add_data(parser, source)
    parser.add_argument(
        "--out", type=Path, default=Path("runs") / source.name, metavar="RUN", help="default: %(default)s"
    )
    train.add_training_options(parser)

    def run(arguments: Namespace) -> None:
        config = train.configure(arguments)  # First, so that a mistake shows before a download of gigabytes.
        train.train_and_report(arguments, arguments.data or prepare(source, source.default_folder, arguments), config)

    run_program(run, parser.parse_args(argv))


def eval_main(source: Source, argv: Sequence[str] | None = None) -> None:
    parser = Parser(prog=f"python -m experiments.{source.name}_eval", description=f"Scores a run on {source.credit}.")
    parser.add_argument("run", type=Path, nargs="?", default=Path("runs") / source.name, metavar="RUN")
    add_data(parser, source)
    evaluate.add_scoring_options(parser)

    def run(arguments: Namespace) -> None:
        from dhd_jax.inference.stored import load_trained

        if arguments.data is None:
            load_trained(arguments.run, arguments.network)  # So that a mistake shows before a download.
            arguments.data = prepare(source, source.default_folder, arguments)
        evaluate.run(arguments)

    run_program(run, parser.parse_args(argv))
