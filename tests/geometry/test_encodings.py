from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from PIL import Image

from dhd_jax.data.rooms import render_room, room_camera
from dhd_jax.geometry.encode import encode_depth
from dhd_jax.geometry.normals import surface_normals

CAMERA = room_camera((128, 96))
EVERYWHERE = np.ones((96, 128), bool)


def plane(normal, distance):
    v, u = np.indices((96, 128))
    rays = np.stack([(u - CAMERA.cx) / CAMERA.fx, (v - CAMERA.cy) / CAMERA.fy, np.ones((96, 128))], axis=2)
    return (distance / (rays @ normal)).astype(np.float32)


def test_hha_matches_the_matlab_reference(real_data, dhd, tmp_path):
    (tmp_path / "camera.json").write_text('{"fx": 518.8579, "fy": 519.4696, "cx": 324.5824, "cy": 252.7362}')
    depth, raw, reference = (real_data / "hha" / f"img_5001_{part}.png" for part in ("depth", "rawdepth", "hha"))
    result = dhd("hha", depth, "--raw-depth", raw, "--camera", tmp_path / "camera.json", "--out", tmp_path / "hha.png")
    assert result.status == 0
    ours, theirs = (np.asarray(Image.open(path), int) for path in (tmp_path / "hha.png", reference))
    assert ((abs(ours - theirs) <= 1).mean(axis=(0, 1)) >= 0.995).all()


def test_normals_of_a_plane_are_exact_beside_holes_and_absent_inside_one(rng):
    normal, valid = np.array([0.36, -0.48, 0.8]), rng.random((96, 128)) > 0.3
    valid[30:60, 30:60] = False
    intrinsics = np.float32([CAMERA.fx, CAMERA.fy, CAMERA.cx, CAMERA.cy])
    normals = np.asarray(surface_normals(np.where(valid, plane(normal, 3), 2), valid, intrinsics, 3))
    assert_allclose(normals[:, :25].reshape(3, -1).T - normal, 0, atol=2e-3)
    assert not normals[:, 34:56, 34:56].any()


def test_hha_finds_the_floor_and_the_walls_of_a_room(rng):
    depth = render_room(rng, (560, 425), pitch=20).depth
    disparity, height, angle = encode_depth(depth, depth > 0, room_camera((560, 425))).transpose(2, 0, 1).astype(int)
    assert abs(disparity - (310 / depth).clip(0, 255)).max() <= 0.51
    assert np.median(height[-8:]) <= 3 and np.median(angle[-8:]) == pytest.approx(38, abs=2)
    assert np.median(angle[:8]) == pytest.approx(128, abs=2)


def test_given_gravity_makes_a_downward_view_a_floor():
    down = replace(CAMERA, gravity=(0, 0, 9.8))
    assert (encode_depth(plane([0, 0, 1], 2), EVERYWHERE, down) == [155, 0, 38]).all()


def test_one_flat_wall_is_a_wall():
    encoded = encode_depth(plane([0, 0, 1], 2), EVERYWHERE, CAMERA)
    assert (encoded[..., 2] == 128).all() and (np.diff(encoded[:, 0, 1].astype(int)) < 0).all()
    assert np.ptp(encode_depth(plane([0, 0, 1], 2), EVERYWHERE, None), axis=(0, 1)).max() <= 1


def test_relief_keeps_a_box_on_a_table_at_any_scale_and_mirrored():
    normal = np.array([0, 0.6, 0.8])
    depth, box = plane(normal, 0.5), np.s_[40:60, 30:60]
    depth[box] = plane(normal, 0.45)[box]
    assert (encode_depth(depth, EVERYWHERE, CAMERA)[..., 0] == 255).all()
    relief = encode_depth(depth, EVERYWHERE, None).astype(int)
    assert np.ptp(relief[..., 0]) > 200
    assert abs(relief[70:, :, 1] - 128).max() <= 2 and relief[box][..., 1].min() > 230
    assert abs(encode_depth(37 * depth, EVERYWHERE, None) - relief).max() <= 1
    assert abs(encode_depth(depth[:, ::-1], EVERYWHERE, None)[:, ::-1] - relief).max() <= 3
