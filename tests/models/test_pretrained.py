import huggingface_hub
import numpy as np
import pytest
import safetensors.numpy

from dhd_jax import InputError
from dhd_jax.config import PRESETS
from dhd_jax.models.detectors import Student
from dhd_jax.models.parameters import shapes_of, split_frozen
from dhd_jax.models.pretrained import load_backbone


def test_weights_that_cannot_be_had_are_an_error(tmp_path, monkeypatch):
    def unreachable(*_, **__):
        raise ConnectionError

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", unreachable)
    (tmp_path / "page.safetensors").write_text("<html>")
    safetensors.numpy.save_file(
        {"conv1.weight": np.ones((8, 3, 7, 7)), "extra": np.ones(1)}, tmp_path / "other.safetensors"
    )
    for weights, message in [
        ("imagenet", "timm/resnet18.*--weights FILE"),
        (tmp_path / "absent.safetensors", "absent.safetensors: not a readable"),
        (tmp_path / "page.safetensors", "page.safetensors: not a readable"),
        (tmp_path / "other.safetensors", "missing: bn1/.*surplus: extra; of another shape: conv1/kernel"),
    ]:
        with pytest.raises(InputError, match=message):
            load_backbone("resnet18", str(weights))


def test_batch_norm_the_stem_and_the_first_stage_are_frozen():
    trainable, frozen = split_frozen(shapes_of(Student(PRESETS["paper"], 3)), PRESETS["paper"])
    assert {"backbone/conv1/kernel", "backbone/layer1_1/conv2/kernel", "backbone/layer4_0/bn1/frozen_scale"} <= set(
        frozen
    )
    assert {"backbone/layer2_0/conv1/kernel", "H/norm0/scale"} <= set(trainable)
