"""Helpers that several test folders share."""

import json
import os
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from typing import NamedTuple

import jax.monitoring
import numpy as np

from dhd_jax.data.findings import Findings
from dhd_jax.data.folder import open_dataset
from dhd_jax.settings import make_config

_MICRO = {
    "width": 16, "tower_depth": 2, "short_side": 64, "long_side": 96, "batch_size": 2, "steps": 40,
    "checkpoint_every": 10,
}  # fmt: skip
MICRO = ["--preset=tiny", *(f"--{name.replace('_', '-')}={value}" for name, value in _MICRO.items())]


def micro_config(**changes):
    return make_config("tiny", **_MICRO | {"method": "dhd", "encoding": "hha"} | changes)


class Result(NamedTuple):
    status: int
    out: str
    err: str

    def refused(self, *words):
        """Whether it failed with a last line that holds all of `words`, and no traceback."""
        last = self.err.strip().splitlines()[-1]
        said = last.startswith("error: ") and all(str(word) in last for word in words)
        return self.status != 0 and said and "Traceback" not in self.err


def start(*arguments, before="pass", **environment):
    """Starts `dhd` in a process of its own, after the statements in `before`."""
    command = [sys.executable, "-c", f"{before}\nfrom dhd_jax.cli.main import main\nmain()", *map(str, arguments)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen(command, text=True, env=os.environ | environment, **pipes)


def finish(process):
    try:
        out, err = process.communicate(timeout=600)
    finally:
        process.kill()
    return Result(process.returncode, out, err)


def rows_of(run):
    path = run / "metrics.jsonl"
    lines = path.read_text().splitlines(keepends=True) if path.exists() else []
    return [json.loads(line) for line in lines if line.endswith("\n")]


def wait_for_step(process, run, stage, step):
    deadline = time.monotonic() + 600
    while not any(row["stage"] == stage and row["step"] >= step for row in rows_of(run)):
        assert process.poll() is None and time.monotonic() < deadline, finish(process).err
        time.sleep(0.01)


@contextmanager
def editing_json(path):
    value = json.loads(path.read_text())
    yield value
    path.write_text(json.dumps(value))


def opened(root):
    """A data set that must open without errors."""
    findings = Findings()
    dataset = open_dataset(root, findings)
    assert findings.errors == []
    return dataset


def random_boxes(rng, count, side=100):
    corner = rng.uniform(0, 0.7 * side, (count, 2))
    return np.hstack([corner, corner + rng.uniform(0.05 * side, 0.5 * side, (count, 2))]).astype(np.float32)


@contextmanager
def counting_compiles():
    """Yields a list that gains the name of each program that is lowered for the compiler."""
    programs = []

    def listen(event, _, **details):
        if event.endswith("jaxpr_to_mlir_module_duration"):
            programs.append(details["fun_name"])

    jax.monitoring.register_event_duration_secs_listener(listen)
    try:
        yield programs
    finally:
        jax.monitoring.unregister_event_duration_listener(listen)


def random_like(shapes, rng):
    """Parameters with no zeros among them, made without compiling."""
    scales = {name: np.prod(leaf.shape[:-1]) ** -0.5 if leaf.ndim > 1 else 0.1 for name, leaf in shapes.items()}
    return {name: rng.normal("scale" in name, scales[name], leaf.shape).astype("f4") for name, leaf in shapes.items()}


def unfinished_copy(trained, run):
    """The run as it stood with the student's checkpoint of step 30 as its newest."""
    shutil.copytree(trained, run)
    (run / "student.safetensors").unlink()
    shutil.rmtree(run / "checkpoints/student/40")
    return run
