"""A trained network on disk: `config.json` and one safetensors file, which also names the classes."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import safetensors
import safetensors.numpy

from dhd_jax.config import Config
from dhd_jax.data.dataset import Category
from dhd_jax.errors import InputError
from dhd_jax.files import read_mapping, replacing, write_json
from dhd_jax.models.detectors import FCOS, RGB_DETECTORS, Teacher
from dhd_jax.models.parameters import Params
from dhd_jax.settings import FORMAT, read_config, require_known_format

Role = Literal["teacher", "student"]
CONFIG = "config.json"
RECORD = "run.json"


class Trained(NamedTuple):
    model: FCOS
    params: Params
    classes: list[Category]


def build_model(config: Config, role: Role, classes: int) -> FCOS:
    return (Teacher if role == "teacher" else RGB_DETECTORS[config.method])(config, classes)


def weights_path(run: Path, role: Role) -> Path:
    return run / f"{role}.safetensors"


def save_config(run: Path, config: Config) -> None:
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
        unfinished = role == "student" or config.needs_teacher
        cause = "repeat the train command to finish the run" if unfinished else "this run has no teacher"
        raise InputError(f"{path}: missing; {cause}")
    try:
        with safetensors.safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {})["dhd_jax"])
            require_known_format(header["format"], path)
            params = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118 (not a dict)
        classes = [Category(**category) for category in header["classes"]]
        return Trained(build_model(config, role, len(classes)), params, classes)
    except (KeyError, json.JSONDecodeError, safetensors.SafetensorError) as error:
        raise InputError(f"{path}: damaged, or not written by dhd train: {error}") from error
