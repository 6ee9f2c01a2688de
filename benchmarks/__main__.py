"""Prints a Markdown table of timings. Run it on a machine that is doing nothing else."""

import argparse
import os
from importlib import import_module
from importlib.metadata import distributions

from dhd_jax.allocator import keep_freed_memory
from dhd_jax.cores import usable_cores

CASES = {
    "layer": "layer.run",
    "small": "network.small",
    "large": "network.large",
    "deployed": "deployed.run",
    "memory": "memory.run",
    "hha": "commands.hha",
    "commands": "commands.run",
    "classifier": "classifier.run",  # Last, since it changes the devices.
}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES), metavar="CASE", help=f"any of {', '.join(CASES)}")
    parser.add_argument("--no-loading", action="store_true", help="train on arrays, which needs no image libraries")
    parser.add_argument("--images", type=int, nargs="+", default=[50, 5000], help="folder sizes for `commands`")
    parser.add_argument("--preset", default="small", help="the network for `commands`")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"unknown cases: {', '.join(unknown)}")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # The peer needs the card's memory too.
    keep_freed_memory()  # As `dhd` does. It serves the peer as well.

    import jax

    installed = {package.name: package.version for package in distributions()}
    versions = ", ".join(f"{name} {installed[name]}" for name in ("jax", "torch", "torchvision") if name in installed)
    print(f"{jax.devices()[0].device_kind}, {usable_cores()} cores; {versions}\n")
    print("| Case | Ours, ms | Peer, ms | Speed-up | Notes |\n|---|--:|--:|--:|---|")
    inputs = {
        "small": [not arguments.no_loading],
        "large": [not arguments.no_loading],
        "commands": [arguments.preset, arguments.images],
    }
    for case in (case for case in CASES if case in arguments.cases):
        module, function = CASES[case].split(".")  # Imported late, since each needs other packages.
        getattr(import_module(f"benchmarks.{module}"), function)(*inputs.get(case, []))


main()
