import io
import shutil
import tarfile
from functools import partial

import h5py
import numpy as np
import pytest
import scipy.io
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from data_prep import nyud, sunrgbd, voc
from data_prep.command import main
from dhd_jax.data.depth import read_depth
from dhd_jax.data.images import read_rgb
from dhd_jax.data.rooms import render_room
from experiments.public_data import eval_main, train_main
from tests.support import MICRO, opened


def objects(dataset, frame):
    return [(dataset.classes[label].name, *box) for label, box in zip(frame.labels, frame.boxes.tolist(), strict=True)]


@pytest.fixture
def nyud_files(tmp_path, rng):
    room = render_room(rng, (640, 480))
    labels, instances = np.zeros((480, 640), np.uint16), np.zeros((480, 640), np.uint8)
    for label, instance, rows, columns in (
        (5, 1, (100, 200), (0, 90)),
        (5, 2, (200, 300), (60, 160)),
        (157, 1, (300, 480), (300, 500)),
        (21, 1, (0, 90), (0, 640)),
    ):
        labels[slice(*rows), slice(*columns)], instances[slice(*rows), slice(*columns)] = label, instance
    arrays = {
        "images": room.rgb,
        "depths": room.depth,
        "rawDepths": room.depth * (labels != 157),
        "labels": labels,
        "instances": instances,
    }
    with h5py.File(tmp_path / "labeled.mat", "w", userblock_size=512) as file:
        for name, array in arrays.items():
            file[name] = np.stack([array.T, array[::-1].T, array[:, ::-1].T])
    scipy.io.savemat(tmp_path / "splits.mat", {"trainNdxs": [[2], [3]], "testNdxs": [[1]]})
    return room, {"labeled": tmp_path / "labeled.mat", "splits": tmp_path / "splits.mat"}


def test_nyud_is_cropped_and_its_instances_become_boxes(dhd, nyud_files, tmp_path):
    room, files = nyud_files
    options = [f"--{option}={path}" for option, path in files.items()]
    assert dhd("--out", tmp_path / "out", *options, entry=partial(main, nyud.SOURCE)).status == 0
    dataset = opened(tmp_path / "out")
    [frame] = dataset.splits["test"]
    assert objects(dataset, frame) == [
        ("bed", 260, 255, 460, 425),
        ("chair", 0, 55, 50, 155),
        ("chair", 20, 155, 120, 255),
    ]
    assert_array_equal(read_rgb(frame.image), room.rgb[45:470, 40:600])
    metres, valid = read_depth(frame.depth, frame.raw_depth)
    assert_allclose(metres, room.depth[45:470, 40:600], atol=6e-4)
    assert (~valid).sum() == 200 * 170 and (frame.camera.cx, frame.camera.cy) == (284.5824, 207.7362)
    assert dhd("--out", tmp_path, *options, entry=partial(main, nyud.SOURCE)).refused("already holds other files")


def test_one_command_downloads_prepares_and_trains(dhd, nyud_files, publish, server):
    mirror = publish(nyud.SOURCE, **nyud_files[1])
    trained = dhd(mirror, *MICRO, "--method=rgb", "--steps=2", entry=partial(train_main, nyud.SOURCE))
    scored = dhd(mirror, entry=partial(eval_main, nyud.SOURCE))
    assert "on 1 test frames" in trained.err and scored.out == trained.out and len(server.starts) == 2


def test_nyud_classes_have_their_official_numbers(real_data):
    names = scipy.io.loadmat(real_data / "nyud_meta/classMapping40.mat", simplify_cells=True)["allClassName"]
    assert {name: names[number - 1].replace(" ", "_") for name, number in nyud.CLASSES.items()} == {
        n: n for n in nyud.CLASSES
    }


def test_sunrgbd_from_a_real_frame_and_the_official_split(dhd, real_data, publish, tmp_path):
    split = scipy.io.loadmat(real_data / "sunrgbd/meta/allsplit.mat", simplify_cells=True)
    folders = [
        path.partition("SUNRGBD/")[2] for path in (split["alltrain"][0], split["alltrain"][3000], split["alltest"][0])
    ]
    kind = [("classname", "O"), ("gtBb2D", "O")]
    labelled = [[("tv", [11, 21, 30, 40]), ("sofa_chair", [1, 1, 9, 9])], [], [("bed", [1.5, 1, 100, 50])]]
    entries = []
    for folder, boxes in zip(folders, labelled, strict=True):
        shutil.copytree(
            real_data / "sunrgbd/img_0063", tmp_path / "all/SUNRGBD" / folder, copy_function=shutil.copyfile
        )
        entries.append(
            (
                f"/n/fs/sun3d/data/SUNRGBD/{folder}/image/img_0063.jpg",
                np.array(boxes, kind) if boxes else np.zeros((0, 0)),
            )
        )
    scipy.io.savemat(
        tmp_path / "boxes.mat", {"SUNRGBDMeta2DBB": np.array(entries, [("rgbpath", "O"), ("groundtruth2DBB", "O")])}
    )
    shutil.make_archive(tmp_path / "images", "zip", tmp_path / "all")
    shutil.make_archive(tmp_path / "toolbox", "zip", real_data / "sunrgbd", "meta")
    mirror = publish(
        sunrgbd.SOURCE, images=tmp_path / "images.zip", boxes=tmp_path / "boxes.mat", toolbox=tmp_path / "toolbox.zip"
    )
    assert dhd(mirror, entry=partial(main, sunrgbd.SOURCE)).status == 0
    dataset = opened(tmp_path / "datasets/sunrgbd")
    frames = dataset.splits["train"] + dataset.splits["test"]
    assert [objects(dataset, frame) for frame in frames] == [[("tv", 10, 20, 40, 60)], [], [("bed", 0.5, 0, 100.5, 50)]]
    metres, valid = read_depth(frames[0].depth, frames[0].raw_depth)
    assert (np.median(metres), valid.mean(), frames[0].camera.cx) == pytest.approx((1.958, 0.677, 276.9258), abs=1e-3)
    checked = dhd("check", dataset.root).out  # This frame really is a little off, which must not stop training.
    assert "not aligned" in checked and "0 errors" in checked


def test_voc_archives_convert_and_cannot_write_outside_their_folder(dhd, publish, tmp_path):
    Image.new("RGB", (20, 10)).save(photo := io.BytesIO(), "JPEG")
    xml = b"""<annotation><object><name>cat</name><difficult>1</difficult>
        <bndbox><xmin>2</xmin><ymin>3</ymin><xmax>9</xmax><ymax>8</ymax></bndbox></object></annotation>"""
    for name, prefix in ("trainval", "VOCdevkit/VOC2007"), ("test", "../../../escaped"):
        with tarfile.open(tmp_path / name, "w") as tar:
            link = tarfile.TarInfo(f"{prefix}/JPEGImages/link.jpg")
            link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "escaped")
            tar.addfile(link)
            for path, content in (f"JPEGImages/{name}.jpg", photo.getvalue()), (f"Annotations/{name}.xml", xml):
                member = tarfile.TarInfo(f"{prefix}/{path}")
                member.size = len(content)
                tar.addfile(member, io.BytesIO(content))
    mirror = publish(voc.SOURCE, trainval=tmp_path / "trainval", test=tmp_path / "test")
    assert dhd(mirror, entry=partial(main, voc.SOURCE)).status == 0
    dataset = opened(tmp_path / "datasets/voc")
    for [frame] in dataset.splits["train"], dataset.splits["test"]:
        assert objects(dataset, frame) == [("cat", 1, 2, 9, 8)] and frame.kinds.tolist() == [1]
    assert not list(tmp_path.rglob("escaped")) and not list(tmp_path.rglob("link.jpg"))
