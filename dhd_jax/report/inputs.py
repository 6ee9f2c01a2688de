"""The files that a command is given: their names, where their outputs go, and which of them failed."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from PIL import Image

from dhd_jax.console import say
from dhd_jax.data.finder import photos_in
from dhd_jax.data.images import read_rgb
from dhd_jax.errors import InputError
from dhd_jax.report.pictures import is_ours


def list_images(inputs: list[Path], out: Path) -> dict[str, Path]:
    """Images by a name of their own: a file's name, or its path within a given folder."""
    found: dict[Path, tuple[str, Path]] = {}
    for given in inputs:
        paths = photos_in(given) if given.is_dir() else [given]
        if given.is_dir() and out.resolve().is_relative_to(given.resolve()):
            paths = [path for path in paths if not is_ours(path)]
        if not paths:
            raise InputError(f"{given}: holds no images")
        for path in paths:
            found.setdefault(
                path.absolute(), (path.relative_to(given).as_posix() if given.is_dir() else path.name, path)
            )
    counts = Counter(name for name, _ in found.values())
    return {name if counts[name] == 1 else full.as_posix(): path for full, (name, path) in found.items()}


def output_path(out: Path, name: str) -> Path:
    """Always inside `out`."""
    return out.joinpath(*(part for part in Path(name).parts if part not in ("..", Path(name).anchor)))


class Failures:
    """Names each input that fails, so that the rest can go on."""

    def __init__(self) -> None:
        self._errors: list[InputError] = []

    @property
    def count(self) -> int:
        return len(self._errors)

    def __str__(self) -> str:
        return f"; {self.count} failed" if self._errors else ""

    @contextmanager
    def noting(self) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            say(f"error: {error}")
            self._errors.append(error)

    def read(self, path: Path) -> Image.Image | None:
        with self.noting():
            return read_rgb(path)
        return None
