"""Prints a Markdown table of timings. Run it on a machine that is doing nothing else."""

import argparse
import os
from importlib.metadata import version

from dhd_jax.allocator import keep_freed_memory

CASES = "layer", "small", "large", "memory", "hha", "commands"


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    parser.add_argument("cases", nargs="*", default=CASES, metavar="CASE", help=f"any of {', '.join(CASES)}")
    parser.add_argument("--no-loading", action="store_true", help="train on arrays, which needs no image libraries")
    parser.add_argument("--images", type=int, nargs="+", default=[50, 5000], help="folder sizes for `commands`")
    parser.add_argument("--preset", default="small", help="the network for `commands`")
    arguments = parser.parse_args()
    if unknown := set(arguments.cases) - set(CASES):
        parser.error(f"unknown cases: {', '.join(unknown)}")
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")  # The peer needs the card's memory too.
    keep_freed_memory()  # As `dhd` does. It serves the peer as well.

    import jax

    from benchmarks import layer, memory, network

    versions = ", ".join(f"{name} {version(name)}" for name in ("jax", "torch", "torchvision"))
    print(f"{jax.devices()[0].device_kind}, {os.cpu_count()} cores; {versions}\n")
    print("| Case | Ours, ms | Peer, ms | Speed-up | Notes |\n|---|--:|--:|--:|---|")
    for case in arguments.cases:
        if case in ("layer", "memory"):
            (layer if case == "layer" else memory).run()
        elif case in ("small", "large"):
            getattr(network, case)(not arguments.no_loading)
        else:
            from benchmarks import commands

            commands.hha() if case == "hha" else commands.run(arguments.preset, arguments.images)


main()
