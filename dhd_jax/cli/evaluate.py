"""Score a run on a data set, class by class."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from dhd_jax.evaluation import METRICS


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN")
    parser.add_argument("data", type=Path, metavar="DATA", help="a COCO, VOC or YOLO folder")
    add_scoring_options(parser)


def add_scoring_options(parser: ArgumentParser) -> None:
    parser.add_argument("--split", metavar="NAME", help="by default val, else test, else the frames not trained on")
    parser.add_argument("--metric", choices=METRICS, default="area", help="which AP is the mAP")
    parser.add_argument("--network", choices=["student", "teacher"], default="student", help="the teacher reads depth")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write the scores here")


def run(arguments: Namespace) -> None:
    from dhd_jax.data.findings import Findings
    from dhd_jax.data.folder import open_dataset
    from dhd_jax.files import write_json
    from dhd_jax.inference.scoring import choose_frames, compare, score
    from dhd_jax.inference.stored import load_trained
    from dhd_jax.report.tables import print_scores

    trained, findings = load_trained(arguments.run, arguments.network), Findings()
    dataset = open_dataset(arguments.data, findings, with_depth="depth" in trained.model.reads)
    findings.announce()
    split, frames = choose_frames(dataset, arguments.split, arguments.run)
    scores = score(compare(trained, frames, dataset.classes), trained.classes)
    print_scores(scores, arguments.metric)
    if arguments.json:
        write_json(arguments.json, scores.as_json(arguments.metric) | {"split": split})
