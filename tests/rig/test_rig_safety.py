"""A rig's default steps keep its abort limits, and its report advises nothing bolder."""

import numpy as np
import pytest

import ctrlopt as co
from benchmarks.rigs.safety import run_safety_study, tight_settings
from benchmarks.rigs.sets import RIGS
from ctrlopt.methods.careful.trend import SignalTrend


@pytest.mark.parametrize(("name", "typed"), [("neutraliser", False), ("paper_machine", True)])
def test_default_steps_close_in_on_the_best_gains_without_a_violation(name, typed):
    rig = RIGS[name]
    settings = tight_settings(rig, typed=typed, spec=True) | {"budget": 16, "repeats": 0}
    study = run_safety_study(rig, settings, seed=0)
    assert study.violations == 0 and study.highest < 0
    assert study.iae < 0.55 * rig.truth(rig.present).iae


def test_a_peak_of_the_control_is_foreseen_too(step_log):
    def experiment(kc):
        log = step_log(2, frequency=kc)
        return log.assign(op=20 * kc * (log.sp - log.pv))

    settings = {"parameters": {"kc": 1.0}, "horizon": 30, "abort": ["PeakControl < 50"]}
    settings["method"] = "careful"
    status = co.Rig.create(store="rig.db", budget=8, repeats=0, **settings).run(experiment)
    assert status.violations == 0 and 2 < status.best["kc"] < 2.5


def test_the_trend_of_signals_on_a_plane_encloses_them():
    rng = np.random.default_rng(0)
    points, gradient = rng.normal(size=(9, 2)), rng.normal(size=(2, 5))
    signals = 3 + points @ gradient
    trend = SignalTrend(points[:6], signals[:6], points[0])
    extremes = np.column_stack([signals.min(axis=1), signals.max(axis=1)])
    assert trend.extremes(points[:6], margin=2) == pytest.approx(extremes[:6], abs=0.05)
    lowest, highest = trend.extremes(points[6:], margin=0.01).T
    assert (lowest < extremes[6:, 0] + 0.05).all() and (highest > extremes[6:, 1] - 0.05).all()


@pytest.mark.parametrize("method", ["careful", "auto"])
def test_the_report_advises_no_run_that_the_rig_would_not_make(method):
    rig = co.Rig.create(store="rig.db", parameters={"kc": 1, "ti": 9}, abort=[], method=method)
    rng = np.random.default_rng(0)
    for kc, ti in np.exp(rng.uniform(-0.8, 0.8, (14, 2))) * [1, 9]:
        rig.tell(100 + rng.normal(), applied={"kc": kc, "ti": ti})
    result = rig.result()
    importance = result.importance()
    assert "too little information" in importance.verdict and importance.fitted is not None
    assert "More trials" not in result.report("rig.html").read_text(encoding="utf-8")
    tried = result.history[["kc", "ti"]]
    assert (importance.ranges.lower >= 0.99 * tried.min()).all()
    assert (importance.ranges.upper <= 1.01 * tried.max()).all()


def test_a_log_without_times_is_read_by_the_numbers_of_its_columns(step_log):
    settings = {"parameters": {"kc": 1.0}, "horizon": 30, "abort": ["Overshoot < 15"]}
    layout = {"dt": 0.25, "setpoint": 1, "measurement": 2}
    rig = co.Rig.create(store="rig.db", log=layout, **settings)
    run = rig.tell(step_log(5)[["sp", "pv"]].set_axis(["a", "b"], axis=1), applied=rig.present)
    assert run.measured["Overshoot"] == pytest.approx(5, abs=0.1)
