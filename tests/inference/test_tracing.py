import numpy as np
from numpy.testing import assert_allclose
from PIL import Image

from dhd_jax import Detector
from dhd_jax.data.images import read_rgb
from dhd_jax.inference.stored import load_trained
from dhd_jax.inference.tracing import sampling_points, trace


def test_tracing_on_a_case_worked_on_paper():
    first, last = np.zeros((2, 9, 9, 18))
    first[..., 16] = np.arange(9)  # The bottom right tap moves down by its cell's column.
    last[4, 4, :2] = 1, -0.5  # The top left tap of cell (4, 4) reads (4, 2.5) instead of (3, 3).
    points = sampling_points([first, last], 4, 4)
    assert points.shape == (81, 2)
    assert_allclose(points[[0, 4, 8, 40, 80]], [[3, 1.5], [4, 2.5], [4 + 1 + 2.5, 3.5], [4, 4], [5 + 1 + 5, 6]])


def test_a_trace_is_of_the_detection_and_in_the_images_pixels(trained, rooms):
    student, image = load_trained(trained), read_rgb(rooms / "images/val_00000.jpg")
    still = student._replace(params={name: value * ("/offsets/" not in name) for name, value in student.params.items()})
    traced, found = trace(still, image, 2), Detector(still)(image, 0)
    assert_allclose(
        [*traced.box, traced.score, traced.label], [*found.boxes[1], found.scores[1], found.labels[1]], atol=1e-2
    )
    assert_allclose(traced.points["H"].mean(axis=0), traced.centre, atol=1e-3)


def test_explain_draws_the_teacher_given_depth(dhd, trained, rooms, tmp_path):
    command = "explain", trained, rooms / "images/val_00000.jpg", "--out", tmp_path / "a.png"
    for options, panels in (("--pixel", 60, 50), 2), (("--depth", rooms / "depth/val_00000.png"), 4):
        assert dhd(*command, *options).status == 0
        assert Image.open(tmp_path / "a.png").width // 560 == panels
    assert dhd(*command, "--pixel", 600, 5).refused("outside")
