"""Interleaved timing, and the rows that it prints."""

import statistics
import time
from collections.abc import Callable

import jax
import torch


def race(*contenders: Callable[[], object], rounds: int) -> list[float]:
    """Each contender's median seconds, taking turns. Call each once before, to compile it."""
    seconds: list[list[float]] = [[] for _ in contenders]
    for _ in range(rounds):
        for times, contender in zip(seconds, contenders, strict=True):
            time.sleep(0.05)  # Lets the last one's threads stop spinning.
            repeats, began = 0, time.perf_counter()
            while not repeats or time.perf_counter() - began < 0.1:
                jax.block_until_ready(contender())
                if torch.cuda.is_available():
                    torch.cuda.synchronize()
                repeats += 1
            times.append((time.perf_counter() - began) / repeats)
    return [statistics.median(times) for times in seconds]


def report(case: str, ours: float, peer: float | None = None, note: str = "") -> None:
    """Prints a Markdown row."""
    against = f"{1000 * peer:.2f} | {peer / ours:.1f}x" if peer else " | "
    print(f"| {case} | {1000 * ours:.2f} | {against} | {note} |", flush=True)
