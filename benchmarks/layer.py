"""One 3x3 deformable layer in float32, against torchvision's, with PyTorch's plain convolution for scale."""

import statistics
from collections.abc import Callable
from functools import partial

import jax
import numpy as np
import torch
import torchvision

from benchmarks.peer import kernel_to_torch, to_numpy, to_torch
from benchmarks.timing import race, report
from dhd_jax.ops.deform import deform_conv2d

SHAPES = [
    (8, 15, 20, 64),
    (2, 15, 20, 256),
    (8, 30, 40, 64),
    (4, 38, 50, 128),
    (2, 60, 80, 256),
    (2, 100, 136, 64),
    (1, 100, 136, 256),
]

forward = jax.jit(partial(deform_conv2d, padding=1))


@jax.jit
def both(*arrays: jax.Array) -> tuple[jax.Array, ...]:
    y, pullback = jax.vjp(forward, *arrays)
    return y, *pullback(y)


def _peer(layer: Callable[..., torch.Tensor], tensors: list[torch.Tensor], backward: bool) -> tuple[torch.Tensor, ...]:
    with torch.set_grad_enabled(backward):
        y = layer(*tensors, padding=1)
    return (y, *torch.autograd.grad(y, tensors, y.detach())) if backward else (y,)


def run() -> None:
    rng = np.random.default_rng(0)
    ratios: dict[str, list[float]] = {"forward": [], "forward and backward": []}
    for shape in SHAPES:
        x, kernel = rng.normal(size=shape).astype("f4"), rng.normal(0, 0.02, (3, 3, shape[3], shape[3])).astype("f4")
        offsets = rng.integers(-32, 32, (*shape[:3], 18)).astype("f4") / 16 + 1 / 32  # Never on a gradient's kink.
        arrays = jax.device_put((x, offsets, kernel))
        tensors = [tensor.requires_grad_() for tensor in (to_torch(x), to_torch(offsets), kernel_to_torch(kernel))]
        theirs = _peer(torchvision.ops.deform_conv2d, tensors, True)
        for ours, tensor, order in zip(both(*arrays), theirs, [(0, 2, 3, 1)] * 3 + [(2, 3, 1, 0)], strict=True):
            np.testing.assert_allclose(ours, to_numpy(tensor).transpose(order), atol=3e-3 * float(abs(ours).max()))
        forward(*arrays)
        for name, function in ("forward", forward), ("forward and backward", both):
            peer = partial(_peer, torchvision.ops.deform_conv2d, tensors, function is both)
            plain = partial(_peer, torch.nn.functional.conv2d, tensors[::2], function is both)
            times = race(partial(function, *arrays), peer, plain, rounds=3)
            ratios[name].append(times[1] / times[0])
            temporaries = function.lower(*arrays).compile().memory_analysis().temp_size_in_bytes  # type: ignore[union-attr]
            note = f"{times[0] / times[2]:.1f}x a plain one's time; {temporaries / 1e6:.0f} MB of temporaries"
            report(f"layer {'x'.join(map(str, shape))}, {name}", times[0], times[1], note)
    for name, values in ratios.items():
        mean = statistics.geometric_mean(values)
        print(f"| layer, {name}, geometric mean | | | {mean:.1f}x | least {min(values):.1f}x |")
