import numpy as np
import pytest
from PIL import Image

from dhd_jax import InputError
from dhd_jax.data.images import read_header, read_rgb

UPRIGHT = np.kron(np.arange(0, 240, 40).reshape(2, 3), np.ones((16, 16))).astype(np.uint8)
STORED = {
    1: UPRIGHT, 2: UPRIGHT[:, ::-1], 3: UPRIGHT[::-1, ::-1], 4: UPRIGHT[::-1], 5: UPRIGHT.T,
    6: np.rot90(UPRIGHT), 7: UPRIGHT[::-1, ::-1].T, 8: np.rot90(UPRIGHT, -1),
}  # fmt: skip


def difference(source):
    return abs(np.asarray(read_rgb(source), int) - UPRIGHT[..., None]).max()


@pytest.mark.parametrize("suffix", [".JPG", ".png", ".tiff", ".webp"])
@pytest.mark.parametrize("orientation", STORED)
def test_exif_rotation_is_applied_once(orientation, suffix, tmp_path):
    path, exif = tmp_path / f"café photo{suffix}", Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(STORED[orientation]).convert("RGB").save(path, exif=exif, lossless=True)
    assert read_header(path)[0] == (48, 32)
    assert difference(path) <= 2 and difference(Image.open(path)) <= 2


@pytest.mark.parametrize(
    ("mode", "suffix"), [("L", "png"), ("P", "png"), ("LA", "png"), ("RGBA", "png"), ("CMYK", "jpg"), ("CMYK", "tif")]
)
def test_colour_modes_give_the_same_pixels(mode, suffix, tmp_path):
    Image.fromarray(UPRIGHT).convert(mode).save(tmp_path / f"a.{suffix}")
    assert difference(tmp_path / f"a.{suffix}") <= 2


@pytest.mark.parametrize("suffix", ["png", "tif", "pgm"])
def test_sixteen_bits_are_scaled_and_not_clipped(suffix, tmp_path):
    deep = UPRIGHT.astype(np.uint16) * 257
    Image.fromarray(deep).save(tmp_path / f"a.{suffix}")
    assert difference(tmp_path / f"a.{suffix}") == difference(deep) == 0


def test_what_lies_under_transparent_pixels_is_not_seen():
    assert (np.asarray(read_rgb(np.full((2, 2, 4), [9, 99, 9, 0], np.uint8))) == 255).all()


@pytest.mark.parametrize("array", [np.zeros((4, 4, 3)), np.zeros((3, 8, 8), np.uint8), np.zeros((0, 4, 3), np.uint8)])
def test_ambiguous_arrays_are_refused(array):
    with pytest.raises(InputError, match="image array must be"):
        read_rgb(array)
