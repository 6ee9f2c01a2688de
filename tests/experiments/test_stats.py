import numpy as np
import pytest

from dhd_jax.evaluation.average_precision import Scorer
from experiments.output import write_table
from experiments.stats import over_seeds, resampled_maps
from tests.support import random_boxes


def test_the_t_test_pairs_runs_by_seed():
    found = over_seeds({1: 11, 2: 22, 3: 33, 4: 0}, {3: 30, 2: 20, 1: 10, 5: 9})
    t = 2 / (1 / 3**0.5)  # Gains of 1, 2 and 3; Student's distribution has a closed form at two degrees of freedom.
    assert (found["mean"], found["gain"], found["p"]) == pytest.approx((16.5, 2, 1 - t / (2 + t**2) ** 0.5))
    assert over_seeds({1: 5}, {1: 4}) == {"mean": 5, "deviation": None, "gain": 1, "p": None}


def test_a_resample_scores_as_those_images_would(rng):
    images = []
    for _ in range(12):
        boxes, labels = random_boxes(rng, 4), rng.integers(3, size=4)
        images.append(((boxes + rng.normal(0, 4, (4, 4)), rng.random(4), labels), (boxes, labels, np.zeros(4, int))))

    def scores(chosen):
        scorer = Scorer("abc")
        for number, index in enumerate(chosen):
            scorer.add(number, *images[index])
        return scorer.scores()

    draws = np.random.default_rng(0)
    expected = [scores(draws.integers(12, size=12)).mean() for _ in range(5)]
    assert resampled_maps(scores(range(12)).matches, 12, 5) == pytest.approx(expected) and np.std(expected) > 1


def test_a_name_in_a_table_stays_text(tmp_path):
    write_table(tmp_path / "t", "T", "mAP", [{"row": "a|<b>\n", "by_seed": {1: 2.0}, "mean": 2.0}], {})
    assert (tmp_path / "t.md").read_text().splitlines()[-1] == r"| a\|\<b\>\\n | 1 | 2.0 |"
