"""A choice with far more options than there are trials."""

import numpy as np
import pytest

import ctrlopt as co

OFFSETS = np.random.default_rng(0).random(400)
SPACE = {"part": co.Choice(range(400)), "x\x1b[2J": (0, 1)}


@pytest.fixture(scope="module")
def searched():
    """One trial each of 30 options, and then a descent with the best of them."""
    best = OFFSETS[:30].argmin()
    parts = np.r_[np.arange(30), np.full(25, best)]
    descent = 0.3 + 0.6 * (-0.6) ** np.arange(25)
    x = np.r_[np.random.default_rng(1).uniform(0.2, 0.5, 30), descent.clip(0)]
    costs = 1 + OFFSETS[parts] + 5 * (x - 0.3) ** 2
    return co.Study(SPACE, data=(np.c_[parts, x], costs)).result()


def test_the_ranking_is_of_the_options_that_were_tried(searched):
    found = searched.importance()
    assert "Only 30 of the 400 options of part were tried" in found.verdict
    assert found.region.at["part", "options"] == list(range(30))
    of_part = OFFSETS[:30].var()
    of_x = np.var(5 * (np.linspace(0, 1, 999) - 0.3) ** 2)
    assert found.table.at["part", "sobol"] == pytest.approx(of_part / (of_part + of_x), abs=0.03)


def test_no_costly_option_is_called_acceptable():
    """Most trials lie at the minimum, so a model expects low costs wherever it knows little."""
    offsets = np.random.default_rng(2).random(80)

    def cost(part, x, y):
        return 1 + offsets[part] + 5 * (x - 0.3) ** 2 + (y - 0.6) ** 2

    space = {"part": co.Choice(range(80)), "x": (0, 1), "y": (0, 1)}
    found = co.minimize(cost, space, budget=60, seed=2).importance()
    assert (1 + offsets[found.ranges.at["part", "options"]] <= found.limit).all()


def test_known_limits_see_the_options_themselves():
    space = {"part": co.Choice(range(400)), "x": (0, 1)}
    points = np.c_[np.tile([100, 200, 300], 10), np.linspace(0, 1, 30)]
    data = (points, 1 + (points[:, 1] - 0.3) ** 2)
    study = co.Study(space, data=data, subject_to=[lambda part, x: part - 250])
    assert study.result().importance().ranges.at["part", "options"] == [100, 200]


def test_no_control_character_is_printed(searched):
    assert "\x1b" not in str(searched.importance())
