import pickle

import numpy as np
import pytest

import sring

COIN = iter(np.random.default_rng(0).integers(2, size=1000))


def test_a_day_survives_recording_and_pickling():
    ring = sring.Ring(steps=500, seed=4)
    cost = ring.cost("balance")
    for form in (np.copy, list, lambda b: b > 0, lambda b: b * 1.0, lambda b: "".join(map(str, b))):
        day = {"customers": form(ring.customers), "arrivals": form(ring.arrivals)}
        assert sring.Ring.from_arrivals(cars=2, **day).cost("balance") == cost
    assert pickle.loads(pickle.dumps(ring.problem())).ring.cost("balance") == cost
    assert ring.other_day(0).cost("balance") != cost != sring.Ring(steps=500).cost("balance")


def test_the_day_of_a_building_grows_with_it():
    assert [sring.Ring.from_floors(floors).steps for floors in (4, 6, 30)] == [1e4, 1e4, 58_000]
    assert (sring.Ring(58).steps, sring.Ring(58, steps=None).steps) == (10_000, 58_000)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sring.Ring().cost(np.ones(10)), "needs 12 weights"),
        (lambda: sring.Ring().cost(np.ones(18)), "needs 12 weights"),
        (lambda: sring.Ring().exact_cost(np.ones((2, 11))), "needs 12 weights"),
        (lambda: sring.Ring().cost(sring.MLP(np.ones(12), hidden=2)), "needs 27 weights"),
        (lambda: sring.Ring().cost(np.r_[np.ones(11), np.nan]), r"weights\[11\] is NaN"),
        (lambda: sring.Ring().cost([[1] * 12, [np.inf] * 12]), r"weights\[1, 0\] is inf"),
        (lambda: sring.Ring().problem()(np.full(12, np.nan)), "NaN"),
        (lambda: sring.Ring().cost("best"), "Unknown policy"),
        (lambda: sring.Ring().cost(lambda s, c: "pass"), "True .take. or False"),
        (lambda: sring.Ring().cost(lambda s: True), r"takes \(cars, customers\)"),
        (lambda: sring.Ring(8).cost(sring.Greedy().tabulate(6, 2)), "is for 6 sites"),
        (lambda: sring.Ring().cost(lambda s, c: next(COIN)), "two answers"),
        (lambda: sring.Ring(cars=6), "cars"),
        (lambda: sring.Ring(cars=0), "cars"),
        (lambda: sring.Ring(sites=6.5), "sites"),
        (lambda: sring.Ring(steps=0), "steps"),
        (lambda: sring.Ring(seed=-1), "seed"),
        (lambda: sring.Ring(p=1.2), r"p is a probability .* 1\.2"),
        (lambda: sring.Ring(p=np.nan), "p is NaN"),
        (lambda: sring.Ring(p=[0.1] * 4), "each of the 6 sites"),
        (lambda: sring.Ring(importance=[1, -1, 1, 1, 1, 1]), "importance"),
        (lambda: sring.Ring().problem(fixed={"w6": 1}), "no weight 'w6'"),
        (lambda: sring.Ring.from_arrivals(customers="010", arrivals=[0, 2]), r"arrivals\[1\] is 2"),
        (lambda: sring.Ring.from_arrivals(customers="010", arrivals=""), "arrivals"),
        (lambda: sring.Ring(steps=10**12).arrivals, "at most 100,000,000 steps"),
        (lambda: sring.Ring(steps=10**12).simulate("greedy").waits(), "at most 10,000,000 steps"),
        (lambda: sring.Ring(steps=10**12).cost("greedy", cost="p95"), "at most 10,000,000 steps"),
        (lambda: sring.Ring(steps=10**12).tune(cost="p95"), "at most 10,000,000 steps"),
        (lambda: sring.Ring().waits(["greedy"], days=10**6), "10,000,000 rows"),
        (lambda: sring.Ring().compare(["greedy"], days=10**9), "days"),
        (lambda: sring.Ring().tune(tuning_days=9999), "the limit is 50,000,000"),
        (lambda: sring.Ring(1000).problem(hidden=1000), "stops at 20,000"),
        (lambda: sring.Ring(1000, p=np.zeros((10**6, 1))), "10,000 periods"),
        (lambda: sring.Ring().tune(cost="p950"), "percentile"),
        (lambda: sring.Ring().tune(cost="long"), "over:300"),
        (lambda: sring.Ring().tune(traffic=["brunch"]), "lunch"),
        (lambda: sring.Ring().tune(traffic=[sring.lunch(4)]), "dict"),
        (lambda: sring.Ring(7).tune(traffic="lunch"), "floors"),
        (lambda: sring.Ring().tune(window=2, own_site=True), "own site"),
        (lambda: sring.Ring().tune(days=1), "days"),
        (lambda: sring.Ring().tune(start=sring.Perceptron([1, 2])), "12 weights"),
        (lambda: sring.Ring().compare(["greedy"], against="balance"), "against"),
        (lambda: sring.Window(np.ones(12), reach=2), "needs 10 weights"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_a_list_of_policies_may_hold_functions_and_a_tuned_result():
    def nearest(cars, customers):
        return not cars[-1]

    ring = sring.Ring(steps=100)
    tuned = ring.tune(budget=2, days=2, tuning_days=1, method="random")
    costs = ring.daily_costs([nearest, "balance", tuned, tuned.policy], days=2)
    assert list(costs) == ["nearest", "balance", "policy 3", "policy 4"]
    assert costs["nearest"].equals(costs["balance"]) and costs["policy 3"].equals(costs["policy 4"])
    assert ring.cost(tuned) == ring.cost(tuned.policy)
