"""Train the depth teacher, then the RGB student. The same command resumes."""

from argparse import SUPPRESS, ArgumentParser, Namespace
from dataclasses import fields
from pathlib import Path
from typing import get_args

from dhd_jax.config import PRESETS, Config


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", type=Path, metavar="DATA", help="a COCO, VOC or YOLO folder")
    parser.add_argument("--out", type=Path, required=True, metavar="RUN", help="the run's folder")
    add_training_options(parser)


def add_training_options(parser: ArgumentParser) -> None:
    parser.add_argument("--preset", choices=PRESETS, help="by default, small on a CPU and paper on an accelerator")
    parser.add_argument("--config", type=Path, metavar="FILE", help="settings in JSON, YAML or TOML")
    parser.add_argument("--teacher", type=Path, metavar="RUN", help="use this run's teacher instead of training one")
    parser.add_argument("--init", type=Path, metavar="RUN", help="start the student from this run's")
    machines = parser.add_argument_group("several machines")
    machines.add_argument("--coordinator", metavar="HOST:PORT", help="where process 0 listens")
    machines.add_argument("--processes", type=int, metavar="N", help="how many take part")
    machines.add_argument("--process-id", type=int, metavar="I", help="this one, from 0")
    settings = parser.add_argument_group("settings, which override the preset and the file")
    for field in fields(Config):
        values = " / ".join(dict.fromkeys(str(getattr(preset, field.name)) for preset in PRESETS.values()))
        settings.add_argument(
            f"--{field.name.replace('_', '-')}",
            default=SUPPRESS,
            metavar="|".join(get_args(field.type)) or getattr(field.type, "__name__", "").upper(),
            help=f"{field.metadata['help']} [{values}]".replace("%", "%%"),
            **({"nargs": "?", "const": True} if field.type is bool else {}),  # type: ignore[arg-type]
        )


def configure(arguments: Namespace) -> Config:
    """Joins the other machines, if any, and reads the settings."""
    from dhd_jax.errors import InputError
    from dhd_jax.settings import make_config

    job = arguments.coordinator, arguments.processes, arguments.process_id
    if job != (None, None, None):
        if None in job:
            raise InputError("--coordinator, --processes and --process-id go together")
        from dhd_jax.training.distributed import connect

        connect(*job)
    given = {field.name: getattr(arguments, field.name) for field in fields(Config) if field.name in arguments}
    return make_config(arguments.preset, arguments.config, **given)


def train_and_report(arguments: Namespace, data: Path, config: Config) -> None:
    from dhd_jax.report.tables import print_scores
    from dhd_jax.training.distributed import leaving_on_error
    from dhd_jax.training.stages import train

    with leaving_on_error():
        scores = train(data, arguments.out, config, teacher=arguments.teacher, init=arguments.init)
    if "student" in scores:
        print_scores(scores["student"])


def run(arguments: Namespace) -> None:
    train_and_report(arguments, arguments.data, configure(arguments))
