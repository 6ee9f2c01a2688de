"""A method is a model and a loss, handed to the one training loop."""

from collections.abc import Callable
from typing import Any, Literal, NamedTuple

from jaxtyping import Array, Bool, Float

from dhd_jax.losses.atss import Truth
from dhd_jax.models.backbone import Images, Trunk
from dhd_jax.models.network import Network
from dhd_jax.models.parameters import Params

AXIS = "devices"
Metrics = dict[str, Float[Array, ""]]
Role = Literal["teacher", "estimator", "student"]

Objective = Callable[[Any, Params, Params, Any], tuple[Metrics, Metrics]]
"""(model, its parameters, its guide's, batch) -> this device's share of each loss, and of each statistic."""


class Batch(NamedTuple):
    """One step's input. A stage is given only the images that it reads."""

    rgb: Images | None
    depth: Images | Float[Array, "n h w"] | None
    has_depth: Bool[Array, " n"]
    truth: Truth
    rgb_trunk: Trunk | None = None
    depth_trunk: Trunk | None = None


class Method(NamedTuple):
    model: type[Network]
    objective: Objective
    depth: Literal["encoded", "metres"] | None = None
    """The form in which its batches hold depth."""
    guide: Literal["teacher", "estimator"] | None = None
    """A network that is trained first, and then frozen."""
    inherit: Callable[[Params], Params] = lambda guide: {}
    """The starting parameters that it takes from its guide's."""

    @property
    def uses_depth(self) -> bool:
        return bool(self.depth or self.guide)
