"""The usual errors of estimated depth (Eigen, Puhrsch and Fergus, 2014), over all measured pixels."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from jaxtyping import Float


class DepthErrors(NamedTuple):
    abs_rel: float
    rmse: float
    """In metres."""
    delta1: float
    """The share of pixels within a factor of 1.25."""

    def as_json(self) -> dict[str, float]:
        return self._asdict()

    def __str__(self) -> str:
        return f"relative error {self.abs_rel:.3f}, RMSE {self.rmse:.3f} m, {self.delta1:.1%} within 1.25x"


def depth_errors(pairs: Iterable[tuple[Float[np.ndarray, "h w"], Float[np.ndarray, "h w"]]]) -> DepthErrors:
    """Of (estimate, truth) in metres, where a truth of 0 is missing."""
    sums = np.zeros(4)
    for estimate, truth in pairs:
        found, true = estimate[truth > 0].astype(float), truth[truth > 0].astype(float)
        close = np.maximum(found / true, true / found) < 1.25
        sums += (abs(found - true) / true).sum(), ((found - true) ** 2).sum(), close.sum(), len(true)
    relative, squared, within = (sums[:3] / sums[3]).tolist()
    return DepthErrors(relative, squared**0.5, within)
