import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from scipy import stats

import sring
from sring import traffic
from tests.sring import plain_ring


@settings(max_examples=40)
@given(st.integers(2, 9) | st.just(70), st.integers(0, 2), st.integers(0, 2**32))
def test_waits_and_their_costs_equal_plain_queues(sites, hidden, seed):
    rng = np.random.default_rng(seed)
    importance = rng.integers(0, 4, sites)
    cars, p, steps = rng.integers(1, sites), rng.choice([0.02, 0.3, 1]), rng.integers(1, 400)
    ring = sring.Ring(sites, cars, p, steps, seed, importance=importance)
    weights = rng.uniform(-0.6, 1, len(ring.weight_names(hidden=hidden)))
    plain = plain_ring.mlp(weights, hidden) if hidden else plain_ring.perceptron(weights)
    policy = sring.MLP(weights, hidden=hidden) if hidden else sring.Perceptron(weights)
    rows = plain_ring.passengers(ring, plain)
    table = ring.simulate(policy).waits()
    assert sorted(table[["site", "arrived", "wait", "served"]].itertuples(index=False)) == rows

    # A passenger at a site of importance k counts k times.
    waits = sorted(wait for site, _, wait, _ in rows for _ in range(importance[site])) or [0]
    expected = {
        "wait": sum(waits) / len(waits),
        "squared": sum(wait**2 for wait in waits) / len(waits),
        f"over:{2 * sites}": sum(wait > 2 * sites for wait in waits) / len(waits),
        "p100": waits[-1],
        **{f"p{q}": waits[math.ceil(q * len(waits) / 100) - 1] for q in (50, 95)},
    }
    for cost, value in expected.items():
        problem = ring.problem(hidden=hidden, own_site=False, cost=cost)
        assert ring.cost(policy, cost=cost) == pytest.approx(value)
        assert problem.cost([-weights, weights])[1] == pytest.approx(value)
    in_python = ring.cost(lambda s, c: plain(s.tolist(), c.tolist(), 0), cost="squared")
    assert in_python == pytest.approx(expected["squared"])


def test_the_passengers_who_open_calls_give_the_waiting_times():
    day = sring.hotel().simulate("balance")
    calls = day.waits().query("opens_call").groupby("site").wait.agg(["size", "mean", "max"])
    np.testing.assert_allclose(calls, day.waiting_times()[["calls", "mean", "max"]][:-1])


def test_pieces_and_threads_change_no_wait(monkeypatch):
    weights = np.random.default_rng(0).uniform(-0.5, 1, (120, 12))
    whole = sring.Ring().cost(weights, cost="squared", threads=1)
    monkeypatch.setattr(traffic, "PIECE_STEPS", 3000)
    np.testing.assert_array_equal(sring.Ring().cost(weights, cost="squared", threads=3), whole)


def test_a_cost_of_your_own():
    class Longest(sring.WaitCost):
        def statistic(self, waits, importance):
            return waits.max()

    ring = sring.Ring(steps=500)
    assert ring.cost("greedy", cost=Longest()) == ring.simulate("greedy").waits().wait.max()
    assert "Longest" in str(ring.tune(cost=Longest(), budget=2, tuning_days=1, days=2))


def test_patterns_are_compared_on_common_days():
    ring, names = sring.Ring.from_floors(5, p=0.2, steps=800), ["greedy", "balance"]
    options = {"days": 8, "cost": "squared", "traffic": ["steady", "lunch"]}
    table = ring.compare(names, against="greedy", **options)
    buildings = [sring.Ring(8, 2, p, 800) for p in (0.2, sring.lunch(5))]
    costs = np.array(
        [
            [[each.other_day(k).cost(name, cost="squared") for name in names] for k in range(8)]
            for each in buildings
        ]
    )
    np.testing.assert_array_equal(ring.daily_costs(names, **options), costs.reshape(16, 2))
    for pattern, days in {"steady": costs[0], "lunch": costs[1], "all": costs.mean(0)}.items():
        row, (greedy, balance) = table.loc[pattern, "balance"], days.T
        assert (row.cost, row.stderr) == pytest.approx((balance.mean(), stats.sem(balance)))
        assert row.excess / row.excess_stderr == pytest.approx(stats.ttest_rel(balance, greedy)[0])
    assert "exact" not in table
    assessed = ring.assess("balance", **options)
    assert assessed.other_days == pytest.approx(row.cost)
    assert assessed.margin_stderr["greedy"] == pytest.approx(row.excess_stderr)


def test_the_plot_shows_the_waits_of_the_table():
    ring, options = sring.Ring(steps=600), {"days": 3, "traffic": {"quiet": 0.1, "busy": 0.5}}
    policies = {"_a": "greedy", "$b$": "balance"}
    waits = ring.waits(policies, **options).query("traffic == 'busy' and policy == '$b$'")
    one_day = sring.Ring(p=0.5, steps=600).other_day(2).simulate("balance").waits()
    assert waits.query("day == 2").wait.tolist() == one_day.wait.tolist()

    _, histogram, _, tail = ring.plot_waits(policies, figure=Figure(), **options).axes
    shares, edges, _ = histogram.patches[1].get_data()
    counts, _ = np.histogram(waits.wait, edges - 0.5)
    np.testing.assert_allclose(shares, counts / len(waits))
    for wait, share in tail.lines[1].get_xydata()[1:]:
        assert share == pytest.approx((waits.wait > wait).mean())
    assert [text.get_text() for text in histogram.get_legend().texts] == ["_a", r"\$b\$"]
