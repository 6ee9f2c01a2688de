"""A whole run: check the data, train the teacher, freeze it, train the student, and score both."""

import time
from contextlib import nullcontext
from pathlib import Path

import jax

from dhd_jax.config import Config
from dhd_jax.console import say
from dhd_jax.data.dataset import count_boxes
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
from dhd_jax.training.plan import TrainingData, checked_data, resolve
from dhd_jax.training.run import claimed, require_usable
from dhd_jax.training.starts import reused_student, reused_teacher, starting_params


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
        raise InputError(f"batch_size ({config.batch_size}) must be a multiple of the {jax.device_count()} devices")
    if is_leader():
        require_usable(run)
    named: dict[Role, str | Path | None] = {"teacher": teacher, "student": init}
    sources = {role: Path(path) for role, path in named.items() if path}
    given = {role: load_trained(source, role) for role, source in sources.items()}
    checked = checked_data(Path(data), config)
    config, classes = resolve(config, checked, given, Path(data)), checked.classes

    # Whatever can still be refused is loaded before the run's folder is made.
    reuse = {"teacher": reused_teacher, "student": reused_student}
    reused = {role: reuse[role](given[role], sources[role], config, classes) for role in given}
    roles: list[Role] = ["teacher", "student"] if config.needs_teacher else ["student"]
    backbone: Params = {}
    if config.pretrained and any(role not in reused and not weights_path(run, role).exists() for role in roles):
        backbone = {f"backbone/{name}": value for name, value in load_backbone(config.backbone, config.weights).items()}
    inputs = {f"data set's {part}": value for part, value in checked.fingerprint.items()} | {
        f"given {role}'s weights": file_digest(weights_path(sources[role], role)).hex() if role in sources else None
        for role in roles
    }

    with claimed(run, config, [category._asdict() for category in classes], inputs) if is_leader() else nullcontext():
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
                params = fit(stage, starting_params(stage.model, reused.get(role, backbone)), frozen_teacher, run)
                say(f"{role}: trained in {(time.monotonic() - began) / 60:.1f} minutes")
            trained[role] = Trained(stage.model, params, classes)
            meet(f"{role} trained")
            if is_leader():
                save_weights(run, role, params, classes)
        scores = _score_all(trained, checked, run) if is_leader() else {}
        meet("scored")
    return scores


def _stage(role: Role, config: Config, data: TrainingData) -> Stage:
    model, frames = build_model(config, role, len(data.classes)), data.division.train
    if role == "teacher":
        batches = Batches([frame for frame in frames if frame.depth], config, rgb=False, depth=True)
        return Stage(role, model, objectives.detect_from_depth, batches, config.teacher_steps)
    objective = objectives.hallucinate if config.needs_teacher else objectives.detect_from_rgb
    return Stage(role, model, objective, Batches(frames, config, rgb=True, depth=config.needs_teacher), config.steps)


def _score_all(trained: dict[Role, Trained], data: TrainingData, run: Path) -> dict[str, Scores]:
    scores: dict[str, Scores] = {}
    split = data.division.name
    for role, network in trained.items():
        frames = [frame for frame in data.division.scored if frame.depth or role == "student"]
        if count_boxes(frames):
            scores[role] = score(network, frames, data.classes)
            say(f"{role}: mAP {scores[role].mean():.1f} ({METRICS['area']}) on {len(frames)} {split} frames")
        else:
            say(f"{role}: not scored, for want of {split} frames with boxes")
    write_json(run / "scores.json", {role: found.as_json() | {"split": split} for role, found in scores.items()})
    return scores
