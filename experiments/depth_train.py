"""Trains a DCNF depth estimator on any data set with depth. The same command resumes."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from data_prep.command import prepare
from data_prep.nyud import SOURCE
from dhd_jax.cli.options import add_settings, given_settings
from dhd_jax.cli.program import Parser, run_program
from dhd_jax.config import ESTIMATOR
from experiments.public_data import add_data

_SETTINGS = (
    "seed", "steps", "batch_size", "optimizer", "learning_rate", "backbone_rate", "schedule", "warmup", "weight_decay",
    "clip_norm", "precision", "checkpoint_every", "backbone", "weights", "frozen_stages", "remat", "width", "crf",
    "short_side", "long_side", "scale_jitter", "colour_jitter",
)  # fmt: skip


def run(arguments: Namespace) -> None:
    from dhd_jax.settings import changed
    from dhd_jax.training.stages import train

    settings = given_settings(arguments)
    config = changed(ESTIMATOR, **settings, teacher_steps=settings.get("steps", ESTIMATOR.steps))
    train(arguments.data or prepare(SOURCE, SOURCE.default_folder, arguments), arguments.out, config, guide_only=True)


def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(prog="python -m experiments.depth_train", description=__doc__)
    add_data(parser, SOURCE)
    parser.add_argument("--out", type=Path, default=Path("runs/depth"), metavar="RUN", help="default: %(default)s")
    add_settings(parser, [ESTIMATOR], _SETTINGS)
    run_program(run, parser.parse_args(argv))


if __name__ == "__main__":
    main()
