"""Everything that `dhd check` reports, and that training looks at first."""

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dhd_jax.config import Encoding
from dhd_jax.console import tracked
from dhd_jax.data.dataset import Dataset, Frame, count_boxes
from dhd_jax.data.depth import PLAUSIBLE_METRES, read_measured, require_plausible
from dhd_jax.data.depth_checks import check_alignment, choose_encoding, evenly
from dhd_jax.data.findings import Findings
from dhd_jax.data.images import read_rgb
from dhd_jax.data.prefetch import prefetch
from dhd_jax.errors import some_of
from dhd_jax.files import file_digest


class Checked(NamedTuple):
    encoding: Encoding | None
    """The one that suits the depth; None if there is no usable depth."""
    sound: list[Frame]
    """The frames that were decoded whole."""
    leaked: set[Path]
    """Images outside `train` that are also in it."""


def check_dataset(
    dataset: Dataset, findings: Findings, decode_at_most: int | None = None, *, with_boxes: bool = True
) -> Checked:
    """Adds to what opening the data set found. Pixels are decoded in all frames, or in an even sample."""
    frames = [frame for frames in dataset.splits.values() for frame in frames]
    if with_boxes:
        _check_classes(dataset, findings)
    leaked = _check_duplicates(dataset, findings)
    sample = evenly(frames, decode_at_most or len(frames))
    if len(sample) < len(frames):
        findings.notes.append(f"{len(sample)} of {len(frames)} frames were decoded; `dhd check` decodes them all")
    sound, measured = _decode(sample, findings)
    if (with_depth := sum(frame.depth is not None for frame in frames)) and with_depth < len(frames):
        findings.notes.append(
            f"{len(frames) - with_depth} of {len(frames)} frames have no depth, and train without the transfer loss"
        )
    usable = _check_values(measured, findings)
    if not usable:
        return Checked(None, sound, leaked)
    check_alignment(usable, findings)
    uncalibrated = [frame for frame in frames if frame.depth and not frame.camera]
    return Checked(choose_encoding(list(dict.fromkeys(usable + uncalibrated)), findings), sound, leaked)


def _check_classes(dataset: Dataset, findings: Findings) -> None:
    if not dataset.splits:
        return
    with findings.collecting():
        counts = count_boxes(dataset.divide().train)
        if not counts:
            findings.errors.append(f"{dataset.root}: the training frames have no boxes")
        elif unseen := [category.name for label, category in enumerate(dataset.classes) if not counts[label]]:
            findings.notes.append(f"classes with no training box, which cannot be learnt: {some_of(unseen, 20)}")


def _check_duplicates(dataset: Dataset, findings: Findings) -> set[Path]:
    """Finds identical files in different splits. Only those that share a length across splits are read."""
    by_length = defaultdict(list)
    for split, frames in dataset.splits.items():
        for frame in frames:
            by_length[frame.image.stat().st_size].append((split, frame.image))
    copies = defaultdict(list)
    for group in by_length.values():
        if len({split for split, _ in group}) > 1:
            for split, image in group:
                copies[file_digest(image)].append((split, image))
    leaked = set()
    for group in copies.values():
        if len(splits := {split for split, _ in group}) > 1:
            findings.warnings.append(
                f"one image is in several splits: {some_of(f'{path} ({split})' for split, path in group)}"
            )
            leaked |= {image for split, image in group if split != "train" and "train" in splits}
    return leaked


def _decode(frames: list[Frame], findings: Findings) -> tuple[list[Frame], dict[Frame, tuple[float, float]]]:
    """The frames that decode, and the median and share of holes of each one's depth."""

    def decode(frame: Frame) -> tuple[list[str], tuple[float, float] | None]:
        own, values = Findings(), None
        with own.collecting():
            read_rgb(frame.image)
        with own.collecting():
            if frame.depth:
                metres, valid = read_measured(frame.depth, frame.raw_depth, frame.depth_unit)
                known = metres[valid]
                values = (
                    float(np.median(known[:: len(known) // 2000 + 1])) if len(known) else 0,
                    1 - len(known) / valid.size,
                )
        return own.errors, values

    sound, measured = [], {}
    for frame, (errors, values) in zip(tracked(frames, "checking"), prefetch(decode, frames), strict=True):
        findings.errors += errors
        if not errors:
            sound.append(frame)
            if values:
                measured[frame] = values
    return sound, measured


def _check_values(measured: dict[Frame, tuple[float, float]], findings: Findings) -> list[Frame]:
    """Returns the frames whose depth can be used."""
    if not measured:
        return []
    holes = [share for _, share in measured.values()]
    findings.notes.append(f"holes take up {np.mean(holes):.1%} of the depth, and {max(holes):.1%} of the worst frame")
    if blank := [frame.depth for frame, (median, _) in measured.items() if not median]:
        complaints = findings.errors if len(blank) == len(measured) else findings.warnings
        complaints.append(f"{len(blank)} depth maps hold no measurement, and count as absent: {some_of(blank)}")
    low, high = PLAUSIBLE_METRES
    if odd := [frame for frame, (median, _) in measured.items() if median and not low <= median <= high]:
        with findings.collecting():
            require_plausible(measured[odd[0]][0], some_of((frame.depth for frame in odd), 3))
    return [frame for frame, (median, _) in measured.items() if low <= median <= high]
