"""A whole run: check the data, train the teacher, freeze it, train the student, and score both."""

import time
from contextlib import nullcontext
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import jax

from dhd_jax.config import Config
from dhd_jax.console import say
from dhd_jax.data.checks import check_dataset
from dhd_jax.data.dataset import HELD_OUT, Category, Division, count_boxes
from dhd_jax.data.findings import Findings
from dhd_jax.data.fingerprint import fingerprint
from dhd_jax.data.folder import open_dataset
from dhd_jax.errors import InputError
from dhd_jax.evaluation.average_precision import METRICS, Scores
from dhd_jax.files import file_digest, write_json
from dhd_jax.inference.scoring import score
from dhd_jax.inference.stored import Role, Trained, build_model, load_trained, save_weights, weights_path
from dhd_jax.models.parameters import Params
from dhd_jax.models.pretrained import load_backbone
from dhd_jax.training import objectives
from dhd_jax.training.batches import Batches
from dhd_jax.training.distributed import is_leader, meet
from dhd_jax.training.loop import Stage, fit
from dhd_jax.training.run import claimed, require_usable
from dhd_jax.training.starts import reused_student, reused_teacher, starting_params

DECODED_BEFORE_TRAINING = 1500


class _Data(NamedTuple):
    classes: list[Category]
    division: Division
    encoding: str | None
    fingerprint: dict[str, str]


def train(
    data: str | Path,
    out: str | Path,
    config: Config,
    *,
    teacher: str | Path | None = None,
    init: str | Path | None = None,
) -> dict[str, Scores]:
    """Trains a run in `out`, or resumes it, and returns the scores of the "student" and any "teacher".

    Args:
        data: A COCO, VOC or YOLO folder.
        out: The run's folder.
        config: From `make_config`.
        teacher: A run whose teacher to use instead of training one.
        init: A run whose student to start from.
    """
    run = Path(out)
    if config.batch_size % jax.device_count():
        raise InputError(
            f"batch_size ({config.batch_size}) must be a multiple of the {jax.device_count()} devices"
        )
    if is_leader():
        require_usable(run)
    sources: dict[Role, Path] = {
        role: Path(path) for role, path in (("teacher", teacher), ("student", init)) if path
    }
    given = {role: load_trained(source, role) for role, source in sources.items()}
    checked = _checked_data(Path(data), config)
    config, classes = _resolved(config, checked, given, Path(data)), checked.classes

    # Whatever can still be refused is loaded before the run's folder is made.
    reuse = {"teacher": reused_teacher, "student": reused_student}
    reused = {role: reuse[role](given[role], sources[role], config, classes) for role in given}
    roles: list[Role] = ["teacher", "student"] if config.needs_teacher else ["student"]
    backbone: Params = {}
    if config.pretrained and any(
        role not in reused and not weights_path(run, role).exists() for role in roles
    ):
        backbone = {
            f"backbone/{name}": value
            for name, value in load_backbone(config.backbone, config.weights).items()
        }
    inputs = {f"data set's {part}": value for part, value in checked.fingerprint.items()} | {
        f"given {role}'s weights": file_digest(weights_path(sources[role], role)).hex()
        if role in sources
        else None
        for role in roles
    }

    with (
        claimed(run, config, [category._asdict() for category in classes], inputs)
        if is_leader()
        else nullcontext()
    ):
        trained: dict[Role, Trained] = {}
        for role in roles:
            meet(role)
            stage = _stage(role, config, checked)
            if weights_path(run, role).exists():
                say(f"{role}: already trained")
                trained[role] = load_trained(run, role)
                continue
            if role == "teacher" and role in reused:
                params = reused[role]
            else:
                began = time.monotonic()
                frozen_teacher = trained["teacher"].params if trained else {}
                params = fit(
                    stage, starting_params(stage.model, reused.get(role, backbone)), frozen_teacher, run
                )
                say(f"{role}: trained in {(time.monotonic() - began) / 60:.1f} minutes")
            trained[role] = Trained(stage.model, params, classes)
            meet(f"{role} trained")
            if is_leader():
                save_weights(run, role, params, classes)
        scores = _score_all(trained, checked, run) if is_leader() else {}
        meet("scored")
    return scores


def _checked_data(root: Path, config: Config) -> _Data:
    say(f"Checking {root} ...")
    findings = Findings()
    dataset = open_dataset(root, findings, with_depth=config.method != "rgb" and config.transfer != "none")
    checked = check_dataset(dataset, findings, DECODED_BEFORE_TRAINING)
    findings.announce()
    division = dataset.divide()
    if division.name == HELD_OUT:
        say(
            f"There is no validation split, so {len(division.scored)} frames are held out, in consecutive runs."
        )
    unseen = [frame for frame in division.scored if frame.image not in checked.leaked]
    if len(unseen) < len(division.scored):
        say(
            f"{len(division.scored) - len(unseen)} {division.name} images are also in train, and will not be scored."
        )
    say(
        f"{len(division.train)} frames to train on and {len(unseen)} to score, of {len(dataset.classes)} classes."
    )
    encoding = checked.encoding if any(frame.depth for frame in division.train) else None
    return _Data(
        dataset.classes,
        division._replace(scored=unseen),
        encoding,
        fingerprint(dataset, division.train, checked.sound),
    )


def _resolved(config: Config, data: _Data, given: dict[Role, Trained], root: Path) -> Config:
    """Settles the method and the encoding."""
    if config.method == "auto":
        suited = "dhd" if data.encoding or config.transfer == "none" else "rgb"
        config = replace(
            config, method=given["student"].model.config.method if "student" in given else suited
        )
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
    if config.encoding == "hha" and (
        bare := next((f for f in data.division.train if f.depth and not f.camera), None)
    ):
        raise InputError(
            f"{bare.depth}: HHA needs a camera; add camera.json, or train with --encoding relief"
        )
    say(f"The teacher sees depth as {config.encoding}.")
    return config


def _stage(role: Role, config: Config, data: _Data) -> Stage:
    model, frames = build_model(config, role, len(data.classes)), data.division.train
    if role == "teacher":
        batches = Batches([frame for frame in frames if frame.depth], config, rgb=False, depth=True)
        return Stage(role, model, objectives.detect_from_depth, batches, config.teacher_steps)
    objective = objectives.hallucinate if config.needs_teacher else objectives.detect_from_rgb
    return Stage(
        role, model, objective, Batches(frames, config, rgb=True, depth=config.needs_teacher), config.steps
    )


def _score_all(trained: dict[Role, Trained], data: _Data, run: Path) -> dict[str, Scores]:
    scores: dict[str, Scores] = {}
    for role, network in trained.items():
        frames = [frame for frame in data.division.scored if frame.depth or role == "student"]
        if count_boxes(frames):
            scores[role] = score(network, frames, data.classes)
            say(
                f"{role}: mAP {scores[role].mean():.1f} ({METRICS['area']}) on {len(frames)} {data.division.name} frames"
            )
    write_json(
        run / "scores.json",
        {role: found.as_json() | {"split": data.division.name} for role, found in scores.items()},
    )
    return scores
