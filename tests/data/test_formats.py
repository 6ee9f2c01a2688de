import codecs
import shutil
import unicodedata

import numpy as np
import pytest
from PIL import Image

from dhd_jax.data.dataset import Kind
from dhd_jax.data.findings import Findings
from dhd_jax.data.folder import open_dataset
from dhd_jax.data.images import read_rgb
from dhd_jax.ops.boxes import iou
from tests.data import layouts
from tests.support import editing_json, opened


def content(dataset):
    return {
        (split, frame.image.stem): (
            frame.boxes.round(2).tolist(),
            [dataset.classes[label].name for label in frame.labels],
            frame.depth.read_bytes(),
            frame.camera,
        )
        for split, frames in dataset.splits.items()
        for frame in frames
    }


def as_saved_on_other_systems(root):
    for path in list(root.rglob("*")):
        if path.is_dir():
            for stray in ".DS_Store", "Thumbs.db", "._train_00000.jpg", "._train.json", "._train_00000.xml":
                (path / stray).write_bytes(b"\0\5\x16\7")
        elif path.suffix in (".json", ".xml", ".txt", ".yaml"):
            path.write_bytes(codecs.BOM_UTF8 + b"\r\n" + path.read_bytes().replace(b"\n", b"\r\n\r\n") + b"\r\n")


@pytest.mark.parametrize("untidy", [False, True])
@pytest.mark.parametrize("layout", layouts.LAYOUTS)
def test_every_layout_gives_the_same_frames(layout, untidy, rooms, tmp_path):
    native = opened(rooms)
    layout(native, tmp_path)
    shutil.copy(rooms / "camera.json", tmp_path)
    if untidy:
        as_saved_on_other_systems(tmp_path)
    dataset = opened(tmp_path)
    assert content(dataset) == content(native)
    assert {category.name for category in dataset.classes} == {category.name for category in native.classes}


def test_ids_with_gaps_are_kept_and_splits_are_matched_by_name(data, rooms):
    for split, renumber in ("train", lambda id_: 7 * id_ - 7), ("val", lambda id_: 6 - id_):
        with editing_json(data / f"annotations/{split}.json") as coco:
            for category in coco["categories"]:
                category["id"] = renumber(category["id"])
                category["name"] += " " * (split == "val")
            for annotation in coco["annotations"]:
                annotation |= {"category_id": renumber(annotation["category_id"]), "iscrowd": 0.0}
    assert content(opened(data)) == content(opened(rooms))
    assert [category.id for category in opened(data).classes] == [0, 7, 14, 21, 28]


def test_names_match_across_accents_case_and_backslashes(data):
    (data / "images/sub").mkdir()
    (data / "images/val_00000.jpg").rename(data / "images/sub" / unicodedata.normalize("NFD", "salle à manger.JPG"))
    (data / "depth/val_00000.png").rename(data / "depth/salle à manger.PNG")
    with editing_json(data / "annotations/val.json") as coco:
        coco["images"][0]["file_name"] = "sub\\salle à manger.jpg"
    assert opened(data).splits["val"][0].depth == data / "depth/salle à manger.PNG"


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_boxes_drawn_on_a_sideways_photos_stored_pixels_turn_with_it(orientation, data):
    pixels, exif = np.zeros((96, 128), np.uint8), Image.Exif()
    pixels[8:24, 32:80], exif[0x0112] = 255, orientation
    Image.fromarray(pixels).save(data / "images/val_00000.jpg", exif=exif)
    (data / "depth/val_00000.png").unlink()
    with editing_json(data / "annotations/val.json") as coco:
        coco["annotations"] = [{"image_id": 1, "category_id": 1, "bbox": [32, 8, 48, 16]}]
    frame = opened(data).splits["val"][0]
    assert tuple(frame.boxes[0]) == read_rgb(frame.image).point(lambda value: value > 128).getbbox()


def test_voc_counts_pixels_from_one_inclusive_and_keeps_difficult_boxes(tmp_path):
    Image.new("RGB", (8, 8)).save(tmp_path / "a.png")
    box = """<object><name>x</name><difficult>{}</difficult>
        <bndbox><xmin>1</xmin><ymin>1</ymin><xmax>2</xmax><ymax>{}</ymax></bndbox></object>"""
    (tmp_path / "a.xml").write_text(f"<annotation>{box.format(0, 2)}{box.format(1, 4)}</annotation>")
    [frame] = opened(tmp_path).splits["train"]
    assert iou(*frame.boxes) == 0.5 and frame.kinds.tolist() == [Kind.OBJECT, Kind.DIFFICULT]


def test_real_voc_has_its_known_counts(real_data):
    kinds = np.concatenate([frame.kinds for frame in opened(real_data / "voc").splits["train"]])
    assert (len(kinds), (kinds == Kind.DIFFICULT).sum()) == (273, 38)


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("9 .5 .5 .1 .1", "class 9"),
        ("0 0,5 0,5 0,1 0,1", "decimal points"),
        ("0 50 50 9 9", "not pixels"),
        ("0 .5 .5", "3 numbers"),
    ],
)
def test_a_bad_yolo_line_is_named(line, cause, rooms, tmp_path):
    layouts.ultralytics_yolo(opened(rooms), tmp_path)
    (tmp_path / "labels/val/val_00001.txt").write_text(f"0 .1 .1 .4 .1 .2 .5\n{line}")
    open_dataset(tmp_path, findings := Findings())
    [error] = findings.errors
    assert "val_00001.txt, line 2" in error and cause in error


def test_held_out_frames_are_runs_of_neighbours(data):
    (data / "annotations/val.json").unlink()
    with editing_json(data / "annotations/train.json") as coco:
        coco["images"] += [
            {"id": 100 + n, "file_name": f"video{n}.jpg"} for n in np.random.default_rng(0).permutation(388).tolist()
        ]
    for n in range(388):
        (data / f"images/video{n}.jpg").symlink_to("train_00000.jpg")
    train, held, name = opened(data).divide()
    numbers = [int(frame.image.stem.removeprefix("video")) for frame in held]
    assert (name, len(train), len(held)) == ("held-out", 361, 39)
    assert (np.diff(numbers) != 1).sum() == 2
