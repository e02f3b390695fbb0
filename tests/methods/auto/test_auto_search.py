"""What the default method does beyond the contract of all methods. Optima are closed forms."""

import numpy as np
import pytest

import ctrlopt as co


def test_it_converges_in_a_narrow_turned_valley():
    turn = np.linalg.qr(np.random.default_rng(0).normal(size=(4, 4)))[0]
    optimum = np.array([3.0, -4.0, 1.0, 2.5])
    result = co.minimize(
        lambda x: [1, 10, 100, 1000] @ (turn @ (x - optimum)) ** 2, [(-5, 5)] * 4, budget=90, seed=0
    )
    assert result.x == pytest.approx(optimum, abs=0.02)


@pytest.mark.parametrize("power", [1, 2])
@pytest.mark.parametrize("samples", [200, 100_000])
def test_the_signal_saves_evaluations(power, samples):
    t = np.linspace(0, 10, samples)

    def outcome(x):
        error = x[0] * np.exp(-x[1] * t) * np.cos(x[2] * t) - 2 * np.exp(-0.7 * t) * np.cos(1.5 * t)
        return co.Outcome(residuals=error, power=power)

    box = [(0, 5), (0.1, 2), (0.5, 3)]
    truth = np.array([2, 0.7, 1.5])
    with_signal = co.minimize(outcome, box, budget=18, seed=0)
    without = co.minimize(lambda x: outcome(x).total, box, budget=18, seed=0)
    assert with_signal.x == pytest.approx(truth, abs=5e-3)
    assert with_signal.fun < without.fun / 10


def test_a_cost_beyond_the_signal_is_minimised_too():
    def outcome(x):
        return co.Outcome(cost=((x - 1) ** 2).sum() + (x**2).sum(), residuals=x - 1)

    result = co.minimize(outcome, [(-2, 3)] * 2, budget=25, seed=0)
    assert result.x == pytest.approx([0.5, 0.5], abs=0.01)


def test_signals_of_changing_length_still_give_the_optimum():
    def outcome(x):
        count = 20 + int(10 * x[0])
        return co.Outcome(residuals=np.repeat(x - 0.3, count) / np.sqrt(count))

    assert co.minimize(outcome, [(0, 1)] * 2, budget=30, seed=0).fun < 1e-5


def test_it_leaves_a_basin_that_is_exhausted():
    def wells(x):
        return -np.exp(-30 * ((x - 0.45) ** 2).sum()) - 2 * np.exp(
            -40 * ((x - [0.9, 0.1]) ** 2).sum()
        )

    result = co.minimize(wells, [(0, 1)] * 2, x0=[0.45, 0.45], budget=70, seed=0)
    assert result.fun == pytest.approx(-2, abs=1e-3)


def test_it_descends_a_staircase():
    result = co.minimize(
        lambda x: (np.floor(4 * np.abs(x - 1.3)) ** 2).sum(), [(-5, 5)] * 3, budget=80, seed=0
    )
    assert result.fun == 0


def test_it_finds_a_small_feasible_ball_and_its_lowest_point():
    def outcome(x):
        return co.Outcome(x.sum(), constraints=[((x - 0.8) ** 2).sum() - 0.01])

    result = co.minimize(outcome, [(0, 1)] * 4, budget=40, seed=0)
    assert result.success
    assert result.fun == pytest.approx(3.0, abs=1e-3)


def test_it_finds_the_option_whose_optimum_lies_elsewhere():
    def cost(gain, order, mode, weight):
        offset, best_weight = {"a": (1, 0.5), "b": (0, 0.9), "c": (0.5, 0.2)}[mode]
        coupled = (np.log(gain) - 1 - 0.1 * order) ** 2 + 0.1 * (order - 7) ** 2
        return coupled + offset + (weight - best_weight) ** 2

    space = {
        "gain": co.Real(0.1, 50, log=True),
        "order": co.Integer(1, 9),
        "mode": co.Choice(["a", "b", "c"]),
        "weight": (0, 1),
    }
    result = co.minimize(cost, space, budget=60, seed=0)
    assert (result.params["order"], result.params["mode"]) == (7, "b")
    assert result.fun < 1e-4


def test_it_converges_with_many_trials_in_flight():
    study = co.Study([(-5, 5)] * 2, seed=0)
    flying = [study.ask() for _ in range(6)]
    for _ in range(50):
        trial = flying.pop(0)
        study.tell(trial, ((trial.x - [2, -3]) ** 2) @ [1, 5])
        flying.append(study.ask())
    assert study.result().fun < 1e-3


def test_a_noisy_estimate_is_as_good_as_its_standard_error_says():
    errors = []
    regrets = []
    for seed in range(8):
        rng = np.random.default_rng(seed)
        result = co.minimize(
            lambda x, rng=rng: x @ x + rng.normal(), [(-3, 4)], budget=25, noisy=True, seed=seed
        )
        regrets.append(result.x @ result.x)
        errors.append((result.fun - regrets[-1]) / result.stderr)
    assert 0.4 < np.sqrt(np.mean(np.square(errors))) < 1.8
    assert np.median(regrets) < 0.2


def test_a_solved_problem_is_not_explored_where_it_is_known_to_be_infeasible():
    def beyond_the_diagonal(x):
        return co.Outcome((x[0] - 1.5) ** 2 + (x[1] - 0.5) ** 2, constraints=[x[0] - x[1]])

    results = [co.minimize(beyond_the_diagonal, [(-2, 3)] * 2, budget=40, seed=k) for k in range(4)]
    assert [result.fun for result in results] == pytest.approx([0.5] * 4, abs=1e-5)
    assert np.mean([result.history.feasible[11:] for result in results]) > 0.6
