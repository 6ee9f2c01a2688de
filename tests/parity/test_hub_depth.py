"""With tiny Depth Anything models of random weights, built from a config."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from dhd_jax.data.dataset import Frame
from dhd_jax.data.depth import read_depth
from dhd_jax.inference.estimators import load_estimator
from dhd_jax.training.estimated import write_estimates
from tests.support import MICRO

pytestmark = pytest.mark.parity


def tiny_model(folder, kind):
    import torch
    import transformers

    torch.manual_seed(0)
    sizes = {"hidden_size": 16, "num_hidden_layers": 4, "num_attention_heads": 2, "image_size": 56, "patch_size": 14}
    backbone = transformers.Dinov2Config(**sizes, out_indices=[1, 2, 3, 4], reshape_hidden_states=False)
    neck = {"reassemble_hidden_size": 16, "neck_hidden_sizes": [8] * 4, "fusion_hidden_size": 8, "head_hidden_size": 8}
    config = transformers.DepthAnythingConfig(
        backbone_config=backbone, depth_estimation_type=kind, max_depth=20, initializer_range=0.2, **neck
    )
    model, processor = (
        transformers.DepthAnythingForDepthEstimation(config).eval(),
        transformers.DPTImageProcessor(size={"height": 56, "width": 56}),
    )
    model.head.conv3.bias.data += 1
    for part in model, processor:
        part.save_pretrained(folder)

    def estimate(image):
        with torch.no_grad():
            small = model(**processor(image, return_tensors="pt")).predicted_depth
        return torch.nn.functional.interpolate(small[None], image.size[::-1], mode="bicubic")[0, 0].numpy()

    return estimate


def test_a_metric_model_gives_millimetres(dhd, rooms, tmp_path):
    estimate, photo = tiny_model(tmp_path / "model", "metric"), rooms / "images/val_00000.jpg"
    assert dhd("depth", photo, "--model", tmp_path / "model", "--out", tmp_path / "out").status == 0
    assert_allclose(read_depth(tmp_path / "out/val_00000.png").metres, estimate(Image.open(photo)), atol=2e-3)


def test_relative_depth_is_never_taken_for_metres(dhd, rooms, tmp_path):
    estimate, photo = tiny_model(model := tmp_path / "model", "relative"), rooms / "images/val_00000.jpg"
    result, inverse = dhd("depth", photo, "--model", model, "--out", tmp_path / "out"), estimate(Image.open(photo))
    assert "not metres" in result.err and not list((tmp_path / "out").glob("*.png"))
    assert_allclose(np.load(tmp_path / "out/val_00000.inverse-depth.npy"), inverse, atol=1e-4)
    command = "train", rooms, "--out", tmp_path / "run", *MICRO, "--estimate-depth", model
    assert dhd(*command, "--method=rock").refused("relative depth", "needs metres")

    write_estimates(load_estimator(model), [Frame(photo, (128, 96), None, None, None, tmp_path / "a.png")])
    assert np.corrcoef(1 / read_depth(tmp_path / "a.png").metres.ravel(), inverse.ravel())[0, 1] > 0.999


def test_a_folder_without_a_model_is_named(dhd, rooms, tmp_path):
    assert dhd("depth", rooms / "images", "--model", tmp_path, "--out", tmp_path / "out").refused(
        tmp_path, "depth model"
    )
