"""Vector parameters."""

import numpy as np
import pytest

import ctrlopt as co

WANTED = np.array([0.5, -0.2, 0.1])
SPACE = {"k": (0, 2), "w": co.Vector([(-1, 1)] * 3), "n": co.Vector([co.Integer(1, 3)] * 2)}


def cost(k, w, n):
    return (k - 1) ** 2 + np.sum((w - WANTED) ** 2) + 0.01 * len(np.zeros(n))


def test_the_objective_gets_arrays_and_tables_show_the_entries(tmp_path):
    x0 = {"k": 0.5, "w": [0, 0, 0], "n": [2, 3]}
    result = co.minimize(cost, SPACE, budget=35, x0=x0, store=tmp_path / "s.db", seed=0)
    assert list(result.params) == ["k", "w", "n"] and cost(**result.params) == result.fun
    assert result.params["w"] == pytest.approx(WANTED, abs=0.05)
    assert result.history.iloc[0, :6].to_dict() == {
        "k": 0.5, "w[0]": 0, "w[1]": 0, "w[2]": 0, "n[0]": 2, "n[1]": 3
    }  # fmt: skip
    assert "w[2]" in repr(result) and "w[2]" in result._repr_html_()

    reopened = co.Study.open(tmp_path / "s.db").result()
    assert cost(**reopened.params) == result.fun
    assert co.Study(SPACE, data=result.history).result().fun == result.fun


def test_a_problem_takes_its_vectors_by_name():
    problem = co.Problem(SPACE, lambda x: x @ np.arange(6))
    assert problem.cost({"n": [1, 2], "k": 1, "w": [1, 0, -1]}) == 1 - 3 + 4 + 10


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: co.Vector((0, 1)), "a range of numbers for each entry"),
        (lambda: co.Study({"w": co.Vector([(0, 1), (1, 0)])}), r"'w\[1\]' has low"),
        (lambda: co.Study({"w": co.Vector([(0, 1)]), "w[0]": (0, 1)}), "an entry of the vector"),
        (lambda: co.Study(SPACE, x0={"k": 1, "w": [0], "n": [1, 1]}), "'w' needs 3 values"),
    ],
)
def test_mistakes_are_named(attempt, message):
    with pytest.raises(ValueError, match=message):
        attempt()
