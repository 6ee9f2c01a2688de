"""What is settled before training starts: which frames to use, the method, and the encoding of depth."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from dhd_jax.config import Config, Encoding
from dhd_jax.console import say
from dhd_jax.data.checks import check_dataset
from dhd_jax.data.dataset import HELD_OUT, Category, Division
from dhd_jax.data.encoding import require_camera
from dhd_jax.data.findings import Findings
from dhd_jax.data.fingerprint import fingerprint
from dhd_jax.data.folder import open_dataset
from dhd_jax.errors import InputError
from dhd_jax.files import file_digest
from dhd_jax.inference.estimators import Estimator, load_estimator
from dhd_jax.inference.stored import Trained, load_trained, weights_path
from dhd_jax.methods.common.method import Method, Role
from dhd_jax.methods.common.roles import method_of
from dhd_jax.models.parameters import Params
from dhd_jax.training.estimated import with_estimates
from dhd_jax.training.starts import reused

DECODED_BEFORE_TRAINING = 1500


class Sources(NamedTuple):
    """The other runs and models that a run is given."""

    teacher: str | Path | None
    init: str | Path | None
    estimator: str | Path | None


class TrainingData(NamedTuple):
    classes: list[Category]
    division: Division
    encoding: Encoding | None
    """The one that suits the training frames' depth, if they have any."""
    fingerprint: dict[str, str]


class Plan(NamedTuple):
    config: Config
    """Resolved."""
    data: TrainingData
    roles: list[Role]
    given: dict[Role, Params]
    """A guide to use as it is, and a student to start from."""
    inputs: dict[str, str | None]
    """Digests of all that the run is made from."""
    estimator: Estimator | None


def make_plan(root: Path, run: Path, config: Config, sources: Sources, guide_only: bool) -> Plan:
    """Refuses whatever can be refused, and writes nothing."""
    init = load_trained(Path(sources.init)) if sources.init else None
    hoped = _suited_method(config, init, has_depth=True)
    method = method_of(hoped)
    estimator = _estimator_for(hoped, sources.estimator) if sources.estimator else None
    data = _checked_data(root, method.uses_depth and not estimator, not (guide_only and method.guide == "estimator"))
    if estimator:
        data = data._replace(division=with_estimates(data.division, run), encoding="relief")
    if config.method == "auto" and method.uses_depth and not data.encoding:
        say("No depth was found beside the training images, so this run learns from RGB alone.")
        config = _suited_method(config, init, has_depth=False)
        method = method_of(config)
    else:
        config = hoped

    paths = _source_of_each_role(method, sources)
    loaded = {role: init if role == "student" and init else load_trained(path, role) for role, path in paths.items()}
    if not data.encoding and (method.depth or (method.guide and method.guide not in paths)):
        raise InputError(
            f"{root}: no training frame has depth; add a depth/ folder beside the images, or use --estimate-depth, "
            "or --method rgb"
        )
    if method.depth == "encoded":
        config = _suited_encoding(config, data, loaded.get("teacher"))
    given = {role: reused(network, role, paths[role], config, data.classes) for role, network in loaded.items()}

    roles: list[Role] = [method.guide] if method.guide else []
    roles += [] if guide_only else ["student"]
    if not roles:
        raise InputError(f"the {config.method} method has no teacher or estimator to train by itself")
    digests = {role: file_digest(weights_path(path, role)).hex() for role, path in paths.items()}
    inputs: dict[str, str | None] = {f"data set's {part}": value for part, value in data.fingerprint.items()}
    inputs |= {f"given {role}'s weights": digests.get(role) for role in roles}
    inputs["depth model's weights"] = estimator.digest if estimator else None
    return Plan(config, data, roles, given, inputs, estimator)


def _source_of_each_role(method: Method, sources: Sources) -> dict[Role, Path]:
    """A guide that the student's loss does not consult is a part of the student, and comes with it."""
    if sources.teacher and not method.guide:
        raise InputError("--teacher has no use in a run without the transfer loss")
    paths: dict[Role, Path] = {"student": Path(sources.init)} if sources.init else {}
    if method.guide and (source := sources.teacher or (None if method.depth else sources.init)):
        paths[method.guide] = Path(source)
    return paths


def _checked_data(root: Path, with_depth: bool, with_boxes: bool) -> TrainingData:
    """Opens and checks a data set, and says what training will make of it."""
    say(f"Checking {root} ...")
    findings = Findings()
    dataset = open_dataset(root, findings, with_depth=with_depth)
    checked = check_dataset(dataset, findings, DECODED_BEFORE_TRAINING, with_boxes=with_boxes)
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
    digests = fingerprint(dataset, division.train, checked.sound)
    return TrainingData(dataset.classes, division._replace(scored=unseen), encoding, digests)


def _suited_method(config: Config, init: Trained | None, has_depth: bool) -> Config:
    """Settles "auto", for which a student to start from has the first say."""
    if config.method != "auto":
        return config
    if init:
        config = replace(config, method=init.model.config.method)
    else:
        config = replace(config, method="dhd" if has_depth or config.transfer == "none" else "rgb")
    return config if has_depth else replace(config, transfer="none")


def _estimator_for(config: Config, name: str | Path) -> Estimator:
    method = method_of(config)
    if not method.depth or "depth" in method.model.reads:
        raise InputError(f"--estimate-depth has no use with --method {config.method} and --transfer {config.transfer}")
    if config.encoding == "hha":
        raise InputError("estimated depth comes with no camera, so it is encoded as relief and never as HHA")
    estimator = load_estimator(name)
    if method.depth == "metres" and not estimator.metric:
        raise InputError(f"{name}: gives relative depth, and --method {config.method} needs metres")
    return estimator


def _suited_encoding(config: Config, data: TrainingData, teacher: Trained | None) -> Config:
    """Settles "auto", for which a given teacher has the first say."""
    if config.encoding == "auto":
        config = replace(config, encoding=teacher.model.config.encoding if teacher else data.encoding or "relief")
    for frame in data.division.train:
        require_camera(frame, config.encoding)
    say(f"Depth is encoded as {config.encoding}.")
    return config
