"""Scores a trained network on frames of a data set."""

from pathlib import Path

import numpy as np

from dhd_jax.console import say, tracked
from dhd_jax.data.dataset import HELD_OUT, Category, Dataset, Frame, count_boxes
from dhd_jax.data.encoding import cached_encoding
from dhd_jax.data.fingerprint import names_digest
from dhd_jax.data.formats.listing import split_name
from dhd_jax.data.images import read_rgb
from dhd_jax.data.prefetch import prefetch
from dhd_jax.errors import InputError, some_of
from dhd_jax.evaluation.average_precision import Scorer, Scores
from dhd_jax.inference.detector import BATCH, Detector, Prepared
from dhd_jax.inference.stored import RECORD, Trained, read_record
from dhd_jax.models.detectors import Teacher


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


def score(trained: Trained, frames: list[Frame], classes: list[Category]) -> Scores:
    """Classes are matched by name. A teacher reads depth, and is scored on the frames that have it."""
    detector, reads_depth = Detector(trained), isinstance(trained.model, Teacher)
    names = [category.name for category in trained.classes]
    relabel = np.array([names.index(category.name) if category.name in names else -1 for category in classes], int)
    frames = [frame for frame in frames if frame.depth or not reads_depth]
    present = count_boxes(frames)
    unknown = [classes[label].name for label in sorted(present) if relabel[label] < 0]
    if len(unknown) == len(present):
        raise InputError(
            f"nothing to score: these frames have no {'depth with a ' * reads_depth}box of the run's "
            f"classes ({some_of(names)})"
        )
    if unknown:
        say(f"Not scored, because the run does not know them: {some_of(unknown, 20)}")

    def load(frame: Frame) -> Prepared:
        image = cached_encoding(frame, trained.model.config.encoding) if reads_depth else read_rgb(frame.image)
        return detector.prepare(image or read_rgb(np.zeros((1, 1), np.uint8)), frame.size)

    scorer = Scorer(names)
    results = detector.stream(enumerate(prefetch(load, frames, 2 * BATCH)), min_score=0)
    for index, found in tracked(results, "scoring", len(frames)):
        frame = frames[index]
        labels = relabel[frame.labels]
        truth = frame.boxes[labels >= 0], labels[labels >= 0], frame.kinds[labels >= 0]
        scorer.add(index, (found.boxes, found.scores, found.labels), truth)
    return scorer.scores()
