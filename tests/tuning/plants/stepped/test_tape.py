"""Functions on a tape, against the functions themselves."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctrlopt.tuning.plants.stepped.tape import taped, values_of

FUNCTIONS = [
    lambda x: [x[0] * x[1] - 3 / (1 + x[1] ** 2), 2 - x[0], -abs(x[1]), 2 ** x[0]],
    lambda x: np.clip(np.array(x) * 2, -1, 1.5),
    lambda x: [max(x[0], x[1], 0.5), min(x[0], 1), np.maximum(x[0], 0) ** 1.5],
    lambda x: [x[0] if 0 < x[1] <= 2 else np.exp(x[1]), 1 + 2 * (x[0] >= 1), x[0] % 0.7],
    lambda x: [np.sign(x[0]) * np.sqrt(np.abs(x[0])), *np.where(np.array(x) > 0, x, 0.1)],
    lambda x: [np.sin(x[0]), np.cos(x[1]), np.tanh(x[0]), np.arctan(x[1]), np.log(4 + x[0])],
    lambda x: np.array([[1.0, 2], [3, 4]]) @ np.array(x) + (x[0] == 0) + np.tan(x[1] / 3),
]


@pytest.mark.parametrize("function", FUNCTIONS)
@given(st.lists(st.floats(-3, 3).map(lambda x: round(x, 3)), min_size=2, max_size=2))
def test_a_tape_gives_the_values_of_its_function(function, point):
    found = values_of(taped(function, 2), np.array(point))
    assert found == pytest.approx(np.array(function(point), dtype=float), abs=1e-12)


def halved_until_small(x):
    value = x[0]
    while value > 1:
        value = value / 2
    return [value]


@pytest.mark.parametrize(
    "function",
    [lambda x: [math.sqrt(x[0])], lambda x: [np.interp(x[0], [0, 1], [1, 2])], halved_until_small],
)
def test_what_cannot_be_recorded_gets_no_tape(function):
    assert taped(function, 1) is None
