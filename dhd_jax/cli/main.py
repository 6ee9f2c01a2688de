"""Learn an object detector from RGB-D, and run it on RGB alone."""

from collections.abc import Sequence

from dhd_jax.cli import check, demo, depth, evaluate, explain, export, hha, predict, train
from dhd_jax.cli.program import Parser, run_program

COMMANDS = {
    "demo": demo,
    "check": check,
    "train": train,
    "eval": evaluate,
    "predict": predict,
    "explain": explain,
    "export": export,
    "depth": depth,
    "hha": hha,
}


def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(prog="dhd", description=__doc__)
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, module in COMMANDS.items():
        command = commands.add_parser(name, help=module.__doc__, description=module.__doc__)
        module.add_arguments(command)
        command.set_defaults(command=module.run)
    arguments = parser.parse_args(argv)
    run_program(arguments.command, arguments)
