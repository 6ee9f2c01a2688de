from dataclasses import replace

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from dhd_jax.data.dataset import Frame, Kind
from dhd_jax.training import batches
from tests.support import micro_config, opened


def test_colour_depth_and_boxes_move_together(tmp_path, monkeypatch):
    image = Image.new("RGB", (200, 140))
    image.paste("white", (30, 20, 110, 100))
    image.save(tmp_path / "a.png")
    monkeypatch.setattr(batches, "cached_encoding", lambda *_: image.reduce(2))
    frame = Frame(tmp_path / "a.png", image.size, np.float32([[30, 20, 110, 100]]), np.zeros(1, int), np.zeros(1, int))
    config, lefts = micro_config(scale_jitter=0.5, colour_jitter=0), []
    for batch in map(batches.Batches([frame], config, rgb=True, depth="hha"), range(30)):
        for pixels in batch.rgb[0, 0], batch.depth[0, 0]:
            assert_allclose(Image.fromarray(pixels[..., 0] > 150).getbbox(), batch.truth.boxes[0, 0, 0], atol=1.1)
        lefts.append(batch.truth.boxes[0, 0, 0, 0])
    assert min(lefts) < 20 and max(lefts) > 40


def test_an_epoch_shows_each_frame_once_and_difficult_boxes_are_ignored(rooms):
    frames = [
        replace(frame, labels=np.full(len(frame.boxes), number), kinds=np.full(len(frame.boxes), Kind(number % 2)))
        for number, frame in enumerate(opened(rooms).splits["train"])
    ]
    source = batches.Batches(frames, micro_config(scale_jitter=0), rgb=True, depth=None)
    truths = [batch.truth for batch in map(source, range(12))]
    labels, valid, ignored = (np.concatenate([truth[field][:, 0, 0] for truth in truths]) for field in (1, 2, 3))
    assert sorted(labels[:12]) == sorted(labels[12:]) == list(range(12)) and (labels[:12] != labels[12:]).any()
    assert_array_equal([valid, ignored], [labels % 2 == 0, labels % 2 == 1])


def test_zooming_in_brings_depth_nearer_and_padding_has_none(tmp_path, monkeypatch):
    Image.new("RGB", (96, 64)).save(tmp_path / "a.png")
    monkeypatch.setattr(batches, "cached_encoding", lambda *_: Image.new("F", (96, 64), 3.0))
    frame = Frame(tmp_path / "a.png", (96, 64), np.float32([[40, 20, 60, 40]]), np.zeros(1, int), np.zeros(1, int))
    for batch in map(batches.Batches([frame], micro_config(scale_jitter=0.5), rgb=True, depth="metres"), range(10)):
        x1, _, x2, _ = batch.truth.boxes[0, 0, 0]
        assert_allclose(batch.depth[0, 0].max() * (x2 - x1), 3 * 20, rtol=1e-5)
        assert_array_equal(batch.depth[0, 0] > 0, batch.rgb[0, 0, ..., 0] < 50)


def test_a_frame_has_so_many_views_whatever_the_seed(rooms):
    def views(seed):
        source = batches.Batches(opened(rooms).splits["val"], micro_config(views=3, seed=seed), rgb=True, depth=None)
        return {image.tobytes() for batch in map(source, range(20)) for image in batch.rgb[:, 0]}

    assert len(views(1)) == 5 * 3 and views(1) == views(2)
