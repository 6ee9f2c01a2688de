import json
from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from dhd_jax import InputError
from dhd_jax.data import encoding
from dhd_jax.data.depth import read_depth
from dhd_jax.geometry.camera import Camera
from tests.support import editing_json, opened

METRES = np.float32([[1, 1, 0, 0, 4, 4]] * 2)
ROS = """image_width: 256
image_height: 192
camera_matrix:
  rows: 3
  cols: 3
  data: [200, 0, 127.5, 0, 220., 95.5, 0, 0, 1]
"""


def save(path, array):
    np.save(path, array) if path.suffix == ".npy" else Image.fromarray(array).save(path)


@pytest.mark.parametrize(
    ("name", "array", "unit"),
    [
        ("a.png", np.uint16(1000 * METRES), None),
        ("a.png", np.uint16(np.where(METRES, 4000 * METRES, 65535)), 0.00025),
        ("a.TIFF", np.uint16(1000 * METRES), None),
        ("a.tif", np.where(METRES, METRES, np.nan), None),
        ("a.npy", np.where(METRES, METRES, np.inf)[..., None].astype(np.float16), None),
        ("a.npy", np.where(METRES, 1000 * METRES, -1).astype(">i4"), None),
    ],
)
def test_every_container_gives_metres_with_holes_filled_from_the_nearest_pixel(name, array, unit, tmp_path):
    save(tmp_path / name, array)
    metres, valid = read_depth(tmp_path / name, unit=unit)
    assert_allclose(metres, [[1, 1, 1, 4, 4, 4]] * 2, 1e-6)
    assert_array_equal(valid, METRES > 0)


@pytest.mark.parametrize(
    ("name", "array", "cause"),
    [
        ("a.png", np.uint8(METRES), "8-bit"),
        ("a.npy", np.ones((4, 4, 3)), "one channel"),
        ("a.npy", np.array([{}]), "of numbers"),
    ],
)
def test_what_cannot_be_depth_is_refused(name, array, cause, tmp_path):
    save(tmp_path / name, array)
    with pytest.raises(InputError, match=f"{name}.*{cause}"):
        read_depth(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "text", "unit"),
    [
        ("camera_info.yaml", ROS, None),
        (
            "camera.yml",
            "width: 128\nheight: 96\nK: [100, 0, 63.5, 0, 110, 47.5, 0, 0, 1]\ndepth_unit: 1e-3\n---\n",
            0.001,
        ),
        (
            "camera.json",
            '{"fx": 100, "fy": "110", "ppx": 63.5, "ppy": 47.5, "depth_scale": 0.0001, "coeffs": [0]}',
            0.0001,
        ),
    ],
)
def test_ros_and_realsense_cameras(name, text, unit, data):
    (data / "camera.json").unlink()
    (data / name).write_text(text)
    frame = opened(data).splits["val"][0]
    assert (frame.camera, frame.depth_unit) == (Camera(100, 110, 63.5, 47.5, (128, 96)), unit)


def test_cameras_may_differ_by_image(data):
    (data / "cameras").mkdir()
    (data / "cameras/val_00001.json").write_text(json.dumps({"gravity": [0, 0, 1]}))
    with editing_json(data / "annotations/val.json") as coco:
        coco["images"][0]["camera"] = {"fx": 50, "fy": 50, "cx": 60, "cy": 40}
    own, tilted, shared = (frame.camera for frame in opened(data).splits["val"][:3])
    assert own == Camera(50, 50, 60, 40, (128, 96)) and tilted == replace(shared, gravity=(0, 0, 1))


def test_depth_at_half_the_resolution_gives_the_same_hha(data):
    full = np.asarray(encoding.encode_frame(opened(data).splits["val"][0], "hha").reduce(2), int)
    path = data / "depth/val_00000.png"
    Image.open(path).resize((64, 48), Image.Resampling.NEAREST).save(path)
    half = np.asarray(encoding.encode_frame(opened(data).splits["val"][0], "hha"))
    assert (np.median(abs(half - full), axis=(0, 1)) <= [1, 6, 2]).all()


def test_the_cache_is_keyed_on_depth_mask_camera_and_encoder(data, monkeypatch, tmp_path):
    monkeypatch.setenv("DHD_CACHE", str(tmp_path / "cache"))
    calls, encode = [], encoding.encode_depth
    monkeypatch.setattr(encoding, "encode_depth", lambda *inputs: calls.append(1) or encode(*inputs))
    frame, other = opened(data).splits["val"][:2]

    def encodings(frame, name="hha"):
        before = len(calls)
        assert_array_equal(encoding.cached_encoding(frame, name), encoding.cached_encoding(frame, name))
        return len(calls) - before

    assert [encodings(frame), encodings(frame), encodings(frame, "relief")] == [1, 0, 1]
    for change in {"raw_depth": other.depth}, {"camera": replace(frame.camera, fx=99)}, {"depth_unit": 0.002}:
        assert encodings(replace(frame, **change)) == 1
    for path in (tmp_path / "cache").rglob("*.npz"):
        path.write_bytes(path.read_bytes()[:200])
    assert encodings(frame) == 1
    frame.depth.write_bytes(other.depth.read_bytes())
    assert encodings(frame) == 1
    monkeypatch.setattr(encoding, "_encoder_digest", lambda: b"another")
    assert encodings(frame) == 1
