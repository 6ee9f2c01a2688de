import os

import numpy as np

from dhd_jax.data import cache


def test_the_least_recently_used_go_first_and_a_changed_byte_is_noticed(tmp_path, monkeypatch):
    monkeypatch.setenv("DHD_CACHE", str(tmp_path))
    monkeypatch.setattr(cache, "MAX_BYTES", 10 * 2**16)
    made = []

    def get(number):
        for path in tmp_path.rglob("*.npz"):  # A second passes.
            os.utime(path, (0, path.stat().st_mtime - 1))
        return cache.remembered(bytes([number]), lambda: made.append(number) or [np.full(2**16, number, np.uint8)])[0]

    for number in range(1, 30):
        assert (get(number) == number).all() and not get(0).any()
    assert made.count(0) == 1 and len(list(tmp_path.rglob("*.npz"))) <= 10
    for path in tmp_path.rglob("*.npz"):
        path.write_bytes(path.read_bytes().replace(b"\0" * 2**15, b"\1" + b"\0" * (2**15 - 1), 1))
    assert not get(0).any() and made.count(0) == 2
