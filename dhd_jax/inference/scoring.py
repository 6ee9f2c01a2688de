"""Scores a trained network on frames of a data set."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import Image

from dhd_jax.console import say, tracked
from dhd_jax.data.dataset import HELD_OUT, Category, Dataset, Frame, count_boxes
from dhd_jax.data.encoding import cached_encoding
from dhd_jax.data.fingerprint import names_digest
from dhd_jax.data.formats.listing import split_name
from dhd_jax.data.images import read_rgb
from dhd_jax.data.prefetch import prefetch
from dhd_jax.errors import InputError, some_of
from dhd_jax.evaluation.average_precision import Scorer, Scores
from dhd_jax.evaluation.depth_error import DepthErrors, depth_errors
from dhd_jax.evaluation.matching import Found, Labelled
from dhd_jax.inference.detector import BATCH, Detector, Prepared
from dhd_jax.inference.estimators import FieldEstimator
from dhd_jax.inference.stored import RECORD, Trained, read_record
from dhd_jax.models.network import Network


def choose_frames(dataset: Dataset, split: str | None, run: Path) -> tuple[str, list[Frame]]:
    """A named split; or by default the frames that training scores, or all of a one-split set new to the run."""
    if split is not None and (name := next((n for n in (split, split_name(split)) if n in dataset.splits), None)):
        return name, dataset.splits[name]
    if split is None and "train" not in dataset.splits and "val" in dataset.splits and len(dataset.splits) > 1:
        return "val", dataset.splits["val"]
    division = dataset.divide()
    if split is not None and (division.name != HELD_OUT or split not in ("val", HELD_OUT)):
        raise InputError(f"{dataset.root}: has no split {split!r}, only {', '.join(dataset.splits)}")
    name, frames = division.name, division.scored
    if split is None and name == HELD_OUT:
        trained_here = "train" in dataset.splits  # All that can be told without the run's record.
        if (run / RECORD).exists():
            trained_here = read_record(run)["inputs"]["data set's frames"] == names_digest(division.train)
        if not trained_here:
            name, frames = next(iter(dataset.splits.items()))
    say(f"Scoring the {len(frames)} {name} frames.")
    return name, frames


class Compared(NamedTuple):
    """One frame's detections and true boxes, both under the network's labels."""

    number: int
    frame: Frame
    found: Found
    truth: Labelled


def readable(model: Network, frames: list[Frame]) -> list[Frame]:
    """A network that reads depth is scored on the frames that have it."""
    return [frame for frame in frames if frame.depth or "depth" not in model.reads]


def compare(trained: Trained, frames: list[Frame], classes: list[Category]) -> Iterator[Compared]:
    """Runs a detector on frames, in flat memory. Classes are matched by name."""
    detector, model = Detector(trained), trained.model
    names = [category.name for category in trained.classes]
    relabel = np.array([names.index(category.name) if category.name in names else -1 for category in classes], int)
    frames = readable(model, frames)
    present = count_boxes(frames)
    unknown = [classes[label].name for label in sorted(present) if relabel[label] < 0]
    if len(unknown) == len(present):
        raise InputError(
            f"nothing to score: these frames have no {'depth with a ' * ('depth' in model.reads)}box of the run's "
            f"classes ({some_of(names)})"
        )
    if unknown:
        say(f"Not scored, because the run does not know them: {some_of(unknown, 20)}")

    def load(frame: Frame) -> Prepared:
        images = [
            read_rgb(frame.image) if kind == "rgb" else cached_encoding(frame, model.config.encoding)
            for kind in model.reads
        ]
        return detector.prepare(*(image or Image.new("RGB", (1, 1)) for image in images), size=frame.size)

    results = detector.stream(enumerate(prefetch(load, frames, 2 * BATCH)), min_score=0)
    for number, found in tracked(results, "scoring", len(frames)):
        frame = frames[number]
        labels = relabel[frame.labels]
        truth = Labelled(frame.boxes[labels >= 0], labels[labels >= 0], frame.kinds[labels >= 0])
        yield Compared(number, frame, Found(found.boxes, found.scores, found.labels), truth)


def score(compared: Iterable[Compared], classes: list[Category]) -> Scores:
    """`classes` are the network's."""
    scorer = Scorer([category.name for category in classes])
    for number, _, found, truth in compared:
        scorer.add(number, found, truth)
    return scorer.scores()


def score_depth(estimator: Trained, frames: list[Frame]) -> DepthErrors:
    """On frames that have depth, at the depth's own resolution."""

    def pairs() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        estimates = FieldEstimator(estimator)(prefetch(lambda frame: read_rgb(frame.image), frames))
        for frame, estimate in zip(tracked(frames, "scoring"), estimates, strict=True):
            if truth := cached_encoding(frame, "metres"):
                yield np.asarray(Image.fromarray(estimate).resize(truth.size)), np.asarray(truth)

    return depth_errors(pairs())
