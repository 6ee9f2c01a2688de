"""Report every problem in a data set, and change nothing."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

SHEET_ROWS = 8


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", type=Path, metavar="DATA", help="a COCO, VOC or YOLO folder")
    parser.add_argument("--out", type=Path, metavar="PNG", help="draw some frames here, or in sheet.png in this folder")


def run(arguments: Namespace) -> int:
    from dhd_jax.console import printable
    from dhd_jax.data.checks import check_dataset
    from dhd_jax.data.depth_checks import evenly
    from dhd_jax.data.findings import Findings
    from dhd_jax.data.folder import open_dataset
    from dhd_jax.report.pictures import save_picture
    from dhd_jax.report.sheet import contact_sheet
    from dhd_jax.report.tables import print_counts

    findings = Findings()
    dataset = open_dataset(arguments.data, findings)
    sound = check_dataset(dataset, findings).sound
    print_counts(dataset)
    errors = findings.distinct_errors
    for kind, lines in ("note", findings.notes), ("warning", findings.warnings), ("error", errors):
        for line in lines:
            print(printable(f"{kind}: {line}"))
    if arguments.out and sound:
        path = arguments.out if arguments.out.suffix else arguments.out / "sheet.png"
        save_picture(contact_sheet(evenly(sound, SHEET_ROWS), dataset.classes), path)
        print(printable(f"Drew {path}"))
    print(f"{len(errors)} errors, which stop training, and {len(findings.warnings)} warnings.")
    return int(bool(errors or findings.warnings))
