import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import load_file

from dhd_jax import InputError, make_config
from dhd_jax.inference.stored import load_trained
from dhd_jax.methods.common.objectives import detect_only
from dhd_jax.models.detectors import FCOS
from dhd_jax.models.parameters import initial_params, split_frozen
from dhd_jax.training.batches import Batches
from dhd_jax.training.loop import Stage, fit
from dhd_jax.training.step import Fixed
from tests.support import MICRO, counting_compiles, editing_json, micro_config, opened, rows_of


def test_a_run_keeps_its_record_and_both_stages_learn(trained):
    assert make_config(file=trained / "config.json") == micro_config()
    record, rows = json.loads((trained / "run.json").read_text()), rows_of(trained)
    assert record["classes"][0] == {"id": 1, "name": "table"} and "jax" in record["versions"]
    for stage in "teacher", "student":
        own = [row for row in rows if row["stage"] == stage]
        assert [row["step"] for row in own] == list(range(1, 41)) and own[-1]["images_per_second"] > 0
        assert np.mean([row["giou"] + row["focal"] for row in own[-8:]]) < 0.85 * (own[0]["giou"] + own[0]["focal"])
        assert next((trained / "tensorboard" / stage).iterdir()).stat().st_size > 40 * 100
    assert rows[-1]["offset_H"] > 0 and rows[-1]["offset_D"] > 0


def test_another_config_or_data_set_is_refused_with_the_difference(dhd, trained, data, tmp_path):
    run = shutil.copytree(trained, tmp_path / "run")
    command = "train", data, "--out", run, *MICRO
    assert dhd(*command, "--steps=80").refused("steps is 40 there and 80 here", "--init", "--teacher")
    moved = dhd(*command[:4])  # With no preset, a run's own settings hold.
    assert moved.status == 0 and "student: already trained" in moved.err
    shutil.copy(data / "depth/train_00001.png", data / "depth/train_00000.png")
    with editing_json(data / "annotations/train.json") as coco:
        coco["annotations"].pop()
    assert dhd(*command).refused("boxes differ", "depth maps differ")
    assert (run / "student.safetensors").read_bytes() == (trained / "student.safetensors").read_bytes()


def test_mistakes_are_refused_before_anything_is_written(dhd, trained, data, tmp_path):
    command = "train", data, "--out", tmp_path / "run", *MICRO
    assert dhd("train", data, "--out", data, *MICRO).refused(data, "not a run")
    assert dhd(*command, "--stepz=3").refused("--stepz")
    assert dhd(*command, "--batch-size=3").refused("2 devices")
    assert dhd(*command, "--width=24", "--teacher", trained).refused(trained, "another network")
    assert dhd(*command, "--method=rgb", "--init", trained).refused(trained, "another network")
    assert dhd(*command, "--weights", tmp_path / "no.safetensors").refused("no.safetensors")
    shutil.rmtree(data / "depth")
    assert dhd(*command, "--method=dhd").refused("no training frame has depth")
    assert not (tmp_path / "run").exists()


def test_a_new_run_goes_on_from_a_student_and_its_teacher_with_some_depth_missing(dhd, trained, data, tmp_path):
    for path in sorted((data / "depth").iterdir())[::2]:
        path.unlink()
    options = "--init", trained, "--teacher", trained, "--steps=4", "--learning-rate=1e-4"
    result = dhd("train", data, "--out", tmp_path / "run", *MICRO, *options)
    assert result.status == 0 and "9 of 17 frames have no depth" in result.err
    assert {row["stage"] for row in rows_of(tmp_path / "run")} == {"student"}
    assert (tmp_path / "run/teacher.safetensors").read_bytes() == (trained / "teacher.safetensors").read_bytes()
    before, after = (load_file(run / "student.safetensors") for run in (trained, tmp_path / "run"))
    assert 0 < max(abs(after[name] - before[name]).max() for name in before) < 1e-3


def test_a_student_is_fine_tuned_on_other_classes_without_depth_in_its_own_settings(dhd, trained, data, tmp_path):
    shutil.rmtree(data / "depth")
    for split in "train", "val":
        with editing_json(data / f"annotations/{split}.json") as coco:
            coco["categories"].append({"id": 77, "name": "piano"})
    result = dhd("train", data, "--out", tmp_path / "run", "--init", trained, "--steps=2", "--learning-rate=1e-5")
    before, after = load_trained(trained), load_trained(tmp_path / "run")
    assert (
        result.status == 0
        and after.model.config.transfer == "none"
        and after.params["classifier/conv/bias"].shape == (6,)
    )
    assert 0 < abs(after.params["H/deform0/kernel"] - before.params["H/deform0/kernel"]).max() < 1e-4


def test_data_without_depth_or_validation_trains_plain_fcos_on_held_out_frames(dhd, data, tmp_path):
    shutil.rmtree(data / "depth")
    (data / "annotations/val.json").unlink()
    result = dhd("train", data, "--out", tmp_path / "run", *MICRO, "--steps=3")
    assert result.status == 0 and "RGB alone" in result.err and "1 frames are held out" in result.err
    assert type(load_trained(tmp_path / "run").model) is FCOS
    assert "1 held-out frames" in dhd("eval", tmp_path / "run", data).err


def test_frozen_weights_survive_decay_and_the_step_compiles_once(rooms, tmp_path):
    config = replace(micro_config(weight_decay=0.5, method="rgb"), weights="imagenet", frozen_stages=2)
    model, frames = FCOS(config, 5), opened(rooms).splits["train"]
    before = {name: np.asarray(value) for name, value in initial_params(model, 0).items()}
    stage = Stage("student", model, detect_only, Batches(frames, config, rgb=True, depth=None), 3)
    learnt, frozen = split_frozen(before, config)
    with counting_compiles() as programs:
        after = fit(stage, learnt, Fixed(frozen, {}), tmp_path) | frozen
    assert len(programs) == len(set(programs)) > 0
    for name in before:
        if name.startswith("backbone/"):
            frozen = "/bn" in name or name.startswith(("backbone/conv1", "backbone/layer1"))
            assert (after[name] == before[name]).all() == frozen, name


def toy_stage(frames, spoilt=lambda step: False, **changes):
    """One weight, whose loss is infinite at the steps that are spoilt."""
    config = micro_config(method="rgb", optimizer="sgd", **changes)

    class Flagged(Batches):
        def __call__(self, step):
            return super().__call__(step)._replace(has_depth=np.full((2, 1), spoilt(step)))

    def objective(model, params, teacher, batch):
        return {"size": params["w"].sum() ** 2 / (1 - batch.has_depth.sum())}, {}

    return Stage("student", FCOS(config, 5), objective, Flagged(frames, config, rgb=True, depth=None), 40)


def test_repeated_steps_that_are_not_finite_stop_the_run_with_its_checkpoint(rooms, tmp_path):
    stage = toy_stage(opened(rooms).splits["val"], lambda step: step == 1 or step >= 4, checkpoint_every=2)
    with pytest.raises(InputError, match="not finite for 10 steps in a row, up to step 14"):
        fit(stage, {"w": np.ones(2, np.float32)}, Fixed({}, {}), tmp_path)
    assert [path.name for path in (tmp_path / "checkpoints/student").iterdir()] == ["4"]
    assert [row["loss"] is None for row in rows_of(tmp_path)[:5]] == [False, True, False, False, True]


def test_an_image_that_fails_in_mid_run_loses_no_step(data, tmp_path):
    stage, photo = toy_stage(opened(data).splits["train"]), data / "images/train_00005.jpg"
    photo.rename(data / "aside")
    with pytest.raises(InputError, match=r"train_00005\.jpg.*checkpoint of step") as raised:
        fit(stage, {"w": np.ones(2, np.float32)}, Fixed({}, {}), tmp_path)
    assert f"step {len(rows_of(tmp_path))}." in str(raised.value)
    (data / "aside").rename(photo)
    resumed, unbroken = (
        fit(stage, {"w": np.ones(2, np.float32)}, Fixed({}, {}), run) for run in (tmp_path, tmp_path / "other")
    )
    assert (resumed["w"] == unbroken["w"]).all() and (resumed["w"] < 1).all()
