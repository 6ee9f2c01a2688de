import shutil
import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

from dhd_jax.data.alignment import edge_maps, register
from dhd_jax.data.depth import read_depth
from dhd_jax.data.images import read_rgb
from dhd_jax.data.rooms import render_room
from tests.support import MICRO, editing_json, finish, opened, start


def snapshot(root):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def change_depth(data, change):
    for path in (data / "depth").iterdir():
        Image.fromarray(np.uint16(change(np.asarray(Image.open(path))))).save(path)


def test_a_sound_data_set_passes_unchanged_and_is_drawn(dhd, data, tmp_path):
    before = snapshot(data)
    result = dhd("check", data, "--out", tmp_path / "sheet.png")
    assert result.status == 0 and "HHA suits" in result.out and "holes take up 0.0%" in result.out
    assert snapshot(data) == before
    assert Image.open(tmp_path / "sheet.png").width > 5 * 400


def test_every_problem_is_reported_at_once_and_training_refuses(dhd, data, tmp_path):
    (data / "images/train_00000.jpg").unlink()
    (data / "images/train_00001.jpg").write_text("<html>")
    (data / "images/train_00002.jpg").write_bytes((data / "images/train_00002.jpg").read_bytes()[:1500])
    Image.new("L", (128, 96)).save(data / "depth/train_00003.png")
    Image.new("I;16", (128, 96)).save(data / "depth/train_00004.png")
    Image.new("I;16", (96, 96), 2000).save(data / "depth/train_00005.png")
    Image.new("RGB", (64, 48)).save(data / "images/train_00006.jpg")
    shutil.copy(data / "images/train_00007.jpg", data / "images/val_00000.jpg")
    with editing_json(data / "annotations/val.json") as coco:
        coco["categories"][0]["name"] = "[red]\x1b[2J"
        for annotation, bbox in zip(coco["annotations"], ([5, 5, 0, 9], [500, 5, 9, 9], [100, 5, 90, 9]), strict=False):
            annotation["bbox"] = bbox
        coco["annotations"][4]["category_id"] = 99
    result = dhd("check", data)
    lines = result.out.splitlines()
    for name, cause in {
        "train_00000.jpg": "no such image", "train_00001.jpg": "not an image", "train_00002.jpg": "truncated",
        "train_00003.png": "8-bit", "train_00004.png": "no measurement", "train_00005.png": "cannot be aligned",
        "train_00006.jpg": "annotated at 128x96", "train_00007.jpg": "several splits", "(5, 5, 5, 14)": "empty",
        "(500, 5, 509, 14)": "outside the image", "val_0000": "clipped", "val.json": "category 99",
    }.items():  # fmt: skip
        assert any(name in line and cause in line for line in lines), name
    assert result.status == 1 and "[red]\\x1b[2J" in result.out
    assert dhd("train", data, "--out", tmp_path / "run", *MICRO).refused("dhd check")
    assert not (tmp_path / "run").exists()


def test_wrong_units_are_named(dhd, data):
    with editing_json(data / "camera.json") as camera:
        camera["depth_unit"] = "m"
    assert "millimetres are read as metres" in dhd("check", data).out
    hha = "hha", data / "depth/val_00000.png", "--camera", data / "camera.json", "--out", data / "hha.png"
    assert dhd(*hha).refused("val_00000.png", "millimetres are read as metres")
    with editing_json(data / "camera.json") as camera:
        camera["depth_unit"] = "mm"
    change_depth(data, lambda depth: depth // 1000)
    assert "metres are read as millimetres" in dhd("check", data).out
    change_depth(data, np.zeros_like)
    assert dhd(*hha).refused("no measurement")


def test_depth_that_pairs_with_no_image_or_is_a_jpeg_is_not_overlooked(dhd, data):
    for path in list((data / "depth").iterdir()):
        path.rename(path.with_name(f"d{path.name}"))
    assert "name each by its image's stem" in dhd("check", data).out
    shutil.copy(data / "images/val_00000.jpg", data / "depth")
    assert "val_00000.jpg: an 8-bit or colour picture" in dhd("check", data).out


def test_close_range_and_unknown_cameras_get_relief(dhd, data):
    change_depth(data, lambda depth: depth // 7)
    assert "nearer than 1.22 m" in dhd("check", data).out
    (data / "camera.json").unlink()
    result = dhd("check", data)
    assert result.status == 0 and "relief encoding suits" in result.out and "no camera" in result.out


@pytest.mark.parametrize("pitch", [55, 90])
def test_downward_views_get_relief_unless_gravity_is_given(pitch, dhd, data, rng):
    for path in (data / "depth").iterdir():
        room = render_room(rng, (128, 96), pitch)
        Image.fromarray(np.uint16(2000 * room.depth)).save(path)
        Image.fromarray(room.rgb).save(data / "images" / f"{path.stem}.jpg")
    assert "looks down" in dhd("check", data).out
    with editing_json(data / "camera.json") as camera:
        camera["gravity"] = [0, np.cos(np.radians(pitch)), np.sin(np.radians(pitch))]
    assert "HHA suits" in dhd("check", data).out


def test_depth_of_a_wider_field_of_view_is_refused(dhd, data, tmp_path):
    for path in (data / "images").iterdir():
        ImageOps.crop(Image.open(path), (16, 12)).resize((128, 96)).save(path)
    assert dhd("train", data, "--out", tmp_path / "run", *MICRO).refused(
        "not aligned", "zoomed by 1.3", "field of view"
    )


@pytest.mark.parametrize("count", [1, 4, 24])
def test_real_frames_are_aligned_until_their_colour_is_cropped(count, real_data):
    frames = opened(real_data / "nyud").splits["val"][:240:10]
    views = [(read_rgb(frame.image), read_depth(frame.depth).metres) for frame in frames]
    for first in range(0, 24, count):
        assert not register([edge_maps(*view) for view in views[first : first + count]]).misaligned
    assert register(
        [edge_maps(ImageOps.crop(rgb, (77, 58)), depth) for rgb, depth in views[: max(count, 8)]]
    ).misaligned


def test_input_past_the_limits_is_refused_under_a_memory_cap(data):
    def declare_size(path, side):
        png = bytearray(path.read_bytes())
        png[16:24] = struct.pack(">II", side, side)
        png[29:33] = struct.pack(">I", zlib.crc32(png[12:29]))
        return png

    depth = data / "depth/train_00000.png"
    (data / "images/train_00001.jpg").write_bytes(declare_size(depth, 12_000))
    (data / "images/train_00002.jpg").write_bytes(declare_size(depth, 90_000))
    depth.write_bytes(declare_size(depth, 6_000))
    with editing_json(data / "annotations/train.json") as coco:
        coco["annotations"] += [{"image_id": 4, "category_id": 1, "bbox": [1, 1, 9, 9]}] * 2001
    with (data / "annotations/val.json").open("r+") as file:
        file.truncate(2**33)
    result = finish(
        start("check", data, before="import resource; resource.setrlimit(resource.RLIMIT_DATA, (2**31, 2**31))")
    )
    assert result.out.count("limit of 120 megapixels") == 2, result.err
    assert all(limit in result.out for limit in ("of 20 megapixels", "limit is 2000", "limit of 1024 MiB"))
