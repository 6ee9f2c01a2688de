"""A whole run: train a guide on depth, freeze it, train the student, and score both."""

import time
from contextlib import nullcontext
from pathlib import Path

from dhd_jax.config import Config
from dhd_jax.console import say
from dhd_jax.evaluation.average_precision import Scores
from dhd_jax.inference.stored import Trained, load_trained, save_weights, weights_path
from dhd_jax.methods.common.method import Role
from dhd_jax.methods.common.roles import method_of
from dhd_jax.models.parameters import Params, split_frozen
from dhd_jax.models.pretrained import load_backbone
from dhd_jax.training.batches import Batches
from dhd_jax.training.distributed import is_leader, meet
from dhd_jax.training.estimated import write_estimates
from dhd_jax.training.finishing import finish
from dhd_jax.training.loop import Stage, fit, require_even_shares
from dhd_jax.training.plan import Plan, Sources, make_plan
from dhd_jax.training.run import claimed, require_usable
from dhd_jax.training.starts import starting_params
from dhd_jax.training.step import Fixed
from dhd_jax.training.trunks import Trunks, worth_keeping


def train(
    data: str | Path,
    out: str | Path,
    config: Config,
    *,
    teacher: str | Path | None = None,
    init: str | Path | None = None,
    estimate_depth: str | Path | None = None,
    guide_only: bool = False,
) -> dict[str, Scores]:
    """Trains a run in `out`, or resumes it, and returns the scores of the "student" and any "teacher".

    Args:
        data: A COCO, VOC or YOLO folder.
        out: The run's folder.
        config: From `make_config`.
        teacher: A run whose teacher (or depth estimator) to use instead of training one.
        init: A run whose student to start from.
        estimate_depth: A depth model, whose estimates take the place of a sensor's depth.
        guide_only: Train the method's teacher or depth estimator, and no student.
    """
    run = Path(out)
    require_even_shares(config)
    if is_leader():
        require_usable(run)
    plan = make_plan(Path(data), run, config, Sources(teacher, init, estimate_depth), guide_only)
    config, classes, division = plan.config, plan.data.classes, plan.data.division
    fresh = [role for role in plan.roles if role not in plan.given and not weights_path(run, role).exists()]
    backbone = load_backbone(config.backbone, config.weights) if config.pretrained and fresh else {}

    named = [category._asdict() for category in classes]
    with claimed(run, config, named, plan.inputs) if is_leader() else nullcontext():
        if plan.estimator and is_leader():
            write_estimates(plan.estimator, division.train + division.scored)
        trained: dict[Role, Trained] = {}
        for role in plan.roles:
            meet(role)
            if weights_path(run, role).exists():
                say(f"{role}: already trained")
                trained[role] = load_trained(run, role)
                continue
            if role != "student" and role in plan.given:
                params = plan.given[role]
            else:
                params = _train_role(role, plan, backbone, trained[plan.roles[0]].params if trained else {}, run)
            trained[role] = Trained(method_of(config, role).model(config, len(classes)), params, classes)
            meet(f"{role} trained")
            if is_leader():
                save_weights(run, role, params, classes)
        scores = finish(run, trained, division) if is_leader() else {}
        meet("scored")
    return scores


def _train_role(role: Role, plan: Plan, backbone: Params, guide: Params, run: Path) -> Params:
    config, began = plan.config, time.monotonic()
    method, steps = method_of(config, role), config.steps if role == "student" else config.teacher_steps
    model = method.model(config, len(plan.data.classes))
    start = starting_params(model, backbone, method.inherit(guide) | plan.given.get(role, {}))
    frames = [frame for frame in plan.data.division.train if frame.depth or role == "student"]

    trunks = {}
    if role != "estimator" and worth_keeping(config, len(frames), steps):
        trunks = {model.reads[0]: Trunks(config, start)}
        trunks |= {"depth": Trunks(config, guide)} if method.guide == "teacher" else {}
    depth = config.encoding if method.depth == "encoded" else method.depth
    batches = Batches(frames, config, rgb="rgb" in model.reads, depth=depth, trunks=trunks)
    params, frozen = split_frozen(start, config)
    params = fit(Stage(role, model, method.objective, batches, steps), params, Fixed(frozen, guide), run)
    say(f"{role}: trained in {(time.monotonic() - began) / 60:.1f} minutes")
    return params | frozen
