"""The end of a run: its scores, and its report."""

from pathlib import Path

from dhd_jax.console import say
from dhd_jax.data.dataset import Division, count_boxes
from dhd_jax.evaluation.average_precision import Scores
from dhd_jax.evaluation.depth_error import DepthErrors
from dhd_jax.files import write_json
from dhd_jax.inference.scoring import Compared, compare, readable, score, score_depth
from dhd_jax.inference.stored import SCORES, Trained
from dhd_jax.methods.common.method import Role
from dhd_jax.report.page import write_report


def finish(run: Path, trained: dict[Role, Trained], division: Division) -> dict[str, Scores]:
    """Returns the detectors' scores."""
    results: dict[Role, Scores | DepthErrors] = {}
    compared: list[Compared] = []
    for role, network in trained.items():
        frames = readable(network.model, division.scored)
        if role == "estimator" and (frames := [frame for frame in frames if frame.depth]):
            results[role] = score_depth(network, frames)
        elif count_boxes(frames):
            compared = list(compare(network, frames, network.classes))
            results[role] = score(compared, network.classes)
        else:
            say(f"{role}: not scored, for want of {division.name} frames to compare with")
            compared = []
            continue
        say(f"{role}: {results[role]} on {len(frames)} {division.name} frames")
    write_json(run / SCORES, {role: found.as_json() | {"split": division.name} for role, found in results.items()})
    say(f"The report is {write_report(run, trained, results, compared, division.name)}")
    return {role: found for role, found in results.items() if isinstance(found, Scores)}
