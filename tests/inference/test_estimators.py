import json
import shutil

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from dhd_jax.data.depth import read_depth
from dhd_jax.evaluation.depth_error import depth_errors
from dhd_jax.inference.estimators import load_estimator
from dhd_jax.inference.stored import load_trained
from experiments import depth_train
from tests.support import MICRO, editing_json, rows_of


def test_dhd_depth_writes_the_millimetres_that_the_run_was_scored_on(dhd, depth_run, rooms, tmp_path):
    photos = sorted((rooms / "images").glob("val_*"))
    (tmp_path / "broken.jpg").write_text("x")
    result = dhd("depth", tmp_path / "broken.jpg", *photos, "--model", depth_run, "--out", tmp_path / "out")
    assert result.status == 1 and "broken.jpg" in result.err and "5 maps of millimetres" in result.err
    pairs = [
        [read_depth(folder / f"{photo.stem}.png") for folder in (tmp_path / "out", rooms / "depth")] for photo in photos
    ]
    errors = depth_errors((found.metres, true.metres * true.valid) for found, true in pairs)
    assert errors.abs_rel == pytest.approx(
        json.loads((depth_run / "scores.json").read_text())["estimator"]["abs_rel"], abs=1e-3
    )
    assert errors.abs_rel < depth_errors((np.full_like(true.metres, np.e), true.metres) for _, true in pairs).abs_rel


def test_order_and_size_hold_through_batches_of_mixed_shapes(depth_run, rooms):
    estimator, photos = (
        load_estimator(depth_run),
        [Image.open(path) for path in sorted((rooms / "images").iterdir())[:10]],
    )
    photos[9] = photos[9].resize((40, 41))
    for photo, together in zip(photos, estimator(photos), strict=True):
        assert together.shape == photo.size[::-1]
        assert_allclose(together, next(estimator([photo])), rtol=0.01)


def test_runs_of_the_wrong_kind_and_sensor_depth_in_the_way_are_named(dhd, depth_run, trained, data, tmp_path):
    photo, before = data / "images/val_00000.jpg", (data / "depth/val_00000.png").read_bytes()
    assert dhd("predict", depth_run, photo, "--out", tmp_path).refused("estimator alone")
    assert dhd("depth", photo, "--model", trained, "--out", tmp_path).refused("no estimator")
    assert "left alone" in dhd("depth", photo, "--model", depth_run, "--out", data / "depth").err
    assert (data / "depth/val_00000.png").read_bytes() == before


def test_an_estimator_trains_on_frames_with_no_boxes(dhd, data, tmp_path):
    for split in "train", "val":
        with editing_json(data / f"annotations/{split}.json") as coco:
            coco["annotations"] = coco["categories"] = []
    options = (
        "--backbone=resnet10_slim",
        "--weights=none",
        "--short-side=32",
        "--long-side=32",
        "--width=8",
        "--crf=false",
    )
    result = dhd(data, "--out", tmp_path / "run", "--steps=2", *options, entry=depth_train.main)
    assert result.status == 0 and "on 5 val frames" in result.err and len(rows_of(tmp_path / "run")) == 2


def test_estimated_depth_teaches_a_detector_on_data_that_has_none(dhd, depth_run, data, tmp_path):
    shutil.rmtree(data / "depth")
    command = "train", data, "--out", tmp_path / "run", *MICRO, "--estimate-depth", depth_run
    assert dhd(*command, "--encoding=hha").refused("never as HHA")
    assert dhd(*command, "--method=rgb").refused("no use")
    assert dhd(*command).status == 0
    config = load_trained(tmp_path / "run").model.config
    assert (config.method, config.encoding) == ("dhd", "relief") and rows_of(tmp_path / "run")[-1]["transfer"] > 0
    assert dhd(*command[:-2], "--method=dhd").refused("no training frame has depth")
