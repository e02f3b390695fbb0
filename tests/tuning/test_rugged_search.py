"""The evolution around the end of a descent, on costs whose minima are known."""

import numpy as np

from ctrlopt.tuning.search.descent import Site
from ctrlopt.tuning.search.rugged import evolve_around


class Ripples:
    """A bowl around 1, with a local minimum at about every multiple of 0.1 if it has ripples."""

    widths = np.full(3, 2.0)

    def __init__(self, height):
        self.height = height
        self.costs = []

    def values(self, points):
        ripples = self.height * np.sin(10 * np.pi * np.array(points)) ** 2
        rows = ((np.array(points) - 1) ** 2 + ripples).sum(axis=1, keepdims=True)
        self.costs += rows[:, 0].tolist()
        return list(rows)


def costs_from(landscape, start):
    point = np.full(3, start)
    evolve_around(landscape, Site(point, *landscape.values([point])), np.random.default_rng(0))
    return landscape.costs


def test_it_leaves_a_local_minimum():
    assert min(costs_from(Ripples(0.05), 1.2)) < 0.03  # It starts at 0.12.


def test_it_is_soon_given_up_on_a_smooth_cost():
    assert len(costs_from(Ripples(0), 1.0)) < 70
