"""Shapes of deformable convolution that both the NumPy oracle and torchvision are asked about."""

import numpy as np

# (kernel size, stride, padding, dilation, weight groups, offset groups, masked)
CASES = [
    ((3, 3), (1, 1), (1, 1), (1, 1), 1, 1, False),
    ((2, 3), (2, 1), (0, 2), (1, 2), 2, 3, True),
    ((1, 1), (1, 2), (0, 0), (1, 1), 6, 1, True),
    ((5, 2), (3, 2), (3, 1), (2, 3), 3, 2, False),
]


def make_case(rng, size, stride, padding, dilation, groups, offset_groups, masked):
    """Returns the arrays (x, offsets, kernel and any mask), and the options."""
    geometry = zip((7, 8), size, stride, padding, dilation, strict=True)
    grid = [len(range(0, extent + 2 * p - d * (k - 1), s)) for extent, k, s, p, d in geometry]
    taps = offset_groups * size[0] * size[1]
    shapes = [(2, 7, 8, 6), (2, *grid, 2 * taps), (*size, 6 // groups, 12), (2, *grid, taps)]
    arrays = [1.5 * rng.normal(size=shape).astype(np.float32) for shape in shapes[: 3 + masked]]
    return arrays, {"stride": stride, "padding": padding, "dilation": dilation}
