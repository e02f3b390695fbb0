"""The model of a cost that is made of plateaus."""

import numpy as np
import pytest

from ctrlopt.methods.auto.wide import _plateau_gp
from ctrlopt.surrogates.base import Context

OFFSETS = np.random.default_rng(0).uniform(-0.5, 0.5, (60, 3))
ON_ONE_RAY = 0.5 + np.outer([0.2, 1], [0.4, -0.3, 0.2])


@pytest.mark.parametrize(
    ("costs", "sees_length"),
    [
        (np.round(3 * OFFSETS[:, 0] / np.linalg.norm(OFFSETS, axis=1)), False),
        (np.round(6 * np.linalg.norm(OFFSETS, axis=1)), True),
    ],
)
def test_it_ignores_the_length_of_a_point_unless_the_costs_depend_on_it(costs, sees_length):
    context = Context(np.random.default_rng(0))
    near, far = _plateau_gp(0.5 + OFFSETS, costs, context).mean(ON_ONE_RAY)
    assert far - near == pytest.approx(2.6 * sees_length, abs=1 if sees_length else 1e-9)
