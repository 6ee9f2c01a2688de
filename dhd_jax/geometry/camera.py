"""A pinhole camera in OpenCV's convention: x right, y down, z forward, and the first pixel's centre at 0."""

from dataclasses import dataclass, replace

Size = tuple[int, int]
"""(width, height) in pixels."""


@dataclass(frozen=True, slots=True)
class Camera:
    """Intrinsics for an image of `size`, and the direction in which things fall, if it is known."""

    fx: float
    fy: float
    cx: float
    cy: float
    size: Size
    gravity: tuple[float, float, float] | None = None

    def resized(self, size: Size) -> "Camera":
        """The same view at another resolution."""
        if size == self.size:
            return self
        x, y = size[0] / self.size[0], size[1] / self.size[1]
        cx, cy = (self.cx + 0.5) * x - 0.5, (self.cy + 0.5) * y - 0.5
        return replace(self, fx=self.fx * x, fy=self.fy * y, cx=cx, cy=cy, size=size)


def same_shape(a: Size, b: Size) -> bool:
    """Whether one size is the other rescaled, allowing for rounding as in 848x480 beside 1280x720."""
    return abs(a[0] * b[1] / (a[1] * b[0]) - 1) < 0.01 + 1 / min(*a, *b)
