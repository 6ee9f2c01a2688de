import json
import shutil

import numpy as np
import pytest

from dhd_jax.inference.stored import load_trained, save_weights
from experiments import offsets
from experiments.offset_measures import surface_shares


def test_points_that_shun_an_edge_score_above_their_control():
    metres = np.full((40, 64), 2.0)
    metres[:, 32:], metres[:8] = 2.3, 0  # Columns 0 to 3 are near, and row 0 has no depth.
    cells = np.zeros((5, 8), bool)
    cells[0, 1] = cells[2, 3] = cells[3, 5] = True
    one_to_the_left = np.tile([0.0, -1.0], (5, 8, 9))
    shares = surface_shares([one_to_the_left], cells, 8, metres)
    # Column 3 reads 1 to 3, and turned, 3 to 5. Column 5 reads 3 to 5, and turned, 5 to 7.
    assert shares["surface"] == pytest.approx([1, 2 / 3]) and shares["turned"] == pytest.approx([1 / 3, 1])


def test_constant_offsets_are_measured_as_they_were_set(dhd, trained, rooms, tmp_path):
    run, shifts = shutil.copytree(trained, tmp_path / "run"), {"D": (0.3, 0.4), "R": (0, 0), "H": (0.3, -0.4)}
    for role in "teacher", "student":
        _, params, classes = load_trained(run, role)
        for name in (name for name in params if "/offsets/" in name):
            params[name] = np.zeros_like(params[name]) + np.tile(shifts[name[0]], 9).astype("f4") * ("bias" in name)
        save_weights(run, role, params, classes)
    assert "| H | 0.50 | 0.80 |" in dhd(run, rooms, entry=offsets.main).out
    rows = {row["row"]: row for row in json.loads((run / "offsets.json").read_text())["rows"]}
    assert [rows[name]["from_teacher"] for name in "DR"] == pytest.approx([0, 0.5])
    assert 0 < rows["R"]["surface"] == pytest.approx(rows["R"]["turned"], abs=0.02)


def test_frames_with_no_depth_are_refused(dhd, trained, data):
    shutil.rmtree(data / "depth")
    assert dhd(trained, data, entry=offsets.main).refused(data, "boxes and depth")
