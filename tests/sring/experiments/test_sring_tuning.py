import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import sring
from sring.experiments import tuning
from sring.experiments.evolution import Stage
from sring.policies import can_gridlock
from tests.sring import plain_ring

seeds = st.integers(0, 2**32)


@pytest.fixture
def short_evolution(monkeypatch):
    monkeypatch.setattr(tuning, "STAGES", [Stage(2, 16, 10, 0.3, 2000)])


def test_a_tall_building_beats_balance_on_other_days():
    ring = sring.Ring.from_floors(16, 4, sring.down_peak(16))
    tuned = ring.tune(budget=18, tuning_days=10, days=30)
    assert tuned.comparison.excess_high["tuned"] < 0
    assert tuned.comparison.cost["tuned"] < 0.95 * tuned.comparison.cost["balance"]
    assert (tuned.result.nfev, tuned.screened) == (18, 5 * 10 * 4 * 32)
    assert ring.cost(list(tuned.weights.values())) == tuned.assessment.this_day


def test_a_small_ring_ends_near_the_optimum():
    tuned = sring.Ring(p=0.05).tune(budget=22, tuning_days=60, days=2)
    assert tuned.assessment.exact < 1.005 * tuned.assessment.optimum


@pytest.mark.parametrize(("cars", "rule"), [(2, "balance"), (3, "greedy")])
def test_tuning_starts_from_the_best_rule_on_days_of_its_own(cars, rule):
    ring = sring.Ring(cars=cars)
    tuned = ring.tune(budget=2, tuning_days=1, days=3)
    assert ring.cost(tuned.policy) == ring.cost(rule)
    assert tuned.result.fun not in [ring.cost(rule), *ring.daily_costs([rule], days=3)[rule]]


def test_the_seed_decides_and_the_global_generator_is_left_alone(
    short_evolution, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    before = np.random.get_state()[1].copy()  # noqa: NPY002
    options = {"budget": 4, "tuning_days": 2, "cost": "p90", "traffic": ["up-peak", "lunch"]}
    first, again, other = (sring.Ring(steps=999, seed=s).tune(**options).result for s in (1, 1, 2))
    assert first.history.equals(again.history)
    assert not first.history.equals(other.history)
    assert (np.random.get_state()[1] == before).all()  # noqa: NPY002
    assert not list(tmp_path.iterdir())
    assert "lunch: tuned" in first.summary()


def test_a_record_alone_is_tuned_on_itself(short_evolution):
    day = sring.Ring(steps=500)
    ring = sring.Ring.from_arrivals(customers=day.customers, arrivals=day.arrivals)
    tuned = ring.tune(budget=5, hidden=2)
    assert tuned.result.fun == day.cost(tuned.policy) <= day.cost("balance")
    assert "The day it was tuned on" in tuned.result.summary()


def test_a_stored_study_knows_its_days_traffic_and_cost():
    variants = [{}, {"tuning_days": 1}, {"tuning_days": 2}, {"cost": "p95"}, {"cost": "p95.5"}]
    variants += [{"traffic": {"a": 0.3, "b": p}} for p in (0.1, 0.2)]
    assert len({sring.Ring().problem(**options).name for options in variants}) == len(variants)


@settings(max_examples=25)
@given(st.integers(2, 40), st.integers(1, 5), st.integers(0, 2), seeds)
def test_a_window_runs_on_any_ring(sites, reach, hidden, seed):
    rng = np.random.default_rng(seed)
    tuned_on = sring.Ring(24, 3).problem(window=reach, hidden=hidden)
    x = rng.integers(-4, 5, len(tuned_on.space.names)) / 4  # Any order of summing is exact.
    plain = plain_ring.mlp(x, hidden) if hidden else plain_ring.perceptron(x)

    def seen(bits):
        places = [*range(reach + 1), *range(-reach, 0)]
        return [bits[k] if -sites < 2 * k <= sites else 0 for k in places]

    ring = sring.Ring(sites, rng.integers(1, sites), steps=300)
    expected = plain_ring.cost(ring, lambda s, c, site: plain(seen(s), seen(c), site))
    assert ring.cost(tuned_on.policy(x)) == expected
    assert ring.cost(dict(zip(tuned_on.space.names, x, strict=True))) == expected
    assert tuned_on(x) == tuned_on.ring.cost(tuned_on.policy(x))


@settings(max_examples=25)
@given(st.integers(0, 2), st.integers(0, 2), st.booleans(), seeds)
def test_a_start_that_fits_keeps_every_decision(hidden, more_units, own_site, seed):
    ring, rng = sring.Ring(), np.random.default_rng(seed)
    weights = rng.choice([-30, -0.3, -0.1, 0.1, 0.2, 7], len(ring.weight_names(hidden=hidden)))
    start = sring.MLP(weights, hidden=hidden) if hidden else sring.Perceptron(weights)
    problem = ring.problem(hidden=hidden + more_units, own_site=own_site, start=start)
    assert np.abs(problem.x0).max() <= 1
    assert (problem.policy(problem.x0).tabulate(6, 2).take == start.tabulate(6, 2).take).all()


@pytest.mark.parametrize(
    ("rule", "hidden"),
    [
        (lambda s, c: not (s[-1] and c[1]), 0),
        (lambda s, c: bool(s[-1] == c[1]), 4),  # No perceptron can give this.
        (lambda s, c: True, 2),
    ],
)
def test_a_function_is_imitated(rule, hidden):
    ring = sring.Ring(steps=1500)
    problem = ring.problem(hidden=hidden, start=rule)
    assert problem(problem.x0) == ring.cost(rule)


@pytest.mark.parametrize(
    "ring", [sring.Ring(5, 2), sring.Ring(6, 3), sring.Ring(4, 2, [0.4, 0, 0.2, 0.1])], ids=repr
)
def test_gridlock_is_found_wherever_the_long_run_ends_in_it(ring):
    weights = np.random.default_rng(0).uniform(-1, 1, (40, 2 * ring.sites))
    is_stuck = np.isclose(ring.exact_cost(weights), ring.exact_cost(0 * weights[0]))
    found = np.array([can_gridlock(sring.Perceptron(row), ring.building) for row in weights])
    assert is_stuck.any()
    assert found[is_stuck].all()
    assert found[~is_stuck].mean() < 0.2  # Some formations cannot be reached from the start.


def test_tuning_rejects_gridlock_that_no_day_shows():
    ring = sring.Ring(p=0.01)
    gives_up_when_full = [4.5, 0, 0, 0, 0, 0, 0, -1, -1, -1, -1, -1]
    assert ring.cost(gives_up_when_full) < 0.1
    tuned = ring.tune(start=gives_up_when_full, budget=2, tuning_days=2)
    assert tuned.result.history.cost[0] > 5
