"""Line charts."""

import io
from collections.abc import Mapping

import numpy as np
from jaxtyping import Float
from matplotlib.figure import Figure

Line = tuple[Float[np.ndarray, " points"], Float[np.ndarray, " points"]]
_POINTS = 120


def smoothed(steps: Float[np.ndarray, " points"], values: Float[np.ndarray, " points"]) -> Line:
    """Means over runs of neighbouring points, so that a chart's size does not grow with the run."""
    parts = np.array_split(np.stack([steps, values], axis=1), min(len(steps), _POINTS))
    x, y = np.array([part.mean(axis=0) for part in parts]).T
    return x, y


def line_charts(panels: Mapping[str, Mapping[str, Line]], across: str = "step") -> bytes:
    """An SVG of named lines in titled panels, side by side."""
    figure = Figure((4 * len(panels), 3))
    figure.subplots_adjust(0.12 / len(panels), 0.16, 1 - 0.03 / len(panels), 0.9, 0.2)
    for axes, (title, lines) in zip(figure.subplots(1, len(panels), squeeze=False)[0], panels.items(), strict=True):
        for name, line in lines.items():
            axes.plot(*line, label=name.replace("$", r"\$"), linewidth=1.2)
        axes.set(title=title, xlabel=across)
        axes.grid(alpha=0.25)
        axes.legend(fontsize="small")
    figure.savefig(file := io.BytesIO(), format="svg", metadata={"Date": None})
    return file.getvalue()
