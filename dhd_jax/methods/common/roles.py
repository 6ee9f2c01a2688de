"""The model and loss of each stage of a run."""

from importlib import import_module

from dhd_jax.config import Config
from dhd_jax.errors import InputError
from dhd_jax.methods.common.method import Method, Role
from dhd_jax.methods.common.objectives import detect_from_depth, estimate_depth
from dhd_jax.models.catalogue import frozen_parts, parts_in
from dhd_jax.models.dcnf import DCNF
from dhd_jax.models.detectors import Student, Teacher
from dhd_jax.models.network import Network

_GUIDES = {
    "teacher": Method(Teacher, detect_from_depth, "encoded"),
    "estimator": Method(DCNF, estimate_depth, "metres"),
}


def method_of(config: Config, role: Role = "student") -> Method:
    """Raises `InputError` for settings that the method cannot have together."""
    if config.backbone_deform_layers > parts_in(config) - max(frozen_parts(config), 1):
        raise InputError("backbone_deform_layers reaches into the frozen stages; lower it, or frozen_stages")
    if role != "student":
        return _GUIDES[role]
    method = import_module(f"dhd_jax.methods.{config.method}").method(config)
    if not issubclass(method.model, Student) and (config.fusion, config.fuse_after) != (
        Config.fusion,
        Config.fuse_after,
    ):
        raise InputError(f"the {config.method} method has no R- and H-branches for --fusion or --fuse-after to join")
    return method


def build_model(config: Config, role: Role, classes: int) -> Network:
    return method_of(config, role).model(config, classes)
