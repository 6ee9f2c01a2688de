"""What a table says of its finished runs."""

import time
from pathlib import Path
from typing import Any

import jax
import numpy as np

from dhd_jax.data.canvas import fit
from dhd_jax.evaluation.average_precision import Matches
from dhd_jax.files import read_mapping
from dhd_jax.inference.decode import detect
from dhd_jax.inference.stored import SCORES, load_trained
from experiments.runner import MATCHES
from experiments.stats import interval, over_seeds, resampled_maps


def summarise(rows: dict[str, dict[int, Path]]) -> list[dict[str, Any]]:
    """Each row's statistics, from its runs by seed. A run is judged by its last network, against the first row."""
    summaries: list[dict[str, Any]] = []
    first: dict[int, np.ndarray] = {}
    for title, runs in rows.items():
        scores = {seed: list(read_mapping(run / SCORES).values())[-1] for seed, run in runs.items()}
        values = {seed: found["map"] for seed, found in scores.items()}
        samples = {
            seed: resampled_maps(Matches(**np.load(run / MATCHES)), scores[seed]["images"])
            for seed, run in runs.items()
        }
        summary: dict[str, Any] = {"row": title, "by_seed": values, "runs": [run.name for run in runs.values()]}
        summary |= over_seeds(values, summaries[0]["by_seed"] if summaries else {})
        summary |= {
            "interval": interval(np.mean([*samples.values()], axis=0)),
            "images": next(iter(scores.values()))["images"],
        }
        gains = [samples[seed] - first[seed] for seed in samples if seed in first]
        if gains and summary["images"] == summaries[0]["images"]:
            summary["gain_interval"] = interval(np.mean(gains, axis=0))
        first = first or samples
        summaries.append(summary)
    return summaries


def costs(run: Path) -> dict[str, float]:
    """The student's parameters, and the median milliseconds that one canvas takes through it and NMS."""
    model, params, _ = load_trained(run)
    size, params = fit((1, 1), model.config, portrait=False).canvas, jax.device_put(params)
    image = np.random.default_rng(0).integers(256, size=(1, *size[::-1], 3 * len(model.reads)), dtype=np.uint8)
    moments = []
    for _ in range(10):
        jax.block_until_ready(detect(model, params, image, np.array([size], np.float32)))
        moments.append(time.perf_counter())
    return {
        "parameters": sum(value.size for value in params.values()),
        "latency": 1000 * float(np.median(np.diff(moments))),
    }
