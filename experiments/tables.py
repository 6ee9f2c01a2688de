"""Trains the rows of the detection paper's tables, and writes each table. The same command resumes."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from data_prep import nyud, sunrgbd
from data_prep.command import add_download_options, prepare
from dhd_jax.cli.depth import add_model_option
from dhd_jax.cli.options import add_config_options, given_settings
from dhd_jax.cli.program import Parser, run_program
from dhd_jax.errors import InputError
from experiments.output import write_table
from experiments.rows import TABLES

if TYPE_CHECKING:
    from experiments.runner import Runner

SOURCES = {source.name: source for source in (nyud.SOURCE, sunrgbd.SOURCE)}


def add_experiment_options(parser: ArgumentParser) -> None:
    parser.add_argument("--dataset", choices=SOURCES, default="nyud", help="default: %(default)s, prepared if need be")
    parser.add_argument("--data", type=Path, metavar="DIR", help="a copy of it, or other data with depth")
    parser.add_argument("--out", type=Path, metavar="DIR", help="default: runs/DATASET_tables")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1], metavar="N", help="default: 1")
    parser.add_argument("--guide-seed", type=int, metavar="N", help="train one teacher for all seeds, with this one")
    add_download_options(parser)
    add_config_options(parser)


def make_runner(arguments: Namespace, depth_model: str = "") -> "Runner":
    from dhd_jax.settings import make_config
    from experiments.runner import Runner

    if fixed := {"seed", "method", "transfer", "inherit_head"} & given_settings(arguments).keys():
        raise InputError(f"--{fixed.pop().replace('_', '-')} has no use here: the rows and --seeds decide it")
    base, source = (
        make_config(arguments.preset, arguments.config, **given_settings(arguments)),
        SOURCES[arguments.dataset],
    )
    data = arguments.data or prepare(source, source.default_folder, arguments)
    out = arguments.out or Path("runs") / f"{arguments.dataset}_tables"
    return Runner(data, out, base, depth_model, arguments.guide_seed)


def run(arguments: Namespace) -> None:
    from experiments.summary import costs, summarise

    tables = {name: TABLES[name] for name in arguments.tables}
    known = [key for table in tables.values() for key in table.rows]
    if unknown := [key for key in arguments.rows or () if key not in known]:
        raise InputError(f"there is no row {unknown[0]!r}; choose from {', '.join(dict.fromkeys(known))}")
    runner = make_runner(arguments, arguments.depth_model)
    wanted = {
        name: [row for key, row in table.rows.items() if key in (arguments.rows or known)]
        for name, table in tables.items()
    }
    for row in (row for rows in wanted.values() for row in rows):
        for seed in arguments.seeds:
            runner.config(row, seed)  # So that an impossible row shows before hours of training.

    for name, table in tables.items():
        for seed in arguments.seeds:
            for row in wanted[name]:
                runner.run(row, seed)
        done = []
        for row in table.rows.values():
            with nullcontext() if row in wanted[name] else suppress(InputError):
                done += [(row, runs)] if (runs := runner.finished(row)) else []
        summaries = summarise({row.title: runs for row, runs in done})
        for summary, (row, runs) in zip(summaries, done, strict=True):
            summary["paper"] = dict(zip(SOURCES, row.paper, strict=False)).get(arguments.dataset)
            summary |= costs(next(iter(runs.values()))) if table.costs else {}
        write_table(runner.out / name, table.title, "mAP", summaries, {"config": asdict(runner.base)})


def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(prog="python -m experiments.tables", description=__doc__)
    parser.add_argument("tables", nargs="+", choices=TABLES, metavar="TABLE", help=", ".join(TABLES))
    parser.add_argument("--rows", nargs="+", metavar="ROW", help="train only these; a table shows all that is finished")
    add_model_option(parser, "--depth-model")
    add_experiment_options(parser)
    run_program(run, parser.parse_args(argv))


if __name__ == "__main__":
    main()
