"""Measures a run's offsets on the scored frames: their size, their distance from D's, and the surfaces they reach."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from dhd_jax.cli.program import Parser, run_program
from dhd_jax.errors import InputError
from experiments.output import write_table


def run(arguments: Namespace) -> None:
    from dhd_jax.data.findings import Findings
    from dhd_jax.data.folder import open_dataset
    from dhd_jax.inference.scoring import choose_frames
    from dhd_jax.inference.stored import load_trained
    from dhd_jax.inference.tracing import has_offsets
    from experiments.offset_measures import measure

    student = load_trained(arguments.run)
    if not has_offsets(student.model):
        raise InputError(f"{arguments.run}: its head has no deformable layers to measure")
    teacher = load_trained(arguments.run, "teacher")
    dataset = open_dataset(arguments.data, findings := Findings())
    findings.announce()
    split, frames = choose_frames(dataset, None, arguments.run)
    if not (rows := measure(student, teacher, frames)):
        raise InputError(f"{arguments.data}: no {split} frame has both boxes and depth")
    write_table(arguments.run / "offsets", "Offsets at the positive cells", "", rows, {"split": split})


def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(prog="python -m experiments.offsets", description=__doc__)
    parser.add_argument("run", type=Path, metavar="RUN", help="a student with its teacher; the table is written here")
    parser.add_argument("data", type=Path, metavar="DATA", help="a data set with depth")
    run_program(run, parser.parse_args(argv))


if __name__ == "__main__":
    main()
