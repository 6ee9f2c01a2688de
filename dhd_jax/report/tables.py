"""Tables for the terminal, on standard output."""

from collections.abc import Iterable

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from dhd_jax.console import printable
from dhd_jax.data.dataset import Dataset, Kind, count_boxes
from dhd_jax.evaluation import METRICS
from dhd_jax.evaluation.average_precision import Scores


def print_table(header: list[str], *sections: Iterable[list[object]]) -> None:
    """The first column is left-aligned, and the rest right-aligned."""
    columns = [Column(Text(printable(name)), justify="right" if index else "left") for index, name in enumerate(header)]
    table = Table(*columns, box=box.HORIZONTALS, show_edge=False)
    for rows in sections:
        for row in rows:
            table.add_row(*(Text(printable(f"{cell:.1f}" if isinstance(cell, float) else str(cell))) for cell in row))
        table.add_section()
    Console(width=200).print(table)


def print_scores(scores: Scores, metric: str = "area") -> None:
    rows: list[list[object]] = [[name, scores.objects[name], *aps.values()] for name, aps in scores.by_class.items()]
    print_table(
        ["class", "boxes", *METRICS.values()],
        rows,
        [["mean", sum(scores.objects.values()), *map(scores.mean, METRICS)]],
    )
    if scores.absent:
        print(printable(f"Left out of the mean, having no boxes: {', '.join(scores.absent)}"))
    print(f"mAP {scores.mean(metric):.1f} ({METRICS[metric]}) on {scores.images} images")


def print_counts(dataset: Dataset) -> None:
    splits = dataset.splits.values()
    counts = [count_boxes(frames) for frames in splits]
    print_table(
        [f"{dataset.format} data set", *dataset.splits],
        [
            ["images", *map(len, splits)],
            ["with depth", *(sum(bool(frame.depth) for frame in frames) for frames in splits)],
            ["with no box", *(sum(not len(frame.boxes) for frame in frames) for frames in splits)],
            [
                "crowd or difficult boxes",
                *(sum(int((frame.kinds != Kind.OBJECT).sum()) for frame in frames) for frames in splits),
            ],
        ],
        ([category.name, *(count[label] for count in counts)] for label, category in enumerate(dataset.classes)),
    )
