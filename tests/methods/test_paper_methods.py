"""Acquisitions, the search, and the settings of BO, NNSGO and SPO."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.spatial.distance import cdist
from scipy.stats import norm
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.linear_model import BayesianRidge
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler
from typer.testing import CliRunner

import ctrlopt as co
from ctrlopt.cli.app import app
from ctrlopt.methods.acquisitions import (
    Acquisition,
    FunctionAcquisition,
    LogExpectedImprovement,
    acquisition_named,
)
from ctrlopt.methods.maximise import Maximiser, Score
from ctrlopt.surrogates.base import Context, Surrogate
from ctrlopt.surrogates.mlp import MLP, MLPModel
from ctrlopt.surrogates.regressor import Regressor

pytestmark = pytest.mark.filterwarnings("error")
SQUARE = [(0, 1), (0, 1)]


def first_ask(method):
    return co.Study(SQUARE, method=method).ask()


def bowl(x):
    return float(((x - 0.4) ** 2).sum())


@pytest.mark.parametrize("z", [-1e6, -1001, -999, -40, -3, 0, 2, 5.9, 6.1, 100])
def test_log_expected_improvement_against_its_integral(z):
    if z < 0:  # With u = v / |z|, and the density's tiny factor taken out.
        integral = quad(lambda v: v * np.exp(-v - 0.5 * (v / z) ** 2), 0, np.inf)[0]
        expected = np.log(integral / z**2) + norm.logpdf(z)
    else:
        expected = np.log(norm.pdf(z) + z * norm.cdf(z))
    acquisition = LogExpectedImprovement()
    for value in (acquisition(-2.0 * z, 2.0, 0), acquisition.partials(-2.0 * z, 2.0, 0)[0]):
        assert value == pytest.approx(expected + np.log(2), rel=1e-12, abs=1e-7)


@pytest.mark.parametrize("name", ["ei", "pi", "ucb", "mean"])
@given(mean=st.floats(-20, 2000), std=st.floats(0.1, 5))
def test_partials_agree_with_differences(name, mean, std):
    acquisition = acquisition_named(name)
    differences = FunctionAcquisition(acquisition).partials(mean, std, 0.0)
    assert acquisition.partials(mean, std, 0.0) == pytest.approx(differences, 1e-4, 1e-5)


@pytest.mark.parametrize("smooth", [True, False])
def test_search_stays_in_its_box_and_on_levels(smooth):
    space = [(0, 1), (0, 1), co.Integer(0, 9), co.Choice(["a", "b", "c"])]
    history = co.Study(space).history()
    peak = np.array([0.9, 0.31, 0.47, 0, 0, 1])
    score = Score(
        lambda points: -((points - peak) ** 2).sum(axis=1),
        (lambda x: (-((x - peak) ** 2).sum(), 2 * (peak - x))) if smooth else None,
    )
    found = Maximiser()(score, history, np.random.default_rng(0), low=0.2, high=0.6)
    np.testing.assert_allclose(found, [0.6, 0.31, 0.45, 0, 0, 1], atol=1e-5 if smooth else 0.02)


@pytest.mark.parametrize("budget", [2, 1])
def test_nnsgo_as_in_the_paper_maximises_equation_7_and_ends_by_exploiting(budget):
    widths = np.array([10.0, 2.0])
    rng = np.random.default_rng(0)
    known = rng.random((30, 2))
    costs = 5 + 8 * ((known - 0.4) ** 2).sum(axis=1)
    study = co.Study([(0, w) for w in widths], budget=budget, data=(known * widths, costs))
    memo = {}
    chosen = co.NNSGO.paper(initial=30).propose(study.history(), memo, rng)
    network = MLPModel(**memo["raw"]["network"])

    def acquisition(points):
        predicted = costs.min() + np.ptp(costs) * network.mean(points * widths / 10)
        return (budget - 1) * cdist(points * widths, known * widths).min(axis=1) - predicted

    assert acquisition(chosen[None])[0] > acquisition(rng.random((5000, 2))).max() - 0.02


def test_spo_starts_with_a_latin_hypercube_of_a_tenth_of_the_budget():
    study = co.Study(SQUARE, method="spo", budget=200, seed=0)
    points = np.array([study.ask().x for _ in range(20)])
    np.testing.assert_array_equal(np.sort(20 * points // 1, axis=0).T, [np.arange(20)] * 2)


@pytest.mark.parametrize(("initial", "size"), [(0.1, 4), (0.25, 10), (7, 7)])
def test_spos_design_may_be_an_exact_share_of_the_budget(initial, size):
    history = co.Study([(0, 1)] * 10, budget=40).history()
    assert co.SPO.paper(initial=initial).design(history).size == size


@pytest.mark.parametrize(
    ("method", "is_lazy"),
    [(co.BO.paper(), False), (co.SPO.paper(), False), (co.BO.paper(lazy_refit=True), True)],
)
def test_the_papers_refit_their_model_for_every_result(method, is_lazy):
    rng = np.random.default_rng(0)
    known = rng.random((41, 2))
    costs = np.sin(9 * known).sum(axis=1)
    memo = {}
    for count in (40, 41):
        study = co.Study(SQUARE, data=(known[:count], costs[:count]))
        method.propose(study.history(), memo, rng)
    assert memo["raw"]["gp"]["fitted_at"] == (40 if is_lazy else 41)


def test_a_warm_start_of_adam_goes_on_learning():
    rng = np.random.default_rng(0)
    points = rng.random((60, 2))
    values = np.sin(3 * points).sum(axis=1)
    context = Context(rng)
    errors = [
        np.std(MLP(solver="adam").fit(points, values, context).mean(points) - values) for _ in "12"
    ]
    assert errors[1] < 0.8 * errors[0]


@pytest.mark.parametrize(
    "method",
    [
        co.BO.paper(),
        co.BO(kernel="rbf", acquisition="ucb", beta=1),
        co.BO(acquisition="pi"),
        co.BO(acquisition=lambda mean, spread, best: spread - mean),
        co.NNSGO(hidden=32, beta=1),
        co.NNSGO(hidden=(8, 8), norm=0.5, alpha=2),
        co.SPO.paper(),
        co.SPO.paper("quadratic"),
        # With an intercept, older releases of scikit-learn give a wrong standard deviation.
        co.SPO(surrogate=make_pipeline(PolynomialFeatures(), BayesianRidge(fit_intercept=False))),
        co.SPO(surrogate=ExtraTreesRegressor(3)),
    ],
)
def test_variants_find_a_bowl(method):
    assert co.minimize(bowl, SQUARE, budget=18, method=method, seed=0).fun < 0.005


def test_a_regressor_is_seeded_by_the_study_and_left_as_it_was():
    regressor = ExtraTreesRegressor(2)
    method = co.SPO(surrogate=regressor)
    first, second = (co.minimize(bowl, SQUARE, budget=5, method=method, seed=0) for _ in "12")
    assert first.history.equals(second.history)
    assert regressor.random_state is None and not hasattr(regressor, "estimators_")


def test_the_warp_copes_with_unstable_loops():
    problem = co.problems.paper_controller(log=False)
    warped, raw = (
        co.minimize(problem, budget=60, method=co.BO(warp=warp), seed=0).fun
        for warp in (True, False)
    )
    assert warped < 0.05 < raw


def test_parts_written_against_the_documented_hooks_are_called():
    called = set()

    class Paraboloid(Surrogate):
        """Knows the bowl, and has a standard deviation that is the same everywhere."""

        def fit(self, points, values, context):
            return self

        def mean(self, points):
            return ((points - 0.4) ** 2).sum(axis=1)

        def predict(self, points):
            return self.mean(points), np.ones(len(points))

        def mean_slope(self, point):
            return bowl(point), 2 * (point - 0.4)

        def predict_slope(self, point):
            called.add("predict_slope")
            return bowl(point), 1.0, 2 * (point - 0.4), np.zeros(2)

    class Optimistic(Acquisition):
        def __call__(self, mean, spread, best):
            return spread - mean

        def partials(self, mean, spread, best):
            called.add("partials")
            return spread - mean, -1.0, 1.0

    method = co.SPO(surrogate=Paraboloid(), acquisition=Optimistic(), initial=3)
    assert co.minimize(bowl, SQUARE, budget=4, method=method, seed=0).fun < 1e-12
    assert called == {"predict_slope", "partials"}


def test_pure_random_search_ignores_constraints():
    def share_feasible(method):
        def f(x):
            return co.Outcome(x[1], constraints=[x[0] - 0.2])

        return co.minimize(f, SQUARE, budget=40, method=method, seed=0).history.feasible.mean()

    assert share_feasible(co.Random(pure=True)) < 0.4 < 0.8 < share_feasible("random")


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: co.BO(kernel="gauss"), "kernel must be one of"),
        (lambda: co.BO(acquisition="lcb"), "acquisition must be one of"),
        (lambda: co.BO(acquisition="ei", beta=1), "beta belongs to"),
        (lambda: co.BO(acquisition=lambda mean: mean), "mean, std, best"),
        (lambda: co.BO(acquisition=lambda mean, spread, best: 1.0), "one value for each"),
        (lambda: co.BO(beta=-1), "beta must be"),
        (lambda: co.NNSGO(hidden=0), "hidden must be"),
        (lambda: co.NNSGO(hidden=[]), "hidden must be"),
        (lambda: co.NNSGO(activation="elu"), "activation must be"),
        (lambda: co.SPO(surrogate="svm"), "surrogate must be one of"),
        (lambda: co.SPO(surrogate=BayesianRidge), r"BayesianRidge\(\)"),
        (lambda: first_ask(co.SPO(surrogate=ExtraTreesRegressor(-1))), "n_estimators"),
        (lambda: first_ask(co.SPO(surrogate=KNeighborsRegressor(20))), "n_neighbors"),
        (lambda: co.NNSGO(solver="sgd"), "solver must be"),
        (lambda: co.NNSGO(hidden=10**8), "hidden must be"),
        (lambda: co.NNSGO(hidden=(5_000, 5_000)), "25,000,000 weights"),
        (lambda: co.BO(initial=10**8), "initial must be"),
        (lambda: co.SPO(initial=10**8), "initial must be"),
        (lambda: co.SPO(initial=0), "initial must be"),
        (lambda: co.SPO(initial=1.5), "initial must be"),
        (lambda: co.SPO(max_points=10**6), "max_points"),
    ],
)
def test_bad_settings_are_refused_before_any_evaluation(build, message):
    with pytest.raises((ValueError, TypeError), match=message):
        build()


def test_demo():
    arguments = ["demo", "--budget", "8"]
    found = json.loads(CliRunner().invoke(app, [*arguments, "--json"]).output)
    table = CliRunner().invoke(app, arguments).output
    for name in ("NNSGO", "BO", "SPO"):
        run = found["controller"][name]
        cost = co.problems.paper_controller().cost(list(run["params"].values()))
        assert run["cost"] == pytest.approx(cost)
        assert f"{cost:.4g}" in table and f"{found['sring'][name]['cost']:.4g}" in table


def test_a_pipeline_gives_the_standard_deviation_of_its_last_step():
    rng = np.random.default_rng(0)
    points = rng.random((8, 2))
    pipeline = make_pipeline(StandardScaler(), BayesianRidge())
    context = Context.of(co.Study([(0, 1)] * 2).history(), {}, rng)
    _, std = Regressor(pipeline).fit(points, points[:, 0] ** 2, context).predict(points)
    _, expected = pipeline.fit(points, points[:, 0] ** 2).predict(points, return_std=True)
    assert std == pytest.approx(expected)
