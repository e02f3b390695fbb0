"""Every trial of a tuning goes through the study, and its design is built once."""

import dataclasses
import html
import itertools
import json
import shutil
import time
from pathlib import Path

import pandas as pd
import pytest

import ctrlopt as co
from ctrlopt.tuning import (
    IAE,
    PI,
    Custom,
    Decentralised,
    Metric,
    Ms,
    NoiseGain,
    NonlinearPlant,
    Overshoot,
    Plant,
    evaluate,
    tune,
)

LAG = Plant(([1], [8, 1]), 1)
RELEASED = Path(__file__).parents[2] / "engine" / "store" / "released" / "format-1" / "tune.db"


def test_a_metric_that_raises_fails_its_trial_wherever_that_is():
    def tuned(failing_call):
        calls = itertools.count()

        def peak(response):
            if next(calls) == failing_call:
                raise RuntimeError("no licence")
            return response.y.max()

        return tune(LAG, PI(), subject_to=[Custom(peak) <= 2, Ms() <= 1.6])

    trials = tuned(None).evaluations
    for trial in (5, trials - 4, trials - 1):  # The last few are those of the polish.
        design = tuned(failing_call=trial + 1)  # The start is checked once before the search.
        row = design.result.history.loc[trial]
        assert design.success
        assert (row.state, row.reason) == ("failed", "RuntimeError: no licence")


def test_the_callback_sees_every_trial_and_can_stop_the_polish():
    seen = []
    design = tune(LAG, PI(), callback=lambda study, trial: seen.append(trial.number))
    assert seen == list(range(design.evaluations))
    assert design.result.status is co.Status.CONVERGED
    stopped = tune(LAG, PI(), callback=lambda study, trial: trial.number == seen[-2])
    assert (stopped.evaluations, stopped.result.status) == (len(seen) - 1, co.Status.CALLBACK)


def test_every_view_of_a_design_has_its_notes(tmp_path):
    design = tune(([1], [1, 1]), PI(ti=1), NoiseGain())
    (note,) = design.notes
    assert "these values are arbitrary" in note
    for each in (design, design.rounded()):
        page = each.result.report(tmp_path / "report.html").read_text(encoding="utf-8")
        assert json.loads(each.to_json())["notes"] == [note]
        for view in (str(each), each._repr_html_(), each.result.summary(), page):
            assert note in " ".join(html.unescape(view).split())


def test_a_design_does_not_change():
    with pytest.raises(dataclasses.FrozenInstanceError):
        tune(LAG, PI(), budget=2).tuned = PI(30, 1)


def test_a_released_store_of_a_tuning_resumes(tmp_path):
    design = tune(
        LAG,
        PI(kp=(1, 8), ki=(0.1, 2)),
        IAE() + IAE("load") / 3,
        [Ms() <= 1 / 0.6, Overshoot() < 20],
        store=shutil.copy(RELEASED, tmp_path),
        budget=12,
    )
    released = co.Study.open(RELEASED, readonly=True).result().history
    assert design.success and design.result.success and design.result.nfev == 12
    assert design.result.history.iloc[:8].equals(released)


def test_a_design_with_other_gains_is_checked_again():
    design = tune(LAG, PI(), subject_to=Ms() <= 1.6, budget=5)
    assert design.success
    changed = dataclasses.replace(design, tuned=PI(50, 3))  # The ultimate gain is 13.2.
    assert not changed.stable and not changed.success
    assert "UNSTABLE" in changed.message


def test_the_heading_shows_a_channel_that_is_not_stepped():
    plant = [[[1], [0.1]], [[0.1], [1]]], [[[8, 1]] * 2] * 2
    design = evaluate(plant, Decentralised([PI(3, 0.4), PI(3, 0.4)]), step=[1, 0])
    assert "set-point step 1, 0; load step 1" in str(design)


def test_operating_points_keep_the_names_that_stores_hold():
    pressure = NonlinearPlant(lambda x, u: 1e6 * u - x, [5e5, 2e6], delay=0.2)
    design = tune(pressure, PI(), subject_to=Overshoot() < 50, step=1e4, budget=1)
    assert any("Overshoot() < 50 on y = 2e+06" in name for name in design.result.history)
    assert design.response(plant="y = 2e+06").y[0] == pytest.approx(2e6)


def test_earlier_data_that_end_on_repeats_do_not_end_the_search():
    job = LAG, PI(kp=(0.5, 8), ki=(0.05, 2)), IAE("load"), Ms() <= 1.6
    cautious = tune(*job, x0=[1, 0.1], budget=1).result.history.iloc[0]
    repeats = pd.DataFrame([cautious] * 12).reset_index(drop=True)
    repeats["kp"] += 1e-4 * repeats.index
    design = tune(*job, data=repeats)
    first_trial = design.result.history.iloc[len(repeats)]
    assert (first_trial.kp, first_trial.ki) == pytest.approx((4, 0.5))  # The SIMC gains.
    assert design.cost == pytest.approx(tune(*job).cost, rel=0.01)


def test_a_users_metric_gets_the_sensitivity_that_it_names():
    class Peak(Metric):
        def parts(self, case):
            return case.frequency.peaks("S")

    design = evaluate(LAG, PI(3, 0.4))
    assert design.value(Peak()) == design.value(Ms())


def test_a_stored_search_goes_on_where_it_stopped(tmp_path):
    job = {"plant": LAG, "controller": PI(), "subject_to": Overshoot() < 5}
    store = tmp_path / "loop.db"
    tune(**job, store=store, callback=lambda study, trial: trial.number == 7)
    resumed = tune(**job, store=store)
    unbroken = tune(**job)
    assert resumed.evaluations == unbroken.evaluations > 8
    assert resumed.params == pytest.approx(unbroken.params)


def test_one_bar_covers_the_set_up_and_every_round(capsys, monkeypatch):
    monkeypatch.setenv("COLUMNS", "120")
    design = tune(Plant(([1], [1, -1]), 0.4), PI(), progress=True)
    (line,) = capsys.readouterr().err.splitlines()
    assert design.evaluations > design.result.nfev and f" {design.evaluations}/" in line


def test_max_time_ends_a_set_up_that_is_too_slow(monkeypatch):
    monkeypatch.setattr("ctrlopt.tuning.search.timed._GRACE", 0.0)
    tank = NonlinearPlant(lambda x, u: (u - x**3) / 5, [1], delay=0.5)
    design = tune(tank, PI(), subject_to=Overshoot() < 50, step=0.1, max_time=0)
    assert design.stable and not design.success and design.evaluations == 0
    assert "max_time" in str(design) and design.value(Ms()) < 2
    assert json.loads(design.to_json())["cost"] is None


def test_compiling_does_not_count_against_max_time(monkeypatch):
    now = time.monotonic
    waited = []

    def compile_slowly(of_a_series):
        waited.append(1000)

    monkeypatch.setattr("time.monotonic", lambda: now() + sum(waited))
    monkeypatch.setattr("ctrlopt.tuning.search.timed._load_kernels", compile_slowly)
    design = tune(LAG, PI(), max_time=500)
    assert waited and design.success and design.notes == []


def test_a_final_check_that_stays_stricter_than_the_search_costs_little():
    class Stricter(Ms):
        def parts(self, case):
            factor = 1.03 if case.grids.resolution.is_final else 1
            return [factor * peak for peak in super().parts(case)]

    design = tune(LAG, PI(), IAE("load"), [Stricter() <= 1.8], x0={"kp": 2, "ki": 0.3})
    best = tune(LAG, PI(), IAE("load"), [Ms() <= 1.8 / 1.03])
    assert design.success and design.cost < 1.6 * best.cost
