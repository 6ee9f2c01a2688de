"""SUN RGB-D, from `SUNRGBD.zip` (or its unpacked folder), the 2D boxes, and the toolbox's split."""

import io
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
from PIL import Image

from data_prep import nyud
from data_prep.command import Source, main
from data_prep.download import Remote
from data_prep.matlab import as_list, read_variables
from dhd_jax.console import tracked
from dhd_jax.data.formats.listing import Box
from dhd_jax.data.native import NativeWriter
from dhd_jax.errors import InputError
from dhd_jax.files import MAX_MEMBER_BYTES

CLASSES = ["tv" if name == "television" else name for name in nyud.CLASSES]
_FARTHEST = 8.0


def _relative(path: str) -> PurePosixPath:
    """A path below SUNRGBD/, whatever machine's folders come before it."""
    return PurePosixPath(path.rpartition("SUNRGBD/")[2].strip("/"))


class _Files:
    """A zip file or a folder. Members are only ever read, so their names cannot reach outside."""

    def __init__(self, source: Path) -> None:
        self.source = source
        try:
            self._zip = None if source.is_dir() else zipfile.ZipFile(source)
        except zipfile.BadZipFile as error:
            raise InputError(f"{source}: not a whole zip file; delete it and fetch it again") from error
        names = self._zip.namelist() if self._zip else [p.relative_to(source).as_posix() for p in source.rglob("*.*")]
        self.folders: dict[PurePosixPath, dict[str, str]] = defaultdict(dict)
        for name in names:
            if not (path := _relative(name)).name.startswith(".") and not name.endswith("/"):
                self.folders[path.parent][path.name] = name

    def read(self, folder: PurePosixPath, ending: str) -> bytes:
        """The one file in `folder` whose name has this ending."""
        found = [member for name, member in self.folders[folder].items() if name.endswith(ending)]
        if len(found) != 1:
            raise InputError(f"{self.source}: expected one {folder}/*{ending}, and found {len(found)}")
        if not self._zip:
            return (self.source / found[0]).read_bytes()
        if self._zip.getinfo(found[0]).file_size > MAX_MEMBER_BYTES:
            raise InputError(f"{self.source}: {found[0]} is larger than the limit of {MAX_MEMBER_BYTES >> 20} MiB")
        try:
            return self._zip.read(found[0])
        except (zipfile.BadZipFile, zlib.error) as error:
            raise InputError(f"{self.source}: {found[0]} is damaged: {error}") from error

    def close(self) -> None:
        if self._zip:
            self._zip.close()


def _splits(toolbox: Path) -> dict[PurePosixPath, str]:
    if toolbox.suffix.lower() == ".mat":
        content = toolbox.read_bytes()
    else:
        with closing(_Files(toolbox)) as files:
            home = next((folder for folder, names in files.folders.items() if "allsplit.mat" in names), PurePosixPath())
            content = files.read(home, "allsplit.mat")
    train, test = read_variables(io.BytesIO(content), toolbox, "alltrain", "alltest")
    return {_relative(path): split for split, paths in (("train", train), ("test", test)) for path in paths}


def _metres(png: bytes) -> np.ndarray:
    """Millimetres are stored rotated left by three bits."""
    stored = np.asarray(Image.open(io.BytesIO(png))).astype(np.uint16)
    return np.minimum((stored >> 3 | stored << 13) / 1000, _FARTHEST)


def _boxes(objects: Any) -> Iterator[Box]:
    for found in as_list(objects):
        fields = found if isinstance(found, dict) else vars(found)
        if str(fields["classname"]) in CLASSES and np.size(fields["gtBb2D"]) == 4:
            x, y, width, height = np.asarray(fields["gtBb2D"], float)
            yield Box(fields["classname"], (x - 1, y - 1, x - 1 + width, y - 1 + height))


def convert(out: Path, images: Path, boxes: Path, toolbox: Path) -> None:
    [entries], split_of = read_variables(boxes, boxes, "SUNRGBDMeta2DBB"), _splits(toolbox)
    with closing(_Files(images)) as files:
        writer = NativeWriter(out, SOURCE.credit, CLASSES, {"depth_unit": "mm"})
        for number, entry in enumerate(tracked(entries, "converting"), 1):
            rgb_path, stem = _relative(entry["rgbpath"]), f"{number:05}"
            frame = rgb_path.parent.parent
            if frame not in split_of:
                raise InputError(f"{toolbox}: {frame} is in neither split")
            photo = files.read(rgb_path.parent, rgb_path.name)
            writer.path("images", f"{stem}.jpg").write_bytes(photo)
            writer.save_depth("depth", stem, _metres(files.read(frame / "depth_bfx", ".png")))
            writer.save_depth("raw_depth", stem, _metres(files.read(frame / "depth", ".png")))
            k = [float(value) for value in files.read(frame, "intrinsics.txt").split()]
            width, height = Image.open(io.BytesIO(photo)).size
            camera = {"fx": k[0], "fy": k[4], "cx": k[2] - 1, "cy": k[5] - 1, "width": width, "height": height}
            writer.add(split_of[frame], f"{stem}.jpg", (width, height), _boxes(entry["groundtruth2DBB"]), camera=camera)
    writer.finish()


_HOST = "https://rgbd.cs.princeton.edu/data"
SOURCE = Source(
    "sunrgbd",
    "SUN RGB-D (Song, Lichtenberg and Xiao, 2015; with frames of Silberman et al., Janoch et al. and Xiao et al.)",
    {
        "images": Remote(f"{_HOST}/SUNRGBD.zip", None, b"PK"),
        "boxes": Remote(f"{_HOST}/SUNRGBDMeta2DBB_v2.mat", None, b"MATLAB"),
        "toolbox": Remote(f"{_HOST}/SUNRGBDtoolbox.zip", "18d22e1761d36352f37232cba102f91f"),
    },
    convert,
)

if __name__ == "__main__":
    main(SOURCE)
