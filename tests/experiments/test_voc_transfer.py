"""Which run starts from which. Fine-tuning itself is tested with the other runs."""

from experiments import summary, voc_transfer
from experiments.runner import Runner
from tests.support import MICRO


def test_each_student_is_fine_tuned_without_transfer_from_its_own_start(dhd, rooms, data, tmp_path, monkeypatch):
    def describe(runner, row, seed, init=None):
        config = runner.config(row, seed)
        return runner.data, config.transfer, config.steps, config.seed, init

    rows = {}
    monkeypatch.setattr(Runner, "run", describe)
    monkeypatch.setattr(summary, "summarise", rows.update)
    monkeypatch.setattr(voc_transfer, "write_table", lambda *_: None)
    options = "--data", rooms, "--voc", data, "--voc-steps", 7, "--seeds", 3, "--out", tmp_path / "out", *MICRO
    assert dhd(*options, entry=voc_transfer.main).status == 0
    assert rows == {
        "From a student with no transfer": {3: (data, "none", 7, 3, (rooms, "none", 40, 3, None))},
        "From the full method's student": {3: (data, "none", 7, 3, (rooms, "weighted", 40, 3, None))},
    }


def test_a_missing_voc_folder_shows_before_any_training(dhd, rooms, tmp_path):
    options = "--data", rooms, "--voc", tmp_path / "voc", "--out", tmp_path / "out", *MICRO
    assert dhd(*options, entry=voc_transfer.main).refused(tmp_path / "voc", "no such folder")
    assert not (tmp_path / "out").exists()
