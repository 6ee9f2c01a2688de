import io
import json
import shutil
import subprocess
import sys
import tarfile

import jax
import numpy as np
import pytest
import tensorflow_datasets as tfds
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image

from data_prep import cifar10_rgbd, rgbd_builder
from data_prep.cifar10 import CLASSES, Split, read_cifar10
from dhd_jax import InputError
from dhd_jax.training.classification import shifted_and_mirrored
from experiments import cifar10


@pytest.fixture
def splits(rng):
    """Only red tells the classes apart."""
    made = {}
    for name, count in ("train", 23), ("test", 10):
        labels, images = (
            np.sort(rng.integers(2, size=count, dtype=np.uint8)),
            rng.integers(100, size=(count, 32, 32, 3), dtype=np.uint8),
        )
        images[labels == 1, ..., 0] += 150
        made[name] = Split(images, labels)
    return made


def as_binary_archive(splits, path):
    with tarfile.open(path, "w:gz") as tar:
        for name, split, part in (
            ("data_batch_2", "train", slice(9, None)),
            ("test_batch", "test", slice(None)),
            ("data_batch_1", "train", slice(9)),
        ):
            content = b"".join(
                bytes([label]) + np.moveaxis(image, 2, 0).tobytes()
                for image, label in zip(*(x[part] for x in splits[split]), strict=True)
            )
            member = tarfile.TarInfo(f"cifar-10-batches-bin/{name}.bin")
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))
    return path


class Redness:
    """Stands for an estimator, and fails once it has seen `patience` images."""

    metric = True

    def __init__(self, digest="a", patience=1000):
        self.digest, self.patience, self.seen = digest, patience, 0

    def __call__(self, images):
        for image in images:
            if (seen := self.seen + 1) > self.patience:
                raise KeyboardInterrupt
            self.seen = seen
            assert image.size == (400, 400)
            yield np.asarray(image, np.float32)[..., 0] + ord(self.digest)


def build(splits, estimator, folder):
    return rgbd_builder.build(splits, estimator, {"estimator": estimator.digest, "source": "test"}, folder)


def test_every_form_of_source_reads_alike_and_faults_are_named(splits, tmp_path):
    for name, split in splits.items():
        for number, (image, label) in enumerate(zip(*split, strict=True)):
            (folder := tmp_path / "pictures" / name / CLASSES[label]).mkdir(parents=True, exist_ok=True)
            Image.fromarray(image).save(folder / f"{number}.png")
    (folder / "._0.png").write_text("a resource fork")
    archive, zipped = (
        as_binary_archive(splits, tmp_path / "a.tar.gz"),
        shutil.make_archive(tmp_path / "a", "zip", tmp_path, "pictures"),
    )
    for source in archive, tmp_path / "pictures", tmp_path / zipped:
        jax.tree.map(assert_array_equal, read_cifar10(source), splits)

    archive.write_bytes(archive.read_bytes()[:-9000])
    Image.new("RGB", (33, 32)).save(folder / "wide.png")
    for source, message in (
        (archive, r"a\.tar\.gz.*(cut off|not a whole)"),
        (tmp_path / "pictures", r"wide\.png is 33x32"),
        (folder, "not in train/"),
    ):
        with pytest.raises(InputError, match=message):
            read_cifar10(source)


def test_a_build_resumes_and_is_never_reused_for_another_estimator_or_source(splits, tmp_path, monkeypatch):
    monkeypatch.setattr(rgbd_builder, "CHUNK", 10)
    with pytest.raises(KeyboardInterrupt):
        build(splits, Redness(patience=15), tmp_path)
    fewer = splits | {"test": Split(*(array[:4] for array in splits["test"]))}
    for source, digest, estimated in (splits, "a", 23), (splits, "z", 33), (fewer, "z", 27), (splits, "a", 0):
        build(source, estimator := Redness(digest), tmp_path)
        assert estimator.seen == estimated
        for name, records in tfds.data_source("cifar10_rgbd", data_dir=tmp_path).items():
            assert_array_equal([record["image"] for record in records], source[name].images)
            assert_array_equal([record["label"] for record in records], source[name].labels)
            expected = source[name].images[..., 0].mean((1, 2)) + ord(digest)
            assert_allclose([record["depth"].mean() for record in records], expected, atol=0.5)


def test_the_command_records_its_inputs_and_tfds_alone_reads_the_result(dhd, splits, depth_run, tmp_path):
    options = (
        "--depth-model",
        depth_run,
        "--data-dir",
        tmp_path,
        "--source",
        as_binary_archive(splits, tmp_path / "a.tgz"),
    )
    assert dhd(*options, entry=cifar10_rgbd.main).status == 0
    code = (
        "import sys, tensorflow_datasets as tfds;"
        "s = tfds.data_source('cifar10_rgbd', split='test', data_dir=sys.argv[1]);"
        "m = s.dataset_info.metadata; print(len(s), s[0]['depth'].dtype, m['depth'], m['source'], m['estimator'])"
    )
    printed = subprocess.run([sys.executable, "-c", code, tmp_path], capture_output=True, text=True, check=True).stdout
    assert printed.strip() == f"10 float32 metres a.tgz {depth_run}"


def test_the_experiments_find_the_channel_that_holds_the_label(dhd, splits, tmp_path):
    options = "--data-dir", tmp_path, "--out", tmp_path / "out", "--steps=20", "--batch-size=8"
    assert dhd("channels", *options, entry=cifar10.main).refused("holds no cifar10_rgbd")
    build(splits, Redness(), tmp_path)
    assert dhd("channels", *options, "--rows", "G", "D", entry=cifar10.main).status == 0
    green, depth = json.loads((tmp_path / "out/channels.json").read_text())["rows"]
    assert green["mean"] < depth["mean"] == 100 and depth["gain"] == 100 - green["mean"]
    assert dhd("resnet20", *options, "--rows", "RGBD", "--learning-rate=0.02", entry=cifar10.main).status == 0
    assert json.loads((tmp_path / "out/resnet20.json").read_text())["rows"][0]["mean"] == 100
    assert b"<svg" in (tmp_path / "out/resnet20.svg").read_bytes()


def test_all_channels_are_shifted_and_mirrored_together():
    images = np.zeros((200, 32, 32, 4), np.float32)
    images[:, 10, 6] = 1
    moved = np.asarray(jax.jit(shifted_and_mirrored)(images, jax.random.key(0)))
    _, y, x = np.nonzero(moved.all(axis=3))
    assert moved.sum() == 800 and set(y) == set(range(6, 15)) and set(x) == {*range(2, 11), *range(21, 30)}
