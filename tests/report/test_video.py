import json
from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image

from dhd_jax import Detector
from dhd_jax.report.video import read_video

MILLISECONDS = [0, 40, 80, 200, 240, 280, 320, 360, 500, 540, 580]


def film(path, photos, rotation=0):
    with av.open(path, "w") as container:
        stream = container.add_stream("png", rate=25)
        stream.width, stream.height = photos[0].size
        stream.pix_fmt = "rgb24"
        stream.set_display_rotation(rotation)
        for photo, moment in zip(photos, MILLISECONDS, strict=False):
            frame = av.VideoFrame.from_image(photo)
            frame.pts, frame.time_base = moment // 40, Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def test_a_sideways_film_of_odd_size_and_uneven_pace_gives_its_frames_detections(dhd, trained, rooms, tmp_path):
    photos = [Image.open(path).resize((127, 95)) for path in sorted((rooms / "images").iterdir())[:11]]
    source = film(tmp_path / "clip.MOV", [photo.rotate(90, expand=True) for photo in photos], rotation=-90)
    for _ in range(2):
        assert dhd("predict", trained, source, "--out", tmp_path / "out", "--min-score", 0).status == 0
    records = json.loads((tmp_path / "out/detections.json").read_text())
    for number, found in enumerate(Detector.load(trained)(photos, 0)):
        assert [record["score"] for record in records if record["frame"] == number] == pytest.approx(
            found.scores, abs=1e-4
        )
    drawn = list(read_video(tmp_path / "out/clip.MOV.mp4"))
    assert [seconds for _, seconds in drawn] == pytest.approx(np.array(MILLISECONDS) // 40 * 0.04)
    assert drawn[0][0].size == (508, 380)


def test_what_is_not_a_video_is_named_and_a_users_video_is_left_alone(dhd, trained, rooms, tmp_path):
    source = film(tmp_path / "a.mp4", [Image.open(rooms / "images/val_00000.jpg")])
    before = source.read_bytes()
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile a.mp4\n")
    (tmp_path / "cut.mp4").write_bytes(before[:500])
    result = dhd("predict", trained, source, "--out", tmp_path)
    assert result.status == 1 and "left alone" in result.err and source.read_bytes() == before
    result = dhd("predict", trained, tmp_path / "list.mp4", tmp_path / "cut.mp4", source, "--out", tmp_path / "out")
    assert result.status == 1 and "list.mp4: not a readable video" in result.err and "cut.mp4: not a" in result.err
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"a.mp4", "detections.json"}
