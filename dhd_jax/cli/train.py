"""Train a detector, after its teacher on depth if it has one. The same command resumes."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from dhd_jax.cli.options import add_config_options, given_settings
from dhd_jax.config import Config


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", type=Path, metavar="DATA", help="a COCO, VOC or YOLO folder")
    parser.add_argument("--out", type=Path, required=True, metavar="RUN", help="the run's folder")
    add_training_options(parser)


def add_training_options(parser: ArgumentParser) -> None:
    parser.add_argument("--teacher", type=Path, metavar="RUN", help="use this run's teacher instead of training one")
    parser.add_argument("--init", type=Path, metavar="RUN", help="start the student from this run's")
    parser.add_argument("--estimate-depth", metavar="NAME_OR_RUN", help="learn from this model's depth, not a sensor's")
    machines = parser.add_argument_group("several machines")
    machines.add_argument("--coordinator", metavar="HOST:PORT", help="where process 0 listens")
    machines.add_argument("--processes", type=int, metavar="N", help="how many take part")
    machines.add_argument("--process-id", type=int, metavar="I", help="this one, from 0")
    add_config_options(parser)


def configure(arguments: Namespace) -> Config:
    """Joins any other machines, and reads the settings. With no preset, they start from the run's own or --init's."""
    from dhd_jax.errors import InputError
    from dhd_jax.settings import make_config

    job = arguments.coordinator, arguments.processes, arguments.process_id
    if job != (None, None, None):
        if None in job:
            raise InputError("--coordinator, --processes and --process-id go together")
        from dhd_jax.training.distributed import connect

        connect(*job)
    given = given_settings(arguments)
    if not (arguments.preset or arguments.config):
        if all((arguments.out / name).is_file() for name in ("run.json", "config.json")):
            return make_config(file=arguments.out / "config.json", **given)
        if arguments.init and (arguments.init / "config.json").is_file():
            return make_config(file=arguments.init / "config.json", **{"method": "auto", "encoding": "auto"} | given)
    if (arguments.teacher or arguments.estimate_depth) and not arguments.config:
        given.setdefault("method", "auto")  # Not a preset's own, which may never look at depth.
    return make_config(arguments.preset, arguments.config, **given)


def train_and_report(arguments: Namespace, data: Path, config: Config) -> None:
    from dhd_jax.report.tables import print_scores
    from dhd_jax.training.distributed import leaving_on_error
    from dhd_jax.training.stages import train

    with leaving_on_error():
        scores = train(
            data,
            arguments.out,
            config,
            teacher=arguments.teacher,
            init=arguments.init,
            estimate_depth=arguments.estimate_depth,
        )
    if "student" in scores:
        print_scores(scores["student"])


def run(arguments: Namespace) -> None:
    train_and_report(arguments, arguments.data, configure(arguments))
