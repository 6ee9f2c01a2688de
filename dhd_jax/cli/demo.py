"""Render furnished rooms, train both stages on them, and draw detections. Downloads nothing."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

ROOMS = {"train": 800, "val": 100}
DRAWN = 12


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--out", type=Path, default=Path("runs/demo"), metavar="DIR", help="default: %(default)s")


def run(arguments: Namespace) -> int:
    from dhd_jax.config import PRESETS
    from dhd_jax.console import say
    from dhd_jax.data.rooms import write_rooms
    from dhd_jax.inference.detector import Detector
    from dhd_jax.report.predictions import write_predictions
    from dhd_jax.report.tables import print_scores
    from dhd_jax.training.stages import train

    data, folder = arguments.out / "rooms", arguments.out / "run"
    say(f"Rendering {sum(ROOMS.values())} rooms ...")
    write_rooms(data, ROOMS)
    print_scores(train(data, folder, PRESETS["tiny"])["student"])
    photos = {path.name: path for path in sorted((data / "images").glob("val_*"))[:DRAWN]}
    detector = Detector.load(folder)
    return write_predictions(detector, photos, arguments.out / "detections", detector.min_score)
