"""Fine-tunes on PASCAL VOC, which has no depth, a student that was taught by depth and one that was not."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from data_prep import voc
from data_prep.command import prepare
from dhd_jax.cli.program import Parser, run_program
from experiments.output import write_table
from experiments.rows import FULL, NO_TRANSFER
from experiments.tables import add_experiment_options, make_runner


def run(arguments: Namespace) -> None:
    from dhd_jax.settings import changed
    from experiments.runner import Runner
    from experiments.summary import summarise

    source = make_runner(arguments)
    config = changed(source.base, steps=arguments.voc_steps or source.base.steps)
    target = Runner(arguments.voc or prepare(voc.SOURCE, voc.SOURCE.default_folder, arguments), source.out, config)
    target.finished(NO_TRANSFER)  # Opens the data set, so that a mistake shows before hours of training.
    starts = {"From a student with no transfer": NO_TRANSFER, "From the full method's student": FULL}
    rows = {
        title: {
            seed: target.run(NO_TRANSFER._replace(title=title), seed, init=source.run(start, seed))
            for seed in arguments.seeds
        }
        for title, start in starts.items()
    }
    write_table(
        source.out / "voc_transfer", "Transfer to PASCAL VOC", "mAP", summarise(rows), {"config": asdict(config)}
    )


def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(prog="python -m experiments.voc_transfer", description=__doc__)
    parser.add_argument("--voc", type=Path, metavar="DIR", help="by default VOC 2007, prepared if need be")
    parser.add_argument("--voc-steps", type=int, metavar="N", help="by default as many as --steps")
    add_experiment_options(parser)
    run_program(run, parser.parse_args(argv))


if __name__ == "__main__":
    main()
