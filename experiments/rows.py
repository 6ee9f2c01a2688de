"""The rows of each table. Gains are over a table's first row."""

from typing import Any, NamedTuple


class Row(NamedTuple):
    title: str
    changes: dict[str, Any]
    """To the experiment's config."""
    paper: tuple[float, ...] = ()
    """The detection paper's mAP on NYUDv2, and on SUN RGB-D."""
    guide_only: bool = False
    estimated: bool = False
    """Whether it learns from estimated depth."""


class Table(NamedTuple):
    title: str
    rows: dict[str, Row]
    costs: bool = False
    """Whether it gives each row's parameters and latency."""


def _row(title: str, paper: tuple[float, ...] = (), **changes: Any) -> Row:
    """The paper's full method, but for `changes`."""
    return Row(title, {"method": "dhd", "transfer": "weighted", "inherit_head": False, **changes}, paper)


RGB = _row("FCOS+ATSS", (42.73, 52.94), method="rgb")
NO_TRANSFER = _row("No transfer", (44.01, 53.93), transfer="none")
FULL = _row("Eq. 7, the full method", (46.88, 56.84))

# Deformable layers in the backbone and in the head; then the paper's mAP without Eq. 4 and with it.
_PLACES = {
    "H2": (0, 2, 44.01, 46.26), "H1": (0, 1, 43.35, 45.36), "H3": (0, 3, 44.21, 46.30), "B1": (1, 0, 43.66, 45.34),
    "B2": (2, 0, 44.17, 45.93), "B3": (3, 0, 44.43, 46.19), "B3+H2": (3, 2, 44.25, 46.32),
}  # fmt: skip

TABLES = {
    "table1": Table(
        "Table 1: the transfer losses",
        {
            "rgb": RGB,
            "none": NO_TRANSFER,
            "eq4": _row("Eq. 4, all positions", (46.26, 56.15), transfer="all"),
            "eq5": _row("Eq. 5, positive positions", (46.50, 56.47), transfer="positive"),
            "full": FULL,
            "inherited": _row("Eq. 7, and H starts as D", inherit_head=True),
            "teacher": FULL._replace(title="The teacher, on depth", paper=(), guide_only=True),
        },
    ),
    "delta": Table(
        "The sweep of delta",
        {"none": NO_TRANSFER} | {str(delta): _row(f"delta = {delta}", delta=delta) for delta in (0, 0.25, 1, 4)},
    ),
    "mu": Table(
        "The sweep of mu",
        {"none": NO_TRANSFER} | {str(mu): _row(f"mu = {mu}", transfer_weight=mu) for mu in (0.01, 0.1, 1, 10)},
    ),
    "table2": Table(
        "Table 2: other ways to learn from depth",
        {
            "rgb": RGB,
            "hallucination": _row("HallucinationNet", (45.22, 55.35), method="hallucination"),
            "rock": _row("ROCK", (44.89, 55.14), method="rock"),
            "cao": _row("Cao et al.", (44.96, 55.27), method="cao"),
            "full": FULL,
            "rgbd": _row("Real depth at test time", method="rgbd"),
            "two-backbones": _row("HallucinationNet without depth", method="hallucination", transfer="none"),
        },
        costs=True,
    ),
    "rival_weights": Table(
        "The weight of each rival's loss on depth",
        {"rgb": RGB}
        | {
            f"{method}-{weight}": _row(f"{method}, weight {weight}", method=method, transfer_weight=weight)
            for method in ("hallucination", "rock")
            for weight in (0.01, 0.1, 1)
        },
    ),
    "table3": Table(
        "Table 3: deformable layers in the backbone (B) and the head (H)",
        {
            name + key: _row(
                name + title, (figure,), transfer=transfer, backbone_deform_layers=backbone, deform_layers=head
            )
            for name, (backbone, head, *figures) in _PLACES.items()
            for (key, title, transfer), figure in zip(
                [("", "", "none"), ("-eq4", ", with Eq. 4", "all")], figures, strict=True
            )
        },
    ),
    "fusion": Table(
        "Fusion: its place and its operator",
        {
            f"{place}-{fusion}": _row(f"After the {place}, by {fusion}", fuse_after=place, fusion=fusion)
            for place in ("towers", "deformation", "predictors")
            for fusion in ("concat", "sum", "max")
        },
    ),
    "estimated": Table(
        "Estimated depth in place of a sensor's",
        {
            "none": NO_TRANSFER._replace(paper=()),
            "sensor": _row("A sensor's depth"),
            "estimated": _row("Estimated depth")._replace(estimated=True),
        },
    ),
}
