"""The command line that the converters share."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from data_prep.download import Remote, fetch
from dhd_jax.cli.program import Parser, run_program
from dhd_jax.console import say
from dhd_jax.data.native import is_complete, require_free
from dhd_jax.errors import InputError


class Source(NamedTuple):
    """A public data set. `convert(out, *paths)` takes one path for each of `files`, which are keyed by option."""

    name: str
    credit: str
    files: dict[str, Remote]
    convert: Callable[..., None]

    @property
    def default_folder(self) -> Path:
        return Path("datasets") / self.name


def add_source_options(parser: ArgumentParser, source: Source) -> None:
    for option, remote in source.files.items():
        parser.add_argument(f"--{option}", type=Path, metavar="PATH", help=f"your own {remote.name}, read unverified")
    add_download_options(parser)


def add_download_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--downloads", type=Path, default=Path("datasets/downloads"), metavar="DIR", help="default: %(default)s"
    )
    parser.add_argument("--mirror", metavar="URL", help="download the same files from under this address")


def prepare(source: Source, out: Path, arguments: Namespace) -> Path:
    """Downloads and converts into `out`, unless that has been done."""
    own = {option: getattr(arguments, option, None) for option in source.files}
    if is_complete(out, source.credit):
        say(f"{out}: already prepared, and left as it is")
        return out
    require_free(out, source.credit)
    if missing := next((path for path in own.values() if path and not path.exists()), None):
        raise InputError(f"{missing}: no such file or folder")
    source.convert(
        out,
        *(
            own[option] or fetch(remote, arguments.downloads, arguments.mirror)
            for option, remote in source.files.items()
        ),
    )
    say(f"{out}: prepared")
    return out


def main(source: Source, argv: Sequence[str] | None = None) -> None:
    parser = Parser(prog=f"python -m data_prep.{source.name}", description=f"Prepares {source.credit}.")
    parser.add_argument("--out", type=Path, default=source.default_folder, metavar="DIR", help="default: %(default)s")
    add_source_options(parser, source)

    def run(arguments: Namespace) -> None:
        prepare(source, arguments.out, arguments)

    run_program(run, parser.parse_args(argv))
