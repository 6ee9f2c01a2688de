"""Where a stage's progress goes: `metrics.jsonl`, TensorBoard and the terminal."""

import json
import math
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from tensorboardX.event_file_writer import EventsWriter
from tensorboardX.proto.event_pb2 import Event, SessionLog
from tensorboardX.proto.summary_pb2 import Summary

from dhd_jax.console import progress, say
from dhd_jax.errors import InputError
from dhd_jax.files import replacing
from dhd_jax.inference.stored import HISTORY

_SHOWN = "loss", "focal", "giou", "transfer"

Record = Callable[[int, dict[str, float]], None]


def _forget_after(path: Path, stage: str, step: int) -> None:
    """Drops the rows of steps that will be taken again, and a row that a crash cut short."""
    lines = path.read_bytes().splitlines(keepends=True) if path.exists() else []
    rows = [(line, json.loads(line)) for line in lines if line.startswith(b"{") and line.endswith(b"}\n")]
    with replacing(path) as partial:
        partial.write_bytes(b"".join(line for line, row in rows if row["stage"] != stage or row["step"] <= step))


@contextmanager
def _naming_write_errors(run: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"{run}: cannot be written: {error.strerror}. The same command resumes the run") from error


@contextmanager
def stage_log(run: Path, stage: str, start: int, steps: int) -> Iterator[Record]:
    """Yields `record(step, metrics)` for the steps after `start`."""
    _forget_after(run / HISTORY, stage, start)
    (run / "tensorboard" / stage).mkdir(parents=True, exist_ok=True)
    with (
        _naming_write_errors(run),
        (run / HISTORY).open("a", encoding="utf-8", buffering=1) as rows,
        # This writer has no thread of its own, in which a full disk would go unnoticed.
        closing(EventsWriter(str(run / "tensorboard" / stage / "events"))) as events,
        progress(stage, steps, start) as reach,
    ):
        events.write_event(Event(step=start + 1, session_log=SessionLog(status=SessionLog.START)))

        def record(step: int, metrics: dict[str, float]) -> None:
            finite = {name: value if math.isfinite(value) else None for name, value in metrics.items()}
            rows.write(json.dumps({"stage": stage, "step": step, **finite}) + "\n")
            values = [Summary.Value(tag=name, simple_value=value) for name, value in metrics.items()]
            events.write_event(Event(wall_time=time.time(), step=step, summary=Summary(value=values)))
            events.flush()
            status = "  ".join(f"{name} {metrics[name]:.3f}" for name in _SHOWN if name in metrics)
            if step < steps:
                reach(step, status)
            else:
                say(f"{stage} {step}/{steps}  {status}")

        yield record
