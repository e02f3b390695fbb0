import numpy as np
import pytest
from matplotlib.figure import Figure
from scipy import stats

import ctrlopt as co
import sring


def test_comparison_is_paired_by_day():
    ring = sring.Ring(steps=2000)
    table = ring.compare({"always": lambda s, c: True, "spread": "balance"}, days=20)
    days = [ring.other_day(k) for k in range(20)]
    greedy, balance = ([day.cost(name) for day in days] for name in ("greedy", "balance"))
    row = table.loc["always"]
    assert list(table.index) == ["spread", "always"]
    assert (row.low, row.high) == pytest.approx(stats.ttest_1samp(greedy, 0).confidence_interval())
    paired = stats.ttest_rel(greedy, balance).confidence_interval()
    assert (row.excess_low, row.excess_high) == pytest.approx(paired)
    assert row.exact == pytest.approx(2.62212917)


def test_assessment_says_what_it_cannot_give():
    full = sring.Ring().assess("balance")
    assert full.gap == pytest.approx(2.43119209 - 2.39830441)
    compared = sring.Ring().compare(["greedy", "balance"]).cost
    assert full.baselines == pytest.approx(compared.to_dict())
    assert "better than this policy" in str(sring.Ring().assess("greedy", days=5))
    assert full.interval[0] < full.exact < full.interval[1]
    for ring, reason in [
        (sring.Ring(30, 4), "states"),
        (sring.Ring(p=sring.down_peak(4)), "changes over the day"),
        (sring.Ring.from_arrivals(customers="0000", arrivals="0111"), "need p"),
    ]:
        partial = ring.assess("balance", days=3)
        assert partial.gap is None
        assert reason in str(partial)


def test_the_papers_problem_fixes_two_weights():
    problem, x = sring.paper_problem(), np.random.default_rng(0).uniform(-1, 1, (20, 10))
    expected = sring.Ring().cost(np.insert(x, [6, 6], [1, -1], axis=1))
    np.testing.assert_array_equal(problem.cost(x), expected)
    assert problem(x[3]) == expected[3]
    by_name = dict(zip(problem.space.names[::-1], x[3, ::-1], strict=True))
    assert sring.Ring().cost(problem.policy(by_name)) == expected[3]


@pytest.mark.parametrize("ring", [sring.Ring(30, 4), sring.hotel()], ids=repr)
def test_tuning_can_start_from_a_policy(ring):
    assert co.minimize(ring.problem(start="balance"), budget=1).fun == ring.cost("balance")
    as_mlp = ring.problem(start="balance", hidden=3)
    assert as_mlp(as_mlp.x0) == ring.cost("balance")
    with pytest.raises(ValueError, match="start"):
        ring.problem(start="balance", fixed={"call_here": 1})


def test_a_tuned_policy_is_described():
    ring = sring.Ring()
    result = co.minimize(ring.problem(), budget=20, method="random", seed=0)
    assert result.fun == ring.cost(result.x) == ring.cost(result.params)
    for words in ("car_1_behind", "tuned on", "100 other days", "Gap to the optimum", "p95"):
        assert words in result.summary()
    figure = Figure()
    result.sections()[-1].draw(figure)
    assert figure.axes[0].lines


def test_weights_in_pandas_are_taken_by_name():
    ring = sring.Ring()
    history = co.minimize(ring.problem(), budget=4, method="random", seed=0).history
    shuffled = history[sorted(ring.weight_names())]
    for cost in (ring.cost, ring.problem().cost):
        np.testing.assert_array_equal(cost(shuffled), history.cost)
        assert cost(shuffled.iloc[2]) == history.cost[2]
    assert ring.exact_cost(shuffled.iloc[2]) == ring.exact_cost(history.iloc[2, :12].tolist())


@pytest.mark.parametrize(
    "other",
    [{"seed": 1}, {"importance": [1, 3, 1, 1, 1, 1]}, {"p": [0.1, 0.5, 0.1, 0.1, 0.1, 0.1]}],
    ids=str,
)
def test_a_stored_study_belongs_to_one_ring_and_day(tmp_path, other):
    def tune(budget, **changes):
        settings = {"p": [0.5, 0.1, 0.1, 0.1, 0.1, 0.1], "importance": [3, 1, 1, 1, 1, 1]}
        problem = sring.Ring(**settings | changes).problem()
        return co.minimize(problem, budget=budget, method="random", store=tmp_path / "ring.db")

    tune(2)
    assert tune(3).nfev == 3
    with pytest.raises(ValueError, match="S-Ring"):
        tune(4, **other)


def test_fresh_traffic_follows_the_generator():
    problem, x = sring.Ring().problem(fresh=True), np.ones(12)
    first, again, other = (problem(x, np.random.default_rng(seed)) for seed in (1, 1, 2))
    assert problem.stochastic
    assert first == again != other


@pytest.mark.parametrize(
    ("problem", "name"),
    [
        (
            sring.paper_problem(),
            "S-Ring of 6 sites (4 floors), 2 cars, p = 0.3, 10,000 steps (case d6001baa)",
        ),
        (
            sring.hotel().problem(),
            "S-Ring of 6 sites (4 floors), 2 cars, p = 0.2 to 0.6 by site, sites weighted, "
            "10,000 steps (case 1f03be66)",
        ),
        (
            sring.Ring(6, 1, sring.up_peak(4, base=0.123456789)).problem(),
            "S-Ring of 6 sites (4 floors), 1 car, p = 0.123457 to 0.8 by time of day, "
            "10,000 steps (case 62074389)",
        ),
        (
            sring.Ring.from_arrivals(customers="010", arrivals="1").problem(),
            "S-Ring of 3 sites, 2 cars, recorded arrivals, 1 steps (case 110c0ef6)",
        ),
    ],
    ids=["paper", "hotel", "peak", "recorded"],
)
def test_a_problem_keeps_the_name_that_released_stores_know_it_by(problem, name):
    assert problem.name == name
