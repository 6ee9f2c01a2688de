"""What users call, each in a new process with a warm compilation cache; and HHA. Needs the full install."""

import json
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from benchmarks.inputs import lifelike_params
from benchmarks.timing import race, report
from dhd_jax.config import PRESETS
from dhd_jax.data.dataset import Category
from dhd_jax.data.rooms import FURNITURE, render_room, room_camera, write_rooms
from dhd_jax.geometry.encode import encode_depth
from dhd_jax.inference.stored import save_config, save_weights
from dhd_jax.models.detectors import Student

_SIZE = 560, 425
_API = """import sys, pathlib, dhd_jax
dhd_jax.tune_process()
dhd_jax.Detector.load(sys.argv[1])(sorted(pathlib.Path(sys.argv[2]).iterdir()))"""
_PEAK = """import resource, subprocess, sys
subprocess.run([sys.executable, *sys.argv[1:]], check=True, capture_output=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def hha() -> None:
    depth = render_room(np.random.default_rng(0), _SIZE).depth
    encode = partial(encode_depth, depth, depth > 0, room_camera(_SIZE))
    encode()
    report("HHA at 560x425", race(encode, rounds=9)[0])


def _time(case: str, *arguments: object, runs: int, images: int = 0) -> None:
    """The fastest of `runs`. A small process stands in between, or the peak would start from this one's."""
    seconds = []
    for _ in range(runs):
        began = time.perf_counter()
        peak = int(subprocess.check_output([sys.executable, "-S", "-c", _PEAK, *map(str, arguments)]))
        seconds.append(time.perf_counter() - began)
    rate = f"{images / min(seconds):.1f} images/s; " if images else ""
    report(case, min(seconds), note=f"{rate}peak {peak / 1024:.0f} MiB")


def _repeated(rooms: Path, root: Path, count: int) -> Path:
    """A data set of `count` links to a few rooms."""
    coco = json.loads((rooms / "annotations/val.json").read_text())
    images, annotations = [], []
    for folder in "images", "annotations":
        (root / folder).mkdir(parents=True)
    for index in range(count):
        image = coco["images"][index % len(coco["images"])]
        os.link(rooms / "images" / image["file_name"], root / "images" / f"{index}.jpg")
        images.append(image | {"id": index, "file_name": f"{index}.jpg"})
        annotations += [box | {"image_id": index} for box in coco["annotations"] if box["image_id"] == image["id"]]
    (root / "annotations/val.json").write_text(json.dumps(coco | {"images": images, "annotations": annotations}))
    return root


def run(preset: str, counts: list[int]) -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, config = Path(name), replace(PRESETS[preset], method="dhd")
        write_rooms(folder / "rooms", {"val": 10}, _SIZE)
        save_config(folder, config)
        classes = [Category(*pair) for pair in enumerate(FURNITURE)]
        save_weights(folder, "student", lifelike_params(Student(config, len(classes))), classes)
        dhd, out = ("-m", "dhd_jax"), ("--out", folder / "out")
        _time("dhd --help", *dhd, "--help", runs=3)
        _time(
            f"{preset}: dhd predict, one photo",
            *dhd,
            "predict",
            folder,
            folder / "rooms/images/val_00000.jpg",
            *out,
            runs=4,
        )
        for count in counts:
            data, timed = (
                _repeated(folder / "rooms", folder / str(count), count),
                partial(_time, runs=1 + (count < 500), images=count),
            )
            timed(f"{preset}: dhd eval, {count} images", *dhd, "eval", folder, data)
            timed(f"{preset}: dhd predict, {count} images", *dhd, "predict", folder, data / "images", *out)
            timed(f"{preset}: Detector, {count} images", "-c", _API, folder, data / "images")
