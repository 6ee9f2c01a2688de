"""What is settled before training starts: which frames to use, the method, and the encoding of depth."""

from dataclasses import replace
from pathlib import Path
from typing import Literal, NamedTuple

from dhd_jax.config import Config, Encoding
from dhd_jax.console import say
from dhd_jax.data.checks import check_dataset
from dhd_jax.data.dataset import HELD_OUT, Category, Division
from dhd_jax.data.encoding import require_camera
from dhd_jax.data.findings import Findings
from dhd_jax.data.fingerprint import fingerprint
from dhd_jax.data.folder import open_dataset
from dhd_jax.errors import InputError
from dhd_jax.inference.stored import Role, Trained

DECODED_BEFORE_TRAINING = 1500


class TrainingData(NamedTuple):
    classes: list[Category]
    division: Division
    encoding: Encoding | None
    fingerprint: dict[str, str]


def checked_data(root: Path, config: Config) -> TrainingData:
    """Opens and checks a data set, and says what training will make of it."""
    say(f"Checking {root} ...")
    findings = Findings()
    dataset = open_dataset(root, findings, with_depth=config.method != "rgb" and config.transfer != "none")
    checked = check_dataset(dataset, findings, DECODED_BEFORE_TRAINING)
    findings.announce()
    division = dataset.divide()
    if division.name == HELD_OUT:
        say(f"There is no validation split, so {len(division.scored)} frames are held out, in consecutive runs.")
    if len(dataset.splits) > 1:
        for name in sorted(dataset.splits.keys() - {"train", division.name}):
            say(f"The {len(dataset.splits[name])} frames of the {name} split are not used.")
    unseen = [frame for frame in division.scored if frame.image not in checked.leaked]
    if len(unseen) < len(division.scored):
        say(f"{len(division.scored) - len(unseen)} {division.name} images are also in train, and will not be scored.")
    say(f"{len(division.train)} frames to train on and {len(unseen)} to score, of {len(dataset.classes)} classes.")
    encoding = checked.encoding if any(frame.depth for frame in division.train) else None
    return TrainingData(
        dataset.classes, division._replace(scored=unseen), encoding, fingerprint(dataset, division.train, checked.sound)
    )


def resolve(config: Config, data: TrainingData, given: dict[Role, Trained], root: Path) -> Config:
    """Settles the method and the encoding."""
    if config.method == "auto":
        suited: Literal["dhd", "rgb"] = "dhd" if data.encoding or config.transfer == "none" else "rgb"
        config = replace(config, method=given["student"].model.config.method if "student" in given else suited)
        if config.transfer != "none" and not data.encoding:
            say("No depth was found beside the training images, so this run learns from RGB alone.")
            config = replace(config, transfer="none")
    if not config.needs_teacher:
        if "teacher" in given:
            raise InputError("--teacher has no use in a run without the transfer loss")
        return config
    if not data.encoding:
        raise InputError(
            f"{root}: no training frame has depth; add a depth/ folder beside the images, or use --method rgb"
        )
    if config.encoding == "auto":
        config = replace(
            config, encoding=given["teacher"].model.config.encoding if "teacher" in given else data.encoding
        )
    for frame in data.division.train:
        require_camera(frame, config.encoding)
    say(f"The teacher sees depth as {config.encoding}.")
    return config
