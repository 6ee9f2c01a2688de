from dataclasses import replace
from functools import partial
from pathlib import Path

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from dhd_jax import InputError, make_config
from dhd_jax.methods.common.method import AXIS
from dhd_jax.methods.common.roles import build_model, method_of
from dhd_jax.methods.rock import reverse_huber
from dhd_jax.models.catalogue import BACKBONES
from dhd_jax.models.layers import FrozenNorm
from dhd_jax.models.parameters import apply, shapes_of, split_frozen
from dhd_jax.models.resnet import Block
from dhd_jax.training.batches import Batches
from dhd_jax.training.starts import starting_params
from tests.support import micro_config, opened, random_like


@pytest.mark.parametrize(
    ("changes", "reached"),
    [
        ({"method": "hallucination"}, {"backbone_H", "fpn_H"}),
        ({"method": "rock"}, {"backbone", "fpn", "depth_encoder", "depth"}),
        ({"transfer": "all", "backbone_deform_layers": 2, "deform_layers": 0}, {"backbone", "backbone_H"}),
    ],
)
def test_the_loss_on_depth_reaches_the_right_parameters(changes, reached, rooms, rng):
    config = micro_config(**changes)
    method, model = method_of(config), build_model(config, "student", 5)
    params, teacher = (random_like(shapes_of(build_model(config, role, 5)), rng) for role in ("student", "teacher"))
    batch = Batches(opened(rooms).splits["train"], config, rgb=True, depth=method.depth.replace("encoded", "hha"))(0)

    def loss(params):
        return jax.vmap(lambda part: method.objective(model, params, teacher, part)[0]["transfer"], axis_name=AXIS)(
            batch
        ).sum()

    moved = {name for name, gradient in jax.jit(jax.grad(loss))(params).items() if gradient.any()}
    assert {name.split("/")[0] for name in moved} == reached
    if config.backbone_deform_layers:
        assert not any(name.startswith(("backbone/layer3", "backbone/layer4")) for name in moved)


def test_reverse_huber():
    assert_allclose(reverse_huber(np.float32([-0.5, 1, 3]), np.float32(1)), [0.5, 1, 5])


def test_a_grouped_deformable_block_starts_as_the_plain_one(rng):
    architecture, x = (
        replace(BACKBONES["resnext50_32x4d"][1], inner=64, outer=32),
        rng.normal(size=(1, 7, 9, 16)).astype("f4"),
    )
    plain, deformable = (Block(architecture, FrozenNorm, 0, 2, flag) for flag in (False, True))
    variables = jax.jit(deformable.init)(jax.random.key(0), x)
    y, (offsets,) = jax.jit(deformable.apply)(variables, x)
    assert variables["params"]["conv2"]["kernel"].shape == (3, 3, 2, 64) and offsets.shape == (1, 4 * 5, 18)
    assert_allclose(y, jax.jit(plain.apply)(variables, x)[0], atol=1e-4)


@pytest.mark.parametrize(
    ("place", "fusion"), [("deformation", "max"), ("towers", "sum"), ("predictors", "concat"), ("predictors", "max")]
)
def test_both_branches_reach_the_outputs_wherever_they_are_fused(place, fusion, rng):
    model = build_model(micro_config(fuse_after=place, fusion=fusion, deform_layers=1), "student", 5)
    params, images = random_like(shapes_of(model), rng), rng.integers(256, size=(1, 32, 32, 3), dtype=np.uint8)
    forward = jax.jit(apply, static_argnums=0)
    before = forward(model, params, images)
    for name in "R/deform0/kernel", "H/deform0/kernel":
        after = forward(model, params | {name: -params[name]}, images)
        assert (after.logits != before.logits).any() and (after.centerness != before.centerness).any()
        assert (after.distances >= 0).all()


def test_every_backbone_of_a_model_starts_pretrained_and_a_guide_is_inherited(rng):
    config = replace(micro_config(method="hallucination"), weights="imagenet", frozen_stages=1)
    model, stem = build_model(config, "student", 5), np.full((3, 3, 3, 16), 7, np.float32)
    rest = {
        name: value
        for name, value in random_like(shapes_of(model), rng).items()
        if name.split("/")[1:] != ["conv1", "kernel"]
    }
    frozen = split_frozen(starting_params(model, {"conv1/kernel": stem}, rest), config)[1]
    assert frozen["backbone/conv1/kernel"] is frozen["backbone_H/conv1/kernel"] is stem
    taught = method_of(config).inherit({"backbone/conv1/kernel": -stem, "D/norm0/scale": 1})
    start = starting_params(model, {"conv1/kernel": stem}, rest | taught)
    assert (start["backbone_H/conv1/kernel"] == -7).all() and (start["backbone/conv1/kernel"] == 7).all()


@pytest.mark.parametrize("place", ["towers", "deformation"])
def test_an_inherited_head_computes_the_teachers_offsets_from_the_teachers_features(place, rng):
    config = micro_config(inherit_head=True, fuse_after=place, deform_layers=1)
    student, teacher = (build_model(config, role, 5) for role in ("student", "teacher"))
    own, taught = (random_like(shapes_of(model), rng) for model in (student, teacher))
    below = {name: value for name, value in taught.items() if name.startswith(("backbone/", "fpn/"))}
    start = starting_params(student, {}, own | below | method_of(config).inherit(taught))
    images, forward = rng.integers(256, size=(1, 32, 32, 3), dtype=np.uint8), jax.jit(apply, static_argnums=0)
    ours, theirs = forward(student, start, images).offsets, forward(teacher, taught, images).offsets
    assert_allclose(ours["H"], theirs["D"], atol=1e-5)
    assert not np.allclose(ours["R"], theirs["D"], atol=0.1)
    assert method_of(replace(config, inherit_head=False)).inherit(taught) == {}


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"deform_layers": 0}, "needs a deformable layer"),
        ({"backbone_deform_layers": 1}, "--transfer all or none"),
        ({"backbone_deform_layers": 3, "frozen_stages": 4, "transfer": "all"}, "frozen stages"),
        ({"backbone_deform_layers": 1, "backbone": "dinov2_small"}, "no convolutions"),
        ({"method": "rock", "fusion": "max"}, "no R- and H-branches"),
    ],
)
def test_impossible_combinations_are_named(changes, message):
    with pytest.raises(InputError, match=message):
        method_of(make_config("small", **{"method": "dhd"} | changes))


def test_the_manuals_example_is_a_method(rooms):
    manual, example = (
        (Path(__file__).parents[2] / "docs/extending.md").read_text(encoding="utf-8"),
        {"__name__": __name__},
    )
    exec(manual.split("```python")[1].split("```")[0], example)
    config = micro_config()
    method, teacher = example["method"](config), shapes_of(build_model(config, "teacher", 5))
    model, batch = method.model(config, 5), Batches(opened(rooms).splits["val"], config, rgb=True, depth="hha")(0)
    objective = jax.vmap(partial(method.objective, model), (None, None, 0), axis_name=AXIS)
    assert set(jax.eval_shape(objective, shapes_of(model), teacher, batch)[0]) == {
        "focal",
        "centerness",
        "giou",
        "transfer",
    }
