"""FCOS with ATSS assignment, which never sees depth."""

from dhd_jax.config import Config
from dhd_jax.methods.common.method import Method
from dhd_jax.methods.common.objectives import detect_only
from dhd_jax.models.detectors import FCOS


def method(config: Config) -> Method:
    return Method(FCOS, detect_only)
