"""Reading small files within limits, and writing files so that a crash never leaves half of one."""

import hashlib
import json
import os
import tomllib
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import yaml

from dhd_jax.errors import InputError

MAX_TEXT_BYTES = 16 * 2**20
MAX_MEMBER_BYTES = 2**27  # For one file in an archive.
PARTIAL = ".partial"


def read_bytes(path: Path, limit: int = MAX_TEXT_BYTES) -> bytes:
    """A file's content, unless it is over `limit` bytes."""
    try:
        if path.stat().st_size > limit:
            raise InputError(f"{path}: larger than the limit of {limit >> 20} MiB")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from error


def file_digest(path: Path, algorithm: str = "sha256") -> bytes:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).digest()


def read_text(path: Path, limit: int = MAX_TEXT_BYTES) -> str:
    """A UTF-8 file, with or without a byte-order mark."""
    try:
        return read_bytes(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: not UTF-8 text (byte {error.start}); save it as UTF-8") from error


def read_lines(path: Path) -> list[str]:
    """The lines of a text file that are not blank."""
    return [line.strip() for line in read_text(path).splitlines() if line.strip()]


def _first_yaml_document(text: str) -> Any:
    return next(yaml.safe_load_all(text), None)  # ROS ends what it prints with "---".


def read_mapping(path: Path) -> dict[str, Any]:
    """A JSON, TOML or YAML file of names and values."""
    text = read_text(path)
    try:
        value = {".json": json.loads, ".toml": tomllib.loads}.get(path.suffix.lower(), _first_yaml_document)(text)
    except (ValueError, yaml.YAMLError, RecursionError) as error:
        raise InputError(f"{path}: cannot be parsed: {' '.join(str(error).split())}") from error
    if not isinstance(value, dict):
        raise InputError(f"{path}: expected names and values, found {type(value).__name__}")
    return value


@contextmanager
def replacing(path: Path, durable: bool = True) -> Iterator[Path]:
    """Yields a path to write, which takes the place of `path` once it is whole and, if `durable`, on the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}{PARTIAL}")
    try:
        yield partial
        if durable:
            with partial.open("rb+") as file:
                os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror or error}") from error
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, value: Any, indent: int | None = 2) -> None:
    with replacing(path) as partial:
        partial.write_text(json.dumps(value, indent=indent, allow_nan=False) + "\n", encoding="utf-8")
