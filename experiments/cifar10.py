"""The experiments of "Estimated Depth Map Helps Image Classification". The same command resumes."""

from argparse import Namespace
from collections.abc import Sequence
from dataclasses import asdict, fields
from pathlib import Path
from typing import Any

from data_prep.cifar10 import CLASSES
from data_prep.cifar10_rgbd import add_data_dir
from dhd_jax.cli.options import add_settings, given_settings
from dhd_jax.cli.program import Parser, run_program
from dhd_jax.config import CLASSIFIERS, Recipe
from dhd_jax.console import say
from experiments.output import write_table

# The title, the network, and each row's channels with the paper's accuracy. Y, luminance, is a control of ours.
EXPERIMENTS: dict[str, tuple[str, str, dict[str, float | None]]] = {
    "channels": ("The two-layer network on one channel", "two_layer", dict.fromkeys("RGBDY")),
    "two_layer": ("The two-layer network", "two_layer", {"RGB": 52, "RGBD": 56, "RGBY": None}),
    "resnet20": ("ResNet-20", "resnet20", {"RGB": 91.25, "RGBD": 91.80, "RGBY": None}),
    "resnet56": ("ResNet-56", "resnet56", {"RGB": 93.03, "RGBD": 93.56, "RGBY": None}),
    "estimators": ("Each estimator's transfer accuracy", "two_layer", dict.fromkeys(["RGB", "RGBD", "D"])),
}


def run(arguments: Namespace) -> None:
    import numpy as np

    from dhd_jax.data.fingerprint import digest
    from dhd_jax.errors import InputError
    from dhd_jax.files import replacing
    from dhd_jax.report.charts import line_charts
    from dhd_jax.runtime import share_batch_between_cores
    from dhd_jax.settings import changed
    from dhd_jax.training.classification import train_classifier
    from experiments.cifar_data import Build, builds_in
    from experiments.stats import over_seeds

    (title, network, rows), comparing = EXPERIMENTS[arguments.experiment], arguments.experiment == "estimators"
    if unknown := [row for row in arguments.rows or () if row not in rows]:
        raise InputError(f"there is no row {unknown[0]!r}; choose from {', '.join(rows)}")
    base = changed(CLASSIFIERS[network], **given_settings(arguments))
    if network != "two_layer":
        share_batch_between_cores(base.batch_size)
    summaries: list[dict[str, Any]] = []
    curves, records = {}, {}
    for name in builds_in(arguments.data_dir)[: None if comparing else 1]:
        build = Build(arguments.data_dir, name)
        records[name], first = build.record, len(summaries)
        for channels in [row for row in rows if row in (arguments.rows or rows)]:
            data = name if "D" in channels else build.record["source_digest"]
            splits, histories = [build.examples(split, channels) for split in ("train", "test")], {}
            for seed in arguments.seeds:
                folder = arguments.out / "runs" / f"{network}-{channels}-{digest([base, data])[:10]}-seed{seed}"
                say(f"{channels}, seed {seed}: {folder}")
                config = changed(base, channels=channels, seed=seed)
                histories[seed] = train_classifier(config, splits[0], splits[1], CLASSES, data, folder)
            label = f"{channels}, {build.record['estimator']} ({name[:6]})" if comparing else channels
            values = {seed: float(accuracy[-1]) for seed, (_, accuracy) in histories.items()}
            reference = summaries[first]["by_seed"] if len(summaries) > first else {}
            summaries.append({"row": label, "by_seed": values, "paper": rows[channels]} | over_seeds(values, reference))
            steps, accuracy = np.mean([*histories.values()], axis=0)
            curves[label] = steps, accuracy

    path = arguments.out / arguments.experiment
    with replacing(path.with_suffix(".svg")) as partial:
        partial.write_bytes(line_charts({"Test accuracy, %": curves}))
    write_table(path, title, "Accuracy, %", summaries, {"config": asdict(base), "builds": records})


def main(argv: Sequence[str] | None = None) -> None:
    parser = Parser(prog="python -m experiments.cifar10", description=__doc__)
    parser.add_argument("experiment", choices=EXPERIMENTS)
    add_data_dir(parser)
    parser.add_argument("--out", type=Path, default=Path("runs/cifar10"), metavar="DIR", help="default: %(default)s")
    parser.add_argument("--seeds", type=int, nargs="+", default=[1], metavar="N", help="default: 1")
    parser.add_argument("--rows", nargs="+", metavar="CHANNELS", help="only these, such as RGB RGBD")
    add_settings(
        parser,
        CLASSIFIERS.values(),
        {field.name for field in fields(Recipe)} - {"seed", "backbone_rate", "offset_rate"},
    )
    run_program(run, parser.parse_args(argv))


if __name__ == "__main__":
    main()
