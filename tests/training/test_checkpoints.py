import numpy as np
import pytest

from dhd_jax import InputError
from dhd_jax.training.checkpoints import Checkpoints
from dhd_jax.training.step import State


def state(step):
    return State({"a/kernel": np.random.default_rng(step).random(50_000, np.float32)}, (), np.array(0, np.int32))


def largest_file(folder):
    return max((path for path in folder.rglob("*") if path.is_file()), key=lambda path: path.stat().st_size)


def flip_a_bit(folder):
    content = bytearray(largest_file(folder).read_bytes())
    content[len(content) // 2] ^= 1
    largest_file(folder).write_bytes(content)


DAMAGE = {
    "a flipped bit": flip_a_bit,
    "a cut file": lambda folder: largest_file(folder).write_bytes(b"x"),
    "a lost file": lambda folder: largest_file(folder).unlink(),
    "lost metadata": lambda folder: (folder / "_METADATA").write_text(""),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_checkpoint_is_named_and_the_one_before_is_used(damage, tmp_path, capsys):
    checkpoints = Checkpoints(tmp_path)
    for step in 1, 2, 3:
        checkpoints.save(step, state(step))
    assert checkpoints.steps() == [2, 3]
    DAMAGE[damage](tmp_path / "3")
    step, restored = checkpoints.restore(state(0))
    assert step == 2 and (restored.params["a/kernel"] == state(2).params["a/kernel"]).all()
    assert "3: this checkpoint is damaged" in capsys.readouterr().err
    DAMAGE[damage](tmp_path / "2")
    with pytest.raises(InputError, match="every checkpoint is damaged"):
        checkpoints.restore(state(0))
