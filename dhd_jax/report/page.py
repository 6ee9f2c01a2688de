"""A run's `report.html`: one file, with its pictures inside it and no scripts."""

import base64
import io
from collections import Counter
from dataclasses import asdict
from pathlib import Path
from typing import Any

import jinja2
import numpy as np
from PIL import Image, ImageOps

from dhd_jax.console import printable
from dhd_jax.data.encoding import cached_encoding
from dhd_jax.data.images import read_rgb
from dhd_jax.evaluation import METRICS
from dhd_jax.evaluation.average_precision import Scores
from dhd_jax.evaluation.confusion import NOTHING, confusions
from dhd_jax.evaluation.depth_error import DepthErrors
from dhd_jax.files import replacing
from dhd_jax.inference.scoring import Compared
from dhd_jax.inference.stored import Trained, read_history
from dhd_jax.inference.tracing import has_offsets, trace
from dhd_jax.methods.common.method import Role
from dhd_jax.report.charts import Line, line_charts, smoothed
from dhd_jax.report.pictures import draw_boxes
from dhd_jax.report.sampling import draw_trace

_FRAMES = 4
_MATRIX_CLASSES = 30
_UNPLOTTED = "gradient_norm", "images_per_second"


def write_report(
    run: Path,
    trained: dict[Role, Trained],
    results: dict[Role, Scores | DepthErrors],
    compared: list[Compared],
    split: str,
) -> Path:
    """`compared` is what the run's last network found."""
    role, network = list(trained.items())[-1]
    content = {"run": run.resolve().name, "split": split, "results": results, "config": asdict(network.model.config)}
    if panels := _curves(run):
        content["curves"] = _embedded(line_charts(panels), "svg+xml")
    if isinstance(scores := results.get(role), Scores):
        content |= _detections(network, scores, compared, trained.get("teacher"))
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("dhd_jax.report", ""),
        autoescape=True,
        finalize=lambda value: printable(value) if isinstance(value, str) else value,
        trim_blocks=True,
    )
    with replacing(run / "report.html") as partial:
        partial.write_text(templates.get_template("report.html").render(content), encoding="utf-8")
    return run / "report.html"


def _embedded(data: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(data).decode()}"


def _jpeg(picture: Image.Image) -> str:
    picture.save(file := io.BytesIO(), "JPEG", quality=82)
    return _embedded(file.getvalue(), "jpeg")


def _curves(run: Path) -> dict[str, dict[str, Line]]:
    panels: dict[str, dict[str, Line]] = {}
    for (stage, name), (steps, values) in read_history(run).items():
        if name not in _UNPLOTTED:
            title = f"{stage}: {'offsets, in cells' if name.startswith('offset') else 'losses'}"
            panels.setdefault(title, {})[name] = smoothed(steps, values)
    return panels


def _detections(network: Trained, scores: Scores, compared: list[Compared], teacher: Trained | None) -> dict[str, Any]:
    names, point = [category.name for category in network.classes], scores.best_f1
    counts = {item.number: confusions(item.found, item.truth, point.min_score) for item in compared}

    def tally(item: Compared) -> tuple[int, int]:
        right = sum(count for (true, found), count in counts[item.number].items() if true == found)
        return right, counts[item.number].total() - right

    def drawn(item: Compared) -> dict[str, Any]:
        photo = ImageOps.contain(read_rgb(item.frame.image), (480, 480))
        scale, (boxes, sure, labels) = photo.width / item.frame.size[0], item.found
        kept = sure >= point.min_score
        captions = [f"{names[label]} {score:.2f}" for label, score in zip(labels[kept], sure[kept], strict=True)]
        truth = draw_boxes(photo, item.truth.boxes * scale, item.truth.labels, [names[i] for i in item.truth.labels])
        found = draw_boxes(photo, boxes[kept] * scale, labels[kept], captions)
        return {"name": item.frame.image.name, "tally": tally(item), "truth": _jpeg(truth), "found": _jpeg(found)}

    ranked = sorted(compared, key=lambda item: (np.subtract(*tally(item)[::-1]), item.number))
    shown = min(_FRAMES, (len(ranked) + 1) // 2)
    total: Counter[tuple[int, int]] = Counter()
    for frame_counts in counts.values():
        total.update(frame_counts)
    content = {
        "scores": scores,
        "metrics": METRICS,
        "precision": {name: scores.precision_curve(name, np.linspace(0, 1, 51)).tolist() for name in scores.by_class},
        "frames": {"Best": map(drawn, ranked[:shown]), "Worst": map(drawn, ranked[::-1][:shown])},
        "matrix": _matrix(total, names),
    }
    if has_offsets(network.model) and (item := next((item for item in ranked if len(item.found.scores)), None)):
        image, encoded = (
            read_rgb(item.frame.image),
            teacher and cached_encoding(item.frame, teacher.model.config.encoding),
        )
        traced = trace(network, image, 1, (teacher, encoded) if teacher and encoded else None)
        content["sampling"] = _jpeg(draw_trace(traced, names[traced.label], image, encoded or None))
    return content


def _matrix(counts: Counter[tuple[int, int]], names: list[str]) -> dict[str, Any]:
    """Past the commonest classes, the rest share a row and a column."""
    often: Counter[int] = Counter()
    for pair, count in counts.items():
        often.update({label: count for label in pair if label != NOTHING})
    labels = sorted(label for label, _ in often.most_common(_MATRIX_CLASSES))
    titles = [names[label] for label in labels] + ["(others)"] * (len(often) > len(labels)) + ["(nothing)"]
    place = {label: index for index, label in enumerate(labels)} | {NOTHING: -1}
    cells = np.zeros((len(titles), len(titles)), int)
    for (true, found), count in counts.items():
        cells[place.get(true, -2), place.get(found, -2)] += count
    return {"titles": titles, "rows": cells.tolist()}
