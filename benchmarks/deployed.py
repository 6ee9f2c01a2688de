"""One 560x425 photo, from array to final boxes: `Detector` beside its ONNX export in onnxruntime."""

from dataclasses import replace
from functools import partial

import numpy as np
import onnxruntime

from benchmarks.inputs import CLASSES, lifelike_params
from benchmarks.timing import race, report
from dhd_jax.config import PRESETS
from dhd_jax.data.dataset import Category
from dhd_jax.export.model import to_onnx
from dhd_jax.inference.detector import Detector
from dhd_jax.inference.stored import Trained
from dhd_jax.methods.common.roles import build_model


def run() -> None:
    image = np.random.default_rng(0).integers(256, size=(425, 560, 3), dtype=np.uint8)
    for name, preset in PRESETS.items():
        model = build_model(replace(preset, method=preset.method.replace("auto", "dhd")), "student", CLASSES)
        trained = Trained(model, lifelike_params(model), [Category(label, str(label)) for label in range(CLASSES)])
        session = onnxruntime.InferenceSession(to_onnx(trained, 0).SerializeToString())
        ours, theirs = partial(Detector(trained, 0), image), partial(session.run, ["scores"], {"image": image})
        np.testing.assert_allclose(theirs()[0][:5], ours().scores[:5], atol=0.02)
        times = race(ours, theirs, rounds=5)
        count = sum(value.size for value in trained.params.values())
        report(f"{name}: one photo", times[0], times[1], f"the peer is onnxruntime; {count / 1e6:.1f}M parameters")
