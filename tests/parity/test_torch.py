"""Against torchvision and timm. They are imported inside the tests, so that `make test` can do without them."""

from dataclasses import replace

import jax
import numpy as np
import pytest
from numpy.testing import assert_allclose

from dhd_jax import deform_conv2d
from dhd_jax.config import PRESETS
from dhd_jax.inference.decode import detect
from dhd_jax.losses.detection import focal_loss, giou_loss
from dhd_jax.models.catalogue import BACKBONES
from dhd_jax.models.detectors import Student, Teacher
from dhd_jax.models.parameters import apply
from dhd_jax.models.pretrained import load_backbone
from tests.ops.cases import CASES, make_case

pytestmark = pytest.mark.parity


@pytest.mark.parametrize("whole", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_deformable_values_and_gradients(case, whole, rng):
    import torch
    import torchvision

    arrays, options = make_case(rng, *case)
    arrays[1] = arrays[1].round() if whole else arrays[1]  # On the kinks, -1 among them.
    y, pullback = jax.vjp(lambda x, o, k, m=None: deform_conv2d(x, o, k, mask=m, **options), *arrays)
    tensors = [torch.tensor(array, requires_grad=True) for array in arrays]
    x, offsets, kernel, *mask = (
        t.permute(3, 2, 0, 1) if at == 2 else t.permute(0, 3, 1, 2) for at, t in enumerate(tensors)
    )
    theirs = torchvision.ops.deform_conv2d(x, offsets, kernel, mask=mask[0] if mask else None, **options).permute(
        0, 2, 3, 1
    )
    for ours, expected in zip((y, *pullback(y)), (theirs, *torch.autograd.grad(theirs, tensors, theirs)), strict=True):
        assert_allclose(ours, expected.detach(), atol=1e-5 * float(abs(ours).max()))


def normalised(images):
    import torch

    return torch.tensor((images / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]).float().permute(0, 3, 1, 2)


def run_backbone(name, params, images):
    kind, architecture = BACKBONES[name]
    return jax.jit(apply, static_argnums=0)(kind(architecture), params, images).maps


@pytest.mark.parametrize(("backbone", "size"), [("dinov2_small", (70, 560)), ("dinov2_base", (56, 42))])
def test_dinov2_matches_transformers(backbone, size, rng, tmp_path):
    import torch
    from transformers import Dinov2Config, Dinov2Model

    weights = "facebook/dinov2-small"
    if backbone == "dinov2_base":  # From a local folder of random weights.
        Dinov2Model(Dinov2Config(image_size=518, patch_size=14)).save_pretrained(weights := str(tmp_path))
    model, images = Dinov2Model.from_pretrained(weights), rng.integers(256, size=(2, *size, 3), dtype=np.uint8)
    with torch.no_grad():
        states = model(normalised(images), output_hidden_states=True).hidden_states
        theirs = torch.cat([model.layernorm(states[block])[:, 1:] for block in (6, 9, 12)], 2)
    ours = run_backbone(backbone, load_backbone(backbone, weights), images)
    assert_allclose(ours[0].reshape(theirs.shape), theirs, atol=2e-3)


@pytest.mark.parametrize("backbone", ["resnet18", "resnet50", "resnext50_32x4d", "resnext101_32x8d"])
def test_backbones_match_timm(backbone, rng, tmp_path):
    import safetensors.torch
    import timm
    import torch

    from_hub = backbone != "resnext101_32x8d"  # The largest is tested from a local file of random weights.
    torch.manual_seed(0)
    options = {} if from_hub else {"zero_init_last": False}
    model = timm.create_model(BACKBONES[backbone][1].hub.removeprefix("timm/"), from_hub, **options).eval()
    safetensors.torch.save_file(model.state_dict(), tmp_path / "local.safetensors")
    params = load_backbone(backbone, "imagenet" if from_hub else str(tmp_path / "local.safetensors"))
    images = rng.integers(256, size=(2, 97, 130, 3), dtype=np.uint8)
    with torch.no_grad():
        theirs = model.forward_intermediates(normalised(images), 3, intermediates_only=True)
    for ours, expected in zip(run_backbone(backbone, params, images), theirs, strict=True):
        assert_allclose(ours, expected.permute(0, 2, 3, 1), atol=2e-4 * float(expected.max()))


def test_losses_match_torchvision(rng):
    import torch
    from torchvision.ops import generalized_box_iou_loss, sigmoid_focal_loss

    logits, targets = np.float32(rng.normal(0, 4, 99)), np.float32(rng.integers(2, size=99))
    assert_allclose(
        focal_loss(logits, targets), sigmoid_focal_loss(torch.tensor(logits), torch.tensor(targets)), atol=1e-5
    )
    distances = np.float32(rng.uniform(0.1, 9, (2, 99, 4)))
    assert_allclose(
        giou_loss(*distances), generalized_box_iou_loss(*torch.tensor(distances * [-1, -1, 1, 1])), atol=1e-5
    )


def test_whole_networks_and_their_detections_match_the_peer(rng):
    from benchmarks import inputs, network, peer

    config, images = replace(PRESETS["small"], width=32), rng.integers(256, size=(2, 128, 160, 3), dtype=np.uint8)
    for model in Teacher(config, 7), Student(config, 7):
        params = inputs.lifelike_params(model)
        params["classifier/conv/bias"] += 1
        network.require_same_outputs(model, params, images)
    ours = detect(model, params, images, np.float32([[160, 128]] * 2))
    for image, expected in enumerate(peer.detect(peer.Network(config, params)(peer.to_torch(images)), 128, 160)):
        assert len(expected[0]) == (ours.scores[image] > 0).sum() > 5
        for array, tensor in zip(ours[:3], expected, strict=True):
            assert_allclose(array[image, : len(tensor)], peer.to_numpy(tensor), rtol=1e-3, atol=1e-2)
