import jax
import numpy as np
from numpy.testing import assert_allclose
from PIL import Image

from dhd_jax import Detector
from dhd_jax.inference.decode import decode
from dhd_jax.models.detectors import Outputs
from tests.support import counting_compiles


def test_a_box_that_leaves_the_image_is_clipped_and_kept():
    logits = np.full((1, 16, 2), -9, np.float32)
    logits[0, 5, 1] = 0  # The cell centred on (12, 12).
    distances = np.tile(np.float32([15, 7, 28, 38]) / 8, (1, 16, 1))
    outputs = Outputs(((4, 4),), 8, logits, distances, np.full((1, 16), 99, np.float32), {})
    boxes, scores, labels, _ = jax.jit(decode)(outputs, np.float32([[64, 48]]))
    assert (boxes[0, 0].tolist(), labels[0, 0]) == ([0, 5, 40, 48], 1)
    assert_allclose(scores[0, :2], [0.5**0.5, 0], 1e-6)


def test_a_batch_with_a_short_end_and_mixed_inputs_equals_one_at_a_time(trained, rooms):
    detector, paths = Detector.load(trained), sorted((rooms / "images").iterdir())[:11]
    images = [
        paths[0],
        Image.open(paths[1]).rotate(90, expand=True),
        *(np.asarray(Image.open(path)) for path in paths[2:]),
    ]
    for image, together in zip(images, detector(images, 0), strict=True):
        alone = detector(image, 0)
        assert len(alone) == len(together) > 0
        assert_allclose(together.scores, alone.scores, atol=1e-4)
        assert_allclose(together.boxes[0], alone.boxes[0], atol=1e-2)
    assert detector([]) == []


def test_any_size_runs_on_two_programs_and_boxes_scale_with_the_image(trained, rooms):
    detector, photo = Detector.load(trained), Image.open(rooms / "images/val_00000.jpg")
    small, _ = detector(photo, 0), detector(photo.resize((50, 90)))
    with counting_compiles() as programs:
        for size in (1, 1), (3000, 2), (33, 700), (640, 481):
            assert (detector(photo.resize(size), 0).boxes <= size * 2).all()
        large = detector(photo.resize((512, 384), Image.Resampling.NEAREST), 0)
    assert programs == []
    assert abs(large.boxes / 4 - small.boxes[0]).max(axis=1).min() < 1
