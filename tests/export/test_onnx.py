import json

import numpy as np
import onnxruntime
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from dhd_jax import Detector
from dhd_jax.data.dataset import Category
from dhd_jax.export.model import to_onnx
from dhd_jax.inference.stored import Trained
from dhd_jax.methods.common.roles import build_model
from dhd_jax.models.parameters import shapes_of
from tests.support import micro_config, random_like


def require_same(session, detector, image):
    """Resizing can differ by a grey level, so detections of nearly equal score may swap places."""
    boxes, scores, labels = session.run(["boxes", "scores", "labels"], {"image": np.asarray(image)})
    found = detector(image, 0)
    assert len(found) >= 5 and (np.diff(scores) <= 0).all()
    for box, score, label in zip(found.boxes[:5], found.scores, found.labels, strict=False):
        twin = (abs(boxes - box).max(axis=1) + 1e6 * (labels != label) + 100 * abs(scores - score)).argmin()
        assert_allclose(boxes[twin], box, atol=0.004 * max(image.size))
        assert_allclose(scores[twin], score, atol=3e-3)


def test_the_export_finds_what_the_detector_does_at_any_size(dhd, trained, rooms, tmp_path):
    command = "export", trained, "--out", tmp_path / "a.onnx"
    assert dhd(*command, "--min-score", 0).status == 0
    session, detector = onnxruntime.InferenceSession(tmp_path / "a.onnx"), Detector.load(trained)
    photo = Image.open(rooms / "images/val_00000.jpg")
    for image in photo, photo.resize((301, 140)), photo.resize((50, 77)):
        require_same(session, detector, image)
    assert json.loads(session.get_modelmeta().custom_metadata_map["classes"])[0] == {"id": 1, "name": "table"}

    assert dhd(*command, "--min-score", 1).status == 0
    nothing = onnxruntime.InferenceSession(tmp_path / "a.onnx").run(None, {"image": np.asarray(photo)})
    assert [array.shape for array in nothing] == [(0, 4), (0,), (0,)]
    (tmp_path / "a.onnx").write_text("mine")
    assert dhd(*command).refused("left alone") and (tmp_path / "a.onnx").read_text() == "mine"


@pytest.mark.parametrize(
    "changes",
    [
        {"backbone": "dinov2_small", "method": "rock", "short_side": 56, "long_side": 70},
        {
            "weights": "imagenet",
            "frozen_stages": 0,
            "backbone_deform_layers": 1,
            "deform_layers": 0,
            "transfer": "none",
            "fusion": "max",
            "levels": 5,
        },
    ],
)
def test_other_networks_export_too(changes, rooms, rng):
    model = build_model(micro_config(**changes), "student", 2)
    params = random_like(shapes_of(model), rng) | {"regressor/conv/bias": np.full(5, 2, np.float32)}
    trained = Trained(model, params, [Category(3, "a"), Category(9, "b")])
    session = onnxruntime.InferenceSession(to_onnx(trained, 0).SerializeToString())
    require_same(
        session, Detector(trained), Image.open(rooms / "images/val_00000.jpg").resize((model.config.long_side, 50))
    )
