import hashlib

import pytest

from data_prep.download import Remote, fetch
from dhd_jax import InputError

CONTENT = bytes(range(256)) * 2000


@pytest.fixture
def remote(server):
    server.files["a.tar"] = CONTENT
    return Remote(f"{server.url}/a.tar", hashlib.md5(CONTENT).hexdigest())


@pytest.mark.parametrize("honours_ranges", [True, False])
def test_a_cut_off_download_resumes(honours_ranges, server, remote, tmp_path):
    server.cut_at, server.honours_ranges = 300_000, honours_ranges
    with pytest.raises(InputError, match=r"resumes.*save it as"):
        fetch(remote, tmp_path)
    server.cut_at = None
    assert fetch(remote, tmp_path).read_bytes() == fetch(remote, tmp_path).read_bytes() == CONTENT
    assert len(server.starts) == 2 and (server.starts[1] > 0) == honours_ranges


def test_an_error_page_is_refused_with_or_without_a_checksum(server, remote, tmp_path):
    server.files["a.tar"] = b"<!DOCTYPE html>Sign in"
    for known in remote, remote._replace(checksum=None, starts=b"PK"):
        with pytest.raises(InputError, match=r"web page.*save it as"):
            fetch(known, tmp_path)
    assert not list(tmp_path.glob("a.tar*"))


def test_a_bad_file_put_there_by_hand_is_refused_and_kept(remote, tmp_path):
    (tmp_path / "a.tar").write_bytes(CONTENT[:999])
    with pytest.raises(InputError, match="checksum; it is cut off"):
        fetch(remote, tmp_path)
    assert (tmp_path / "a.tar").read_bytes() == CONTENT[:999]
