"""Real processes, stopped in real ways."""

import shutil
import signal
import socket

import pytest

from tests.support import MICRO, finish, rows_of, start, unfinished_copy, wait_for_step

# Dies when the checkpoint of step 20 has been written but not yet given its name.
KILL_IN_MID_SAVE = """
import os, sys
def hook(event, args):
    if event == "os.rename" and str(args[1]).endswith("/20"):
        os.kill(os.getpid(), 9)
sys.addaudithook(hook)
"""
# A write past this size fails as it would on a full disk.
FULL_DISK = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))"


def losses(run):
    return [(row["stage"], row["step"], row["loss"]) for row in rows_of(run)]


def assert_identical(run, reference):
    for name in "teacher.safetensors", "student.safetensors":
        assert (run / name).read_bytes() == (reference / name).read_bytes()
    assert losses(run) == losses(reference)


def test_a_run_stopped_in_every_way_ends_bit_identical(rooms, trained, tmp_path, dhd):
    run = tmp_path / "run"
    command = "train", rooms, "--out", run, *MICRO

    def stop(number, stage, step):
        process = start(*command)
        wait_for_step(process, run, stage, step)
        process.send_signal(signal.SIGSTOP)
        assert dhd(*command).refused("another process")
        process.send_signal(number)
        process.send_signal(signal.SIGCONT)
        return finish(process)

    def assert_saved(result, number, stage):
        step = rows_of(run)[-1]["step"]
        assert result.status == 128 + number and f"checkpoint of step {step}" in result.err
        assert (run / "checkpoints" / stage / str(step)).is_dir()

    assert_saved(stop(signal.SIGINT, "teacher", 2), signal.SIGINT, "teacher")
    assert finish(start(*command, before=KILL_IN_MID_SAVE)).status == -signal.SIGKILL
    assert_saved(stop(signal.SIGTERM, "student", 2), signal.SIGTERM, "student")
    assert stop(signal.SIGKILL, "student", 24).status == -signal.SIGKILL
    assert "resuming after step" in finish(start(*command)).err
    assert_identical(run, trained)


def test_a_full_disk_leaves_the_last_checkpoint(rooms, trained, tmp_path):
    run = unfinished_copy(trained, tmp_path / "run")
    result = finish(start("train", rooms, "--out", run, *MICRO, before=FULL_DISK))
    assert result.refused("student/40", "File too large", "checkpoint of step 30"), result.err[:3000]
    assert [path.name for path in (run / "checkpoints/student").glob("??")] == ["30"]
    assert "resuming after step 30" in finish(start("train", rooms, "--out", run, *MICRO)).err
    assert_identical(run, trained)


def test_a_checkpoint_from_four_devices_resumes_on_one(rooms, tmp_path):
    command = "train", rooms, "--out", tmp_path, *MICRO, "--method=rgb", "--batch-size=4", "--steps=11"
    assert finish(start(*command, JAX_NUM_CPU_DEVICES="4")).status == 0
    on_four = rows_of(tmp_path)[-1]["loss"]
    (tmp_path / "student.safetensors").unlink()
    shutil.rmtree(tmp_path / "checkpoints/student/11")
    assert "resuming after step 10" in finish(start(*command)).err
    assert rows_of(tmp_path)[-1]["loss"] == pytest.approx(on_four, rel=1e-4)


def test_two_processes_match_one_and_survive_the_loss_of_either(rooms, tmp_path, dhd):
    run, command = tmp_path / "run", ("train", rooms, *MICRO, "--method=rgb")

    def start_both():
        with socket.create_server(("127.0.0.1", 0)) as free:
            job = f"--coordinator=127.0.0.1:{free.getsockname()[1]}", "--processes=2"
        return [start(*command, "--out", run, *job, f"--process-id={index}") for index in (0, 1)]

    def outlive(victim, step):
        processes = start_both()
        wait_for_step(processes[0], run, "student", step)
        processes[victim].kill()
        finish(processes[victim])
        return finish(processes[1 - victim])

    assert outlive(1, 11).refused("lost contact", "checkpoint of step")
    follower = outlive(0, len(rows_of(run)) + 1)  # JAX itself may notice first that its coordinator is gone.
    assert follower.status != 0 and ("lost contact" in follower.err or "Terminating process" in follower.err)
    results = [finish(process) for process in start_both()]
    assert [result.status for result in results] == [0, 0] and "resuming after step" in results[0].err

    assert dhd(*command, "--out", tmp_path / "alone").status == 0
    ours, alone = ([row["loss"] for row in rows_of(folder)] for folder in (run, tmp_path / "alone"))
    assert ours[:5] == pytest.approx(alone[:5], rel=1e-3) and ours == pytest.approx(alone, rel=0.1)
