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


def _dhd(title: str, transfer: str = "weighted", paper: tuple[float, ...] = (), **changes: Any) -> Row:
    return Row(title, {"method": "dhd", "transfer": transfer, "inherit_head": False, **changes}, paper)


def _rival(title: str, method: str, paper: tuple[float, ...] = (), **changes: Any) -> Row:
    return _dhd(title, paper=paper, method=method, **changes)


RGB = _rival("FCOS+ATSS", "rgb", (42.73, 52.94))
NO_TRANSFER = _dhd("No transfer", "none", (44.01, 53.93))
FULL = _dhd("Eq. 7, the full method", "weighted", (46.88, 56.84))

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
            "eq4": _dhd("Eq. 4, all positions", "all", (46.26, 56.15)),
            "eq5": _dhd("Eq. 5, positive positions", "positive", (46.50, 56.47)),
            "full": FULL,
            "inherited": _dhd("Eq. 7, and H starts as D", inherit_head=True),
            "teacher": FULL._replace(title="The teacher, on depth", paper=(), guide_only=True),
        },
    ),
    "delta": Table(
        "The sweep of delta",
        {"none": NO_TRANSFER} | {str(delta): _dhd(f"delta = {delta}", delta=delta) for delta in (0, 0.25, 1, 4)},
    ),
    "mu": Table(
        "The sweep of mu",
        {"none": NO_TRANSFER} | {str(mu): _dhd(f"mu = {mu}", transfer_weight=mu) for mu in (0.01, 0.1, 1, 10)},
    ),
    "table2": Table(
        "Table 2: other ways to learn from depth",
        {
            "rgb": RGB,
            "hallucination": _rival("HallucinationNet", "hallucination", (45.22, 55.35)),
            "rock": _rival("ROCK", "rock", (44.89, 55.14)),
            "cao": _rival("Cao et al.", "cao", (44.96, 55.27)),
            "full": FULL,
            "rgbd": _rival("Real depth at test time", "rgbd"),
        },
        costs=True,
    ),
    "rival_weights": Table(
        "The weight of each rival's loss on depth",
        {"rgb": RGB}
        | {
            f"{method}-{weight}": _rival(f"{method}, weight {weight}", method, transfer_weight=weight)
            for method in ("hallucination", "rock")
            for weight in (0.01, 0.1, 1)
        },
    ),
    "table3": Table(
        "Table 3: deformable layers in the backbone (B) and the head (H)",
        {
            name + key: _dhd(name + title, transfer, (figure,), backbone_deform_layers=backbone, deform_layers=head)
            for name, (backbone, head, *figures) in _PLACES.items()
            for (key, title, transfer), figure in zip(
                [("", "", "none"), ("-eq4", ", with Eq. 4", "all")], figures, strict=True
            )
        },
    ),
    "fusion": Table(
        "Fusion: its place and its operator",
        {
            f"{place}-{fusion}": _dhd(f"After the {place}, by {fusion}", fuse_after=place, fusion=fusion)
            for place in ("towers", "deformation", "predictors")
            for fusion in ("concat", "sum", "max")
        },
    ),
    "estimated": Table(
        "Estimated depth in place of a sensor's",
        {
            "none": NO_TRANSFER._replace(paper=()),
            "sensor": _dhd("A sensor's depth"),
            "estimated": _dhd("Estimated depth")._replace(estimated=True),
        },
    ),
}
