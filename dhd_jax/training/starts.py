"""The weights that each stage starts from: random, ImageNet's, or another run's."""

from pathlib import Path

import jax

from dhd_jax.config import Config
from dhd_jax.data.dataset import Category
from dhd_jax.errors import InputError
from dhd_jax.inference.stored import Trained, build_model
from dhd_jax.models.detectors import FCOS
from dhd_jax.models.parameters import Params, initial_params, require_fit, shapes_of

_ADVICE = "use the preset and settings that it was trained with"


def starting_params(model: FCOS, given: Params) -> Params:
    """`given`, and random values for the rest."""
    return jax.device_get(initial_params(model, model.config.seed)) | given


def _names(classes: list[Category]) -> list[str]:
    return [category.name for category in classes]


def reused_teacher(teacher: Trained, source: Path, config: Config, classes: list[Category]) -> Params:
    """Another run's teacher, if it fits this one."""
    if _names(teacher.classes) != _names(classes):
        raise InputError(f"{source}: its teacher was trained on other classes, or on these in another order")
    if teacher.model.config.encoding != config.encoding:
        raise InputError(f"{source}: its teacher reads {teacher.model.config.encoding}, not {config.encoding}")
    wanted = shapes_of(build_model(config, "teacher", len(classes)))
    require_fit(teacher.params, wanted, f"{source}: its teacher is another network; {_ADVICE}")
    return teacher.params


def reused_student(student: Trained, source: Path, config: Config, classes: list[Category]) -> Params:
    """Another run's student, less its classifier if the classes differ."""
    wanted = shapes_of(build_model(config, "student", len(student.classes)))
    require_fit(student.params, wanted, f"{source}: its student is another network; {_ADVICE}")
    same = _names(student.classes) == _names(classes)
    return {name: value for name, value in student.params.items() if same or not name.startswith("classifier/")}
