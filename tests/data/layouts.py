"""Writes the frames of a data set again, in each layout that people have."""

import json
import shutil


def _put(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copyfile(source, target)


def _write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def _coco(dataset, root, annotations, images, depth, names, extra=()):
    for split, frames in dataset.splits.items():
        for frame in frames:
            _put(frame.image, root / images.format(names[split]) / frame.image.name)
            _put(frame.depth, root / depth.format(names[split]) / frame.depth.name)
        coco = json.loads((dataset.root / "annotations" / f"{split}.json").read_text())
        coco["categories"] = [*extra, *(category | {"supercategory": "all"} for category in coco["categories"])]
        _write(root / annotations.format(names[split]), json.dumps(coco, indent=1))


def official_coco(dataset, root):
    _coco(dataset, root, "annotations/instances_{}.json", "{}", "depth/{}", {"train": "train2017", "val": "val2017"})
    _write(root / "annotations/captions_val2017.json", "{}")


def roboflow_coco(dataset, root):
    parent = {"id": 0, "name": "all", "supercategory": "none"}
    _coco(dataset, root, "{}/_annotations.coco.json", "{}", "{}/depth", {"train": "train", "val": "valid"}, [parent])


def cvat_coco(dataset, root):
    _coco(dataset, root, "annotations/instances_{}.json", "images/{}", "depth", {"train": "Train", "val": "Validation"})


def _xml(dataset, frame):
    def box(x1, y1, x2, y2):
        return f"<bndbox><xmin>{x1 + 1}</xmin><ymin>{y1 + 1}</ymin><xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox>"

    objects = "\n".join(
        f"<object><part><name>leg</name>{box(1, 1, 5, 5)}</part>"
        f"<name>{dataset.classes[label].name}</name>{box(*corners)}</object>"
        for corners, label in zip(frame.boxes.tolist(), frame.labels, strict=True)
    )
    size = f"<size><width>{frame.size[0]}</width><height>{frame.size[1]}</height></size>"
    return f'<?xml version="1.0"?>\n<annotation><filename>{frame.image.name}</filename>{size}\n{objects}</annotation>'


def voc_devkit(dataset, root):
    home = root / "VOCdevkit/VOC2007"
    for split, frames in dataset.splits.items():
        _write(home / f"ImageSets/Main/{split}.txt", "\n".join(frame.image.stem for frame in frames))
        _write(home / f"ImageSets/Main/chair_{split}.txt", "000001 -1")
        for frame in frames:
            _put(frame.image, home / "JPEGImages" / frame.image.name)
            _put(frame.depth, home / "depth" / frame.depth.name)
            _write(home / "Annotations" / f"{frame.image.stem}.xml", _xml(dataset, frame))


def voc_beside(dataset, root):
    for split, frames in dataset.splits.items():
        for frame in frames:
            _put(frame.image, root / split / f"{frame.image.stem}.JPG")
            _put(frame.depth, root / split / f"{frame.image.stem}_depth.png")
            _write(root / split / f"{frame.image.stem}.xml", _xml(dataset, frame))


def _yolo(dataset, root, pattern):
    for split, frames in dataset.splits.items():
        for frame in frames:
            _put(frame.image, root / pattern.format(kind="images", split=split) / frame.image.name)
            _put(frame.depth, root / pattern.format(kind="depth", split=split) / frame.depth.name)
            lines = [
                f"{label} {(x1 + x2) / 2} {(y1 + y2) / 2} {x2 - x1} {y2 - y1}\n"
                for (x1, y1, x2, y2), label in zip(frame.boxes / (frame.size * 2), frame.labels, strict=True)
            ]
            _write(root / pattern.format(kind="labels", split=split) / f"{frame.image.stem}.txt", "".join(lines))


def ultralytics_yolo(dataset, root):
    _yolo(dataset, root, "{kind}/{split}")
    names = "".join(f"  {label}: {category.name}\n" for label, category in enumerate(dataset.classes))
    _write(root / "rooms.yaml", f"path: /moved/since\ntrain: images/train\nval: images/val\ntest:\nnames:\n{names}")


def roboflow_yolo(dataset, root):
    _yolo(dataset, root, "{split}/{kind}")
    names = [category.name for category in dataset.classes]
    _write(root / "data.yaml", f"train: ../train/images\nval: ../val/images\ntest: ../test/images\nnames: {names}\n")


LAYOUTS = official_coco, roboflow_coco, cvat_coco, voc_devkit, voc_beside, ultralytics_yolo, roboflow_yolo
