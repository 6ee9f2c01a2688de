"""Downloads with progress, resumption and a checksum."""

from pathlib import Path
from typing import NamedTuple

import filelock
import requests

from dhd_jax.console import progress, say
from dhd_jax.errors import InputError
from dhd_jax.files import file_digest

_MEBIBYTE = 2**20


class Remote(NamedTuple):
    """An official file. Its checksum is an MD5 or a SHA-256, and one with none is recognised by how it starts."""

    url: str
    checksum: str | None
    starts: bytes = b""

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]


def fetch(remote: Remote, folder: Path, mirror: str | None = None) -> Path:
    """The verified file in `folder`, downloaded (from under `mirror`, if given) unless it is there."""
    path, url = folder / remote.name, f"{mirror.rstrip('/')}/{remote.name}" if mirror else remote.url
    by_hand = f"Get {remote.url} some other way and save it as {path}"
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(folder / f".{remote.name}.lock"):
            if not path.exists():
                _download(remote, url, path, by_hand)
    elif fault := _fault(remote, path):
        raise InputError(f"{path}: {fault}. {by_hand}")
    return path


def _fault(remote: Remote, path: Path) -> str | None:
    with path.open("rb") as file:
        start = file.read(256)
    algorithm = "md5" if len(remote.checksum or "") == 32 else "sha256"
    if start.startswith(remote.starts) and (
        not remote.checksum or file_digest(path, algorithm).hex() == remote.checksum
    ):
        return None
    cause = "it is a web page" if start.lstrip().startswith(b"<") else "it is cut off or damaged"
    return f"does not match the official file's {'checksum' if remote.checksum else 'format'}; {cause}"


def _download(remote: Remote, url: str, path: Path, by_hand: str) -> None:
    partial = path.with_name(f"{path.name}.part")
    have = partial.stat().st_size if partial.exists() else 0
    say(f"{'Resuming' if have else 'Downloading'} {url}")
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={have}-"} if have else {})
    try:
        with requests.get(url, headers=headers, stream=True, timeout=60) as response:
            if not (have and response.status_code == 416):  # 416: there is nothing left to send.
                response.raise_for_status()
                _receive(response, partial, have if response.status_code == 206 else 0)
    except requests.RequestException as error:
        cause = f"HTTP {error.response.status_code}" if error.response is not None else type(error).__name__
        raise InputError(f"{url}: the download failed ({cause}); the same command resumes it. Or: {by_hand}") from error
    if fault := _fault(remote, partial):
        partial.unlink()
        raise InputError(f"{url}: {fault}. {by_hand}")
    partial.replace(path)


def _receive(response: requests.Response, partial: Path, have: int) -> None:
    length = int(response.headers.get("Content-Length", 0))
    total = -(-(have + length) // _MEBIBYTE) if length else None
    with partial.open("ab" if have else "wb") as file, progress(partial.stem, total, have // _MEBIBYTE) as reach:
        for chunk in response.iter_content(2**16):
            file.write(chunk)
            reach(file.tell() // _MEBIBYTE, "MiB")
