"""Draw where each branch samples, for a detection or a pixel."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from dhd_jax.errors import InputError


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN")
    parser.add_argument("image", type=Path, metavar="IMAGE")
    parser.add_argument("--out", type=Path, required=True, metavar="PNG")
    target = parser.add_mutually_exclusive_group()
    target.add_argument("--detection", type=int, default=1, metavar="N", help="by rank; by default the best")
    target.add_argument("--pixel", type=float, nargs=2, metavar=("X", "Y"))
    parser.add_argument("--depth", type=Path, metavar="FILE", help="the image's depth, to draw the teacher too")
    parser.add_argument("--camera", type=Path, metavar="FILE", help="by default camera.json beside or above the depth")


def run(arguments: Namespace) -> None:
    from dhd_jax.data.encoding import encode_file
    from dhd_jax.data.images import read_rgb
    from dhd_jax.inference.stored import load_trained
    from dhd_jax.inference.tracing import has_offsets, trace
    from dhd_jax.report.pictures import save_picture
    from dhd_jax.report.sampling import draw_trace

    student, image, teacher = load_trained(arguments.run), read_rgb(arguments.image), None
    if not has_offsets(student.model):
        raise InputError(f"{arguments.run}: its head has no deformable layers to draw")
    if depth := arguments.depth:
        network = load_trained(arguments.run, "teacher")
        nearby = (folder / "camera.json" for folder in depth.absolute().parents[:3])
        camera = arguments.camera or next((path for path in nearby if path.is_file()), None)
        teacher = network, encode_file(depth, None, camera, network.model.config.encoding, image.size)
    found = trace(student, image, tuple(arguments.pixel) if arguments.pixel else arguments.detection, teacher)
    save_picture(
        draw_trace(found, student.classes[found.label].name, image, teacher[1] if teacher else None), arguments.out
    )
