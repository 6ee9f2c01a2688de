"""Reading and writing video, a frame at a time."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from fractions import Fraction
from pathlib import Path

import av
from PIL import Image, ImageOps

from dhd_jax.errors import InputError
from dhd_jax.files import replacing
from dhd_jax.report.pictures import SIGNATURE

# FFmpeg would also follow playlists, to other files and to the network.
_CONTAINERS = {"format_whitelist": "mov,matroska,avi,mpeg,mpegts,mpegvideo,asf"}
_TICK = Fraction(1, 90_000)


def read_video(path: Path) -> Iterator[tuple[Image.Image, float]]:
    """Each frame as it is meant to be shown, and its seconds from the first."""
    try:
        with path.open("rb") as file, av.open(file, "r", options=_CONTAINERS) as container:
            if not container.streams.video:
                raise InputError(f"{path}: holds no video stream")
            stream, start, count = container.streams.video[0], None, 0
            for count, frame in enumerate(container.decode(stream), 1):
                time = (count - 1) / float(stream.guessed_rate or 25) if frame.time is None else frame.time
                start = time if start is None else start
                width = round(frame.width * (stream.sample_aspect_ratio or 1))
                yield frame.to_image(width=width, height=frame.height).rotate(frame.rotation, expand=True), time - start
            if not count:
                raise InputError(f"{path}: holds no frames")
    except (av.FFmpegError, OSError) as error:
        raise InputError(f"{path}: not a readable video: {error.strerror}") from error


def _is_ours(path: Path) -> bool:
    with suppress(av.FFmpegError), path.open("rb") as file, av.open(file, "r", options=_CONTAINERS) as container:
        return container.metadata.get("comment") == SIGNATURE
    return False


@contextmanager
def video_writer(path: Path) -> Iterator[Callable[[Image.Image, float], None]]:
    """Yields `write(picture, seconds)` for an H.264 MP4. Any other content already at `path` is an error."""
    if path.exists() and path.stat().st_size and not _is_ours(path):
        raise InputError(f"{path}: exists and was not drawn by dhd, so it is left alone; choose another --out")
    with replacing(path) as partial, partial.open("wb") as file, av.open(file, "w", "mp4") as container:
        container.metadata["comment"] = SIGNATURE
        stream = container.add_stream("libx264", options={"preset": "veryfast"})
        stream.pix_fmt, stream.time_base, stream.codec_context.time_base = "yuv420p", _TICK, _TICK
        last = -1

        def write(picture: Image.Image, seconds: float) -> None:
            nonlocal last
            if last < 0:  # H.264 needs even sides.
                stream.width, stream.height = (side + side % 2 for side in picture.size)
            frame = av.VideoFrame.from_image(ImageOps.pad(picture, (stream.width, stream.height)))
            frame.pts = last = max(round(seconds / _TICK), last + 1)
            frame.time_base = _TICK
            container.mux(stream.encode(frame))

        yield write
        container.mux(stream.encode())
