import json
import os
import signal
import threading
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure

import sring
from sring import traffic
from tests.sring import plain_ring

GOLDEN = Path(__file__).parents[4] / "shared" / "sring" / "golden_traces.json"

# Tenths tie in one order of summing and not in another. The last two overflow and underflow.
POOLS = [
    np.linspace(-1, 1, 1001),
    [-1, 0, 1],
    [-0.3, -0.2, -0.1, 0.1, 0.2, 0.3],
    [-1e16, -1, 0, 1, 1e16],
    [-1e308, 1, 1e308],
    [-5e-324, 0, 5e-324],
]
seeds = st.integers(0, 2**32)


def random_ring(sites, rng, **options):
    cars, steps = rng.integers(1, sites), rng.integers(1, 500 + 3 * sites)
    return sring.Ring(
        sites, cars, rng.choice([0.05, 0.3, 0.7, 1]), steps, rng.integers(99), **options
    )


@pytest.mark.skipif(not GOLDEN.exists(), reason="the R package's traces are not distributed")
def test_traces_of_the_r_package():
    cases = json.loads(GOLDEN.read_text())["cases"]
    assert len(cases) == 12
    for case in cases:
        ring = sring.Ring.from_arrivals(
            cars=case["cars"], customers=case["initial_customers"], arrivals=case["arrivals"]
        )
        expected = case["waiting_sum_10000"] / 10_000
        assert ring.cost(case["weights"]) == expected
        assert (ring.cost([case["weights"]] * 9) == expected).all()
        trace = ring.simulate(case["weights"]).trace(240)
        for name in ("cars", "customers"):
            assert ["".join(map(str, row)) for row in getattr(trace, name)] == case["trace"][name]


@settings(max_examples=120)
@given(
    st.integers(2, 9) | st.integers(10, 64) | st.integers(65, 200), st.sampled_from(POOLS), seeds
)
@example(2, POOLS[1], 0)
@example(63, POOLS[2], 0)
@example(64, POOLS[2], 0)
@example(200, POOLS[2], 0)
def test_every_perceptron_path_equals_the_plain_step(sites, pool, seed):
    rng = np.random.default_rng(seed)
    ring, weights = random_ring(sites, rng), rng.choice(pool, (2, 2 * sites))
    expected = [plain_ring.cost(ring, plain_ring.perceptron(w)) for w in weights]
    order = rng.integers(2, size=11)
    assert ring.cost(weights[0]) == expected[0]
    assert ring.cost(weights[order]).tolist() == [expected[k] for k in order]
    assert ring.simulate(weights[1]).cost == expected[1]


@settings(max_examples=60)
@given(st.integers(2, 9) | st.integers(10, 64), st.sampled_from(POOLS), seeds)
@example(63, POOLS[2], 0)
def test_weights_for_the_own_site_equal_the_plain_step(sites, pool, seed):
    rng = np.random.default_rng(seed)
    ring, weights = random_ring(sites, rng), rng.choice(pool, 3 * sites)
    policy, plain = sring.Perceptron(weights), plain_ring.perceptron(weights)
    assert ring.cost(policy) == plain_ring.cost(ring, plain)
    waits = ring.simulate(policy).waits()[["site", "arrived", "wait", "served"]]
    assert sorted(waits.itertuples(index=False)) == plain_ring.passengers(ring, plain)


@pytest.mark.parametrize(("sites", "cars"), [(6, 2), (7, 3), (8, 2), (9, 1), (30, 4), (70, 9)])
def test_the_order_of_the_sum_decides_ties(sites, cars):
    ring = sring.Ring(sites, cars, steps=7001 if sites < 10 else 1001)
    weights = np.random.default_rng(1).choice(POOLS[2], (9, 2 * sites))
    weights[:, 0] = weights[:, sites] = 0.1
    expected = [plain_ring.cost(ring, plain_ring.perceptron(w)) for w in weights]
    assert ring.cost(weights).tolist() == expected


@settings(max_examples=60)
@given(st.integers(2, 7) | st.integers(8, 40), st.integers(0, 3), st.booleans(), seeds)
def test_networks_in_buildings_equal_the_plain_step(sites, hidden, own_site, seed):
    rng = np.random.default_rng(seed)
    ring = random_ring(sites, rng, importance=rng.uniform(0, 3, sites))
    problem = ring.problem(hidden=hidden, own_site=own_site)
    weights = rng.choice(POOLS[2], len(problem.space.names))
    plain = plain_ring.mlp(weights, hidden) if hidden else plain_ring.perceptron(weights)
    expected, policy = plain_ring.cost(ring, plain), problem.policy(weights)
    assert problem(weights) == problem.cost([weights] * 2)[1] == ring.cost(policy) == expected
    assert ring.cost(lambda s, c, site=0: plain(s.tolist(), c.tolist(), site)) == expected
    if sites < 8:
        assert ring.cost(policy.tabulate(sites, ring.cars)) == expected


@pytest.mark.parametrize("sites", [5, 6, 30, 70])
def test_cutting_the_day_into_pieces_changes_nothing(sites, monkeypatch):
    p = np.random.default_rng(0).uniform(0, 0.5, (3, sites))
    weights = np.random.default_rng(0).uniform(-0.5, 1, (9, 2 * sites))

    def findings():
        ring = sring.Ring(sites, 3, p, steps=1503)
        run = ring.simulate(weights[0])
        waits = run.waiting_times().iloc[:, 1:].to_numpy()
        return (
            ring.cost(weights),
            ring.cost(np.hstack([weights, weights[:, :sites]])),
            ring.cost(lambda s, c: s[-1] == 0),
            waits,
            run.trace(90, start=777),
        )

    whole = findings()
    monkeypatch.setattr(traffic, "PIECE_STEPS", 150)
    monkeypatch.setattr(traffic, "_MAX_KEPT_STEPS", 0)
    np.testing.assert_equal(findings(), whole)


def test_threads_change_nothing():
    ring, weights = sring.Ring(), np.random.default_rng(0).uniform(-1, 1, (3001, 12))
    np.testing.assert_array_equal(ring.cost(weights, threads=3), ring.cost(weights, threads=1))
    assert ring.cost(weights[:0]).shape == (0,)


def test_a_long_day_needs_no_more_memory():
    sring.Ring().cost("balance")
    tracemalloc.start()
    cost = sring.Ring(steps=4e7).cost("balance")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8e6
    assert cost == pytest.approx(2.43119, abs=0.003)


@pytest.mark.skipif(os.name == "nt", reason="sends a POSIX signal")
@pytest.mark.parametrize("policies", [1, 40])
def test_ctrl_c_ends_a_day_that_would_take_minutes(policies):
    weights = np.ones((policies, 12))
    sring.Ring().cost(weights)
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.2, signal.raise_signal, [signal.SIGINT]).start()
            sring.Ring(steps=10**11).cost(weights)
    finally:
        signal.signal(signal.SIGINT, before)


@given(st.integers(2, 9), seeds)
def test_trace_and_waiting_times_equal_the_plain_step(sites, seed):
    rng = np.random.default_rng(seed)
    ring, weights = random_ring(sites, rng), rng.uniform(-0.7, 1, 2 * sites)
    cars, customers, served = plain_ring.history(ring, plain_ring.perceptron(weights))
    run, start = ring.simulate(weights), rng.integers(ring.steps)
    np.testing.assert_equal(run.trace(start=start), (start, cars[start:], customers[start:]))

    table = run.waiting_times()
    for site in range(sites):
        ends = [t for t, where in served if where == site]
        waits = [part.sum() for part in np.split(customers[1:, site], ends)]
        waits = waits if customers[-1, site] else waits[:-1]
        row = table.loc[site]
        assert (row["calls"], row["unserved"]) == (len(waits), customers[-1, site])
        if waits:
            assert row["mean"] == pytest.approx(np.mean(waits))
            assert row["p95"] == np.percentile(waits, 95, method="inverted_cdf")


def test_the_diagram_draws_each_car_where_it_is():
    run = sring.Ring(cars=3).simulate("balance")
    drawn = np.zeros((201, 6), int)
    for line in run.plot(Figure().subplots(), start=50, steps=200).lines:
        time, site = line.get_xydata().astype(int).T
        inside = (site >= 0) & (site < 6)
        drawn[time[inside] - 50, site[inside]] += 1
        assert set(np.diff(site)) <= {0, 1}
    np.testing.assert_array_equal(drawn, run.trace(200, start=50).cars)
