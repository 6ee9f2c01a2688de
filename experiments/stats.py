"""How sure a difference between two rows is: over seeds, and over images."""

from collections.abc import Mapping

import numpy as np
from jaxtyping import Float
from scipy.stats import ttest_rel

from dhd_jax.evaluation.average_precision import Matches, average_precision

RESAMPLES = 1000


def over_seeds(values: Mapping[int, float], reference: Mapping[int, float]) -> dict[str, float | None]:
    """The mean and sample deviation; and, on the seeds that both have, the mean gain and its paired t-test."""
    pairs = np.array([(values[seed], reference[seed]) for seed in values if seed in reference]).reshape(-1, 2)
    gains = pairs[:, 0] - pairs[:, 1]
    return {
        "mean": float(np.mean([*values.values()])),
        "deviation": float(np.std([*values.values()], ddof=1)) if len(values) > 1 else None,
        "gain": float(gains.mean()) if len(gains) else None,
        "p": float(ttest_rel(*pairs.T).pvalue) if len(set(gains)) > 1 else None,
    }


def resampled_maps(matches: Matches, images: int, resamples: int = RESAMPLES) -> Float[np.ndarray, " resamples"]:
    """mAP on images drawn with replacement. The draws depend on `images` alone, so two runs' values pair up."""
    labels = np.unique(matches.object_labels)
    by_class = [
        (matches.images[matches.labels == label], matches.outcomes[matches.labels == label]) for label in labels
    ]
    rng, maps = np.random.default_rng(0), []
    for _ in range(resamples):
        times = np.bincount(rng.integers(images, size=images), minlength=images)
        objects = np.bincount(matches.object_labels, times[matches.object_images])[labels]
        pairs = zip(by_class, objects, strict=True)
        found = [average_precision(outcomes.repeat(times[seen]), count) for (seen, outcomes), count in pairs if count]
        maps.append(100 * np.mean(found) if found else np.nan)
    return np.array(maps)


def interval(samples: Float[np.ndarray, " resamples"]) -> list[float]:
    """The middle 95%."""
    return np.nanquantile(samples, [0.025, 0.975]).tolist()
