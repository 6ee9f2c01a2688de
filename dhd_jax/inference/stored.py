"""A trained network on disk: `config.json` and one safetensors file, which also names the classes."""

import json
import re
from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors
import safetensors.numpy

from dhd_jax.config import DEFAULT_MIN_SCORE, Recipe
from dhd_jax.data.dataset import Category
from dhd_jax.errors import InputError
from dhd_jax.files import read_mapping, replacing, write_json
from dhd_jax.hub import download
from dhd_jax.methods.common.method import Role
from dhd_jax.methods.common.roles import build_model, method_of
from dhd_jax.models.network import Network
from dhd_jax.models.parameters import Params
from dhd_jax.settings import FORMAT, read_config, require_known_format

CONFIG = "config.json"
RECORD = "run.json"
SCORES = "scores.json"
HISTORY = "metrics.jsonl"


class Trained(NamedTuple):
    model: Network
    params: Params
    classes: list[Category]


def weights_path(run: Path, role: Role) -> Path:
    return run / f"{role}.safetensors"


def save_config(run: Path, config: Recipe) -> None:
    write_json(run / CONFIG, {"format": FORMAT, **asdict(config)})


def read_record(run: Path) -> dict[str, Any]:
    record = read_mapping(run / RECORD)
    if "inputs" not in record:
        raise InputError(f"{run / RECORD}: not written by dhd train")
    require_known_format(record.get("format"), run / RECORD)
    return record


def save_weights(run: Path, role: Role, params: Params, classes: list[Category]) -> None:
    # One metadata key, because safetensors writes several in no fixed order.
    header = json.dumps({"format": FORMAT, "classes": [category._asdict() for category in classes]})
    tensors = {name: np.ascontiguousarray(value) for name, value in params.items()}
    with replacing(weights_path(run, role)) as partial:
        partial.write_bytes(safetensors.numpy.save(tensors, {"dhd_jax": header}))


def load_trained(run: Path, role: Role = "student") -> Trained:
    if not (run / CONFIG).is_file():
        raise InputError(f"{run}: not a run: {f'it has no {CONFIG}' if run.exists() else 'no such folder'}")
    config, path = read_config(run / CONFIG), weights_path(run, role)
    if not path.is_file():
        raise InputError(f"{path}: missing; {_why_missing(run, role, method_of(config).guide)}")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {})["dhd_jax"])
            require_known_format(header["format"], path)
            params = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
        classes = [Category(**category) for category in header["classes"]]
        return Trained(build_model(config, role, len(classes)), params, classes)
    except (KeyError, json.JSONDecodeError, safetensors.SafetensorError) as error:
        raise InputError(f"{path}: damaged, or not written by dhd train: {error}") from error


def _why_missing(run: Path, role: Role, guide: str | None) -> str:
    if role not in ("student", guide):
        return f"this run has no {role}"
    if role == "student" and (run / SCORES).exists() and list(read_mapping(run / SCORES)) == [guide]:
        return f"this run holds a trained {guide} alone"
    return "repeat the train command to finish the run"


def load_deployable(name: str | Path) -> tuple[Trained, float]:
    """The student in a folder or under a name on the hub, and the threshold with its best F1, if it was scored."""
    run = Path(name).expanduser()
    if not run.parent.exists() and re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", run.as_posix()):
        run = download(run.as_posix(), [CONFIG, weights_path(run, "student").name], "give a run's folder", SCORES)
    trained, scores = load_trained(run), read_mapping(run / SCORES) if (run / SCORES).exists() else {}
    if "depth" in trained.model.reads:
        raise InputError(f"{name}: its detector reads real depth, so it can be scored but not deployed")
    return trained, scores.get("student", {}).get("best_f1", {}).get("min_score", DEFAULT_MIN_SCORE)


def read_history(run: Path) -> dict[tuple[str, str], tuple[np.ndarray, np.ndarray]]:
    """The steps and finite values of each (stage, metric)."""
    points = defaultdict(list)
    for line in (run / HISTORY).read_bytes().splitlines() if (run / HISTORY).exists() else ():
        row = json.loads(line)
        stage, step = row.pop("stage"), row.pop("step")
        for name, value in row.items():
            if value is not None:
                points[stage, name].append((step, value))
    return {key: (np.array(pairs)[:, 0], np.array(pairs)[:, 1]) for key, pairs in points.items()}
