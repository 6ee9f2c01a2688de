"""What each object in an image was taken for."""

from collections import Counter

import numpy as np

from dhd_jax.data.dataset import Kind
from dhd_jax.evaluation.matching import HIT, MISS, Found, Labelled, match_voc, overlaps

NOTHING = -1


def confusions(found: Found, truth: Labelled, min_score: float) -> Counter[tuple[int, int]]:
    """Counts of (true label, detected label). Detections come best first, and claim boxes whatever their class."""
    kept = found.scores >= min_score
    boxes, labels = found.boxes[kept], found.labels[kept]
    overlap = overlaps(boxes, 0 * labels, truth.boxes, 0 * truth.labels, truth.kinds)
    outcomes, objects = match_voc(overlap, truth.kinds), truth.kinds == Kind.OBJECT
    claimed = {int((overlap[hit] * objects).argmax()): int(labels[hit]) for hit in np.flatnonzero(outcomes == HIT)}
    counts = Counter((int(truth.labels[box]), claimed.get(box, NOTHING)) for box in np.flatnonzero(objects).tolist())
    return counts + Counter((NOTHING, label) for label in labels[outcomes == MISS].tolist())
