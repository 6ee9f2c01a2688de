import json
import shutil
import subprocess
import sys

import pytest
from PIL import Image

from dhd_jax import Detector
from dhd_jax.data.finder import walk
from tests.support import editing_json


def test_help_does_not_import_jax():
    code = "import sys, atexit; atexit.register(lambda: print('jax' in sys.modules)); import dhd_jax.__main__"
    out = subprocess.run(
        [sys.executable, "-c", code, "train", "--help"], capture_output=True, text=True, check=True
    ).stdout
    assert "--learning-rate" in out and out.endswith("False\n")


def test_one_bad_image_among_a_thousand_is_named_and_the_rest_are_written(dhd, trained, rooms, tmp_path):
    (photos := tmp_path / "my photos").mkdir()
    for number in range(1000):
        shutil.copy(rooms / "images/val_00000.jpg", photos / f"é {number}.JPG")
    (photos / "é 500.JPG").write_bytes((photos / "é 500.JPG").read_bytes()[:900])
    (photos / "Thumbs.db").write_text("x")
    result = dhd("predict", trained, photos, "--out", tmp_path / "out", "--min-score", 0.999)
    assert result.status == 1 and "é 500.JPG: damaged image" in result.err
    assert len(walk(tmp_path / "out", (".jpg",))) == 999


def test_detections_carry_the_users_ids_and_the_original_pixels(dhd, trained, rooms, tmp_path):
    Image.open(rooms / "images/val_00000.jpg").resize((640, 480)).save(photo := tmp_path / "big.bmp")
    assert dhd("predict", trained, photo, "--out", tmp_path / "out", "--min-score", 0).status == 0
    records, found = json.loads((tmp_path / "out/detections.json").read_text()), Detector.load(trained)(photo, 0)
    ids = {
        category["name"]: category["id"]
        for category in json.loads((rooms / "annotations/val.json").read_text())["categories"]
    }
    x1, y1, x2, y2 = found.boxes[0]
    assert len(records) == len(found) > 0 and records[0]["bbox"] == pytest.approx([x1, y1, x2 - x1, y2 - y1], abs=0.02)
    assert all(
        record["file_name"] == "big.bmp" and record["category_id"] == ids[record["category"]] for record in records
    )


def test_photos_are_never_overwritten_and_equal_names_stay_apart(dhd, trained, rooms, tmp_path):
    photos = [tmp_path / folder / "x.jpg" for folder in "ab"]
    for photo in photos:
        photo.parent.mkdir()
        shutil.copy(rooms / "images/val_00000.jpg", photo)
    result = dhd("predict", trained, photos[0], "--out", photos[0].parent)
    assert result.status == 1 and "left alone" in result.err and photos[0].read_bytes() == photos[1].read_bytes()
    for _ in range(2):
        assert dhd("predict", trained, *photos, "--out", tmp_path / "out").status == 0
    assert len(walk(tmp_path / "out", (".jpg",))) == 2


def test_weights_and_config_suffice_and_damage_to_them_is_named(dhd, trained, rooms, tmp_path):
    command = "predict", tmp_path, rooms / "images/val_00000.jpg", "--out", tmp_path / "out"
    assert dhd(*command).refused(tmp_path, "no config.json")
    config, weights = (shutil.copy(trained / name, tmp_path) for name in ("config.json", "student.safetensors"))
    assert dhd(*command).status == 0
    with editing_json(tmp_path / "config.json") as stored:
        stored["width"] = 24
    assert dhd(*command).refused("do not fit")
    with editing_json(tmp_path / "config.json") as stored:
        stored["format"] = 2
    assert dhd(*command).refused(config, "format 2", "upgrade")
    shutil.copy(trained / "config.json", tmp_path)
    (tmp_path / "student.safetensors").write_bytes((trained / "student.safetensors").read_bytes()[:-99])
    assert dhd(*command).refused(weights, "damaged")


def test_eval_repeats_the_runs_scores_whatever_order_the_classes_have(dhd, trained, data, tmp_path):
    (data / "annotations/train.json").unlink()
    with editing_json(data / "annotations/val.json") as coco:
        for entry, key in [(c, "id") for c in coco["categories"]] + [(a, "category_id") for a in coco["annotations"]]:
            entry[key] = 50 - entry[key]
    for network, expected in json.loads((trained / "scores.json").read_text()).items():
        result = dhd("eval", trained, data, "--network", network, "--json", tmp_path / "scores.json")
        assert json.loads((tmp_path / "scores.json").read_text()) == expected and expected["map"] > 0
        assert f"mAP {expected['map']:.1f} (AP50, area) on 5 images" in result.out
    bare = shutil.copytree(trained, tmp_path / "bare", ignore=shutil.ignore_patterns("run.json", "checkpoints"))
    assert "on 5 images" in dhd("eval", bare, data).out
    assert dhd("eval", trained, data, "--split", "nope").refused("no split 'nope'")
