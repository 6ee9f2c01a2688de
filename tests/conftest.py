import os
import shutil
from pathlib import Path

import filelock
import jax
import numpy as np
import pytest

from dhd_jax import train
from dhd_jax.cli.main import main
from dhd_jax.data.rooms import write_rooms
from dhd_jax.ops import platform
from dhd_jax.runtime import tune_process
from tests.support import MICRO, Result, finish, micro_config, start

jax.config.update("jax_num_cpu_devices", 2)
jax.config.update("jax_numpy_rank_promotion", "raise")


def pytest_configure(config):
    """Compiling is most of the tests' time, so they ask for less of it. The parity tests get the users' compiler."""
    if config.getoption("markexpr") != "parity":
        os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=0")


@pytest.fixture(scope="session")
def common_folder(tmp_path_factory, worker_id):
    """The one that all workers see."""
    return tmp_path_factory.getbasetemp() if worker_id == "master" else tmp_path_factory.getbasetemp().parent


@pytest.fixture(scope="session", autouse=True)
def own_cache(common_folder):
    """Keeps tests out of the user's cache, and lets them share compiled programs."""
    os.environ["DHD_CACHE"] = str(common_folder / "cache")
    tune_process()


@pytest.fixture(scope="session")
def made_once(common_folder):
    """Gives the folder that `make(folder)` fills, in whichever worker asks first. Tests must not change it."""

    def get(name, make):
        with filelock.FileLock(common_folder / f"{name}.lock"):
            if not (done := common_folder / f"{name}.done").exists():
                make(common_folder / name)
                done.touch()
        return common_folder / name

    return get


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=["cpu", "accelerator"])
def code_path(request, monkeypatch):
    """Runs a test through the CPU's formulations, and through the ones that accelerators get."""
    if request.param == "accelerator":
        monkeypatch.setattr(platform, "on_cpu", lambda: False)
        jax.clear_caches()
        request.addfinalizer(jax.clear_caches)


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("DHD_TEST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("set DHD_TEST_DATA to run the tests on real frames")
    return folder


@pytest.fixture(scope="session")
def rooms(made_once):
    """A small native data set."""
    return made_once("rooms", lambda root: write_rooms(root, {"train": 12, "val": 5}, (128, 96)))


@pytest.fixture
def data(rooms, tmp_path):
    """A copy of `rooms` to change."""
    return Path(shutil.copytree(rooms, tmp_path / "data"))


@pytest.fixture(scope="session")
def trained(rooms, made_once):
    """A short, unbroken run from a process with one device."""

    def make(run):
        result = finish(start("train", rooms, "--out", run, *MICRO))
        assert result.status == 0, result.err

    return made_once("trained", make)


@pytest.fixture(scope="session")
def depth_run(rooms, made_once):
    """A DCNF that was trained briefly."""
    return made_once("depth_run", lambda run: train(rooms, run, micro_config(method="cao"), guide_only=True))


@pytest.fixture
def dhd(capsys):
    """Runs a command in this process."""

    def run(*arguments, entry=main):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_:
            entry([str(argument) for argument in arguments])
        return Result(exit_.value.code, *capsys.readouterr())

    return run
