"""Whole studies on a model, judged by a simulated rig that shares no code with it."""

import shutil

import numpy as np
import pytest

import ctrlopt as co
from benchmarks.rigs.optima import recorded_optima
from benchmarks.rigs.scoring import is_good
from benchmarks.rigs.sets import RIGS
from benchmarks.rigs.studies import model_settings
from ctrlopt.tuning import IAE, PI, Plant, evaluate, tune
from ctrlopt.tuning.specfile import read_spec

RIG = RIGS["oven"]


def experiment(rng):
    return lambda **gains: RIG.log(gains, rng)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "oven.db"
    rig = co.Rig.create(store=path, **model_settings(RIG))
    return path, rig.run(experiment(np.random.default_rng(0)))


@pytest.fixture
def copy(finished):
    return co.Rig.open(shutil.copy(finished[0], "copy.db"))


def test_it_stops_by_itself_on_a_run_that_confirms_good_advice(finished):
    _, status = finished
    assert status.finished and status.success and status.left == 0
    assert len(status.runs) <= 5
    assert (status.runs[-1].purpose, status.runs[-1].params) == ("confirm", status.best)
    assert is_good(RIG, status.best, recorded_optima()["oven"])


def test_its_intervals_hold_the_truth(finished):
    _, status = finished
    truth = RIG.truth(status.best)
    ms = status.model.margins["Ms"]
    assert ms.low < truth.ms < ms.high < 1.15 * ms.low
    gain = status.gain
    assert gain.confirmed
    assert gain.low < RIG.truth(RIG.present).iae - truth.iae < gain.high < 1.5 * gain.low
    last = status.runs[-1]
    assert last.expected.values["cost"].low < truth.iae < last.expected.values["cost"].high
    assert last.expected.response[-1] == pytest.approx(RIG.step, rel=0.02)


def test_a_finished_study_shows_and_hands_on_its_model(copy, cli, finished):
    with pytest.raises(co.StudyFinished, match="confirmed"):
        copy.ask()
    result = copy.result()
    assert (result.status, result.params) == ("converged", finished[1].best)
    assert result.constraints["Ms() <= 1.8"] < 0
    assert copy.plant().static_gain.item() == pytest.approx(0.6, rel=0.05)
    assert cli("export", "copy.db", "--model", "model.toml").exit_code == 0
    spec = read_spec("model.toml")
    assert spec.current_gains() == finished[1].best
    assert spec.arguments()["plant"][0].uncertainty is not None


def test_after_undo_it_asks_and_expects_as_it_did_unbroken(copy, cli, finished):
    *_, last = finished[1].runs
    copy.undo()
    assert copy.status().left > 0
    copy.skip()
    assert "Expect cost" in cli("ask", "copy.db").output
    again = copy.ask()
    assert (again.params, again.expected) == (last.params, last.expected)


def test_settings_that_tripped_on_a_repeat_are_neither_advised_nor_asked_again(copy, finished):
    copy.undo()
    tripped = copy.tell(failed="the heater tripped").params
    assert tripped == finished[1].best != copy.status().best
    gains = copy.ask().params
    assert RIG.present["kc"] < gains["kc"] < 0.7 * tripped["kc"]


def test_a_rate_limit_of_the_controller_is_found_and_simulated():
    controller = PI(kc=2, ti=220, dt=1, limits=(0, 100), rate_limit=0.5)
    plant = Plant((RIG.num, RIG.den), RIG.delay, u0=30)
    response = evaluate(plant, controller, step=RIG.step).response().at_samples(1)
    signals = {"sp": np.full(701, RIG.step), "pv": response.y[:701], "op": response.u[:701]}
    log = {name: np.append(np.full(30, 30 * (name == "op")), x) for name, x in signals.items()}
    rig = co.Rig.create(store="rate.db", **model_settings(RIG))
    rig.tell(log | {"t": np.arange(731.0)}, applied=RIG.present)
    asked = rig.ask()
    faster = PI(**asked.params, dt=1, limits=(0, 100), rate_limit=0.5)
    true = evaluate(plant, faster, step=RIG.step, horizon=RIG.horizon).value(IAE())
    assert asked.expected.values["cost"].value == pytest.approx(true, rel=0.03)


def test_an_import_keeps_its_fit_for_the_next_commands(folder, monkeypatch):
    RIG.log({"kc": 4, "ti": 180}, np.random.default_rng(0)).to_csv("kc4_ti180.csv", index=False)
    co.Rig.create(store="new.db", **model_settings(RIG)).import_runs("kc4_ti180.csv")
    monkeypatch.delattr("ctrlopt.rig.model.knowledge.fit_recordings")
    assert co.Rig.open("new.db").plant().static_gain.item() == pytest.approx(0.6, rel=0.05)


def test_gains_that_were_never_applied_are_refused_and_a_surprise_is_named(copy):
    rng = np.random.default_rng(1)
    asked = copy.ask(confirm=True)
    other = next(run.params for run in copy.runs() if run.params != asked.params)
    with pytest.raises(ValueError, match="were never applied"):
        copy.tell(RIG.log(other, rng))
    assert copy.ask().number == asked.number
    assert "cost was above" in asked.expected.compared_with(
        {"cost": 2 * RIG.truth(RIG.present).iae}
    )


def test_without_the_controllers_output_it_steps_carefully_and_vouches_for_no_margin():
    rig = co.Rig.create(store="blind.db", **model_settings(RIG))
    log = RIG.log(rig.ask().params, np.random.default_rng(0))
    assert "careful steps" in repr(rig.tell(log.drop(columns="control")))
    status = rig.status()
    assert (status.success, status.unchecked, status.model) == (False, ["Ms"], None)
    assert not rig.result().success
    ratios = [value / RIG.present[name] for name, value in rig.ask().params.items()]
    assert 1 / 1.5 <= min(ratios) <= max(ratios) <= 1.5


def test_without_a_table_it_has_the_defaults_of_tune():
    rig = co.Rig.create(
        store="plain.db", parameters=RIG.present, horizon=RIG.horizon, abort=["Overshoot < 25"]
    )
    rig.tell(RIG.log(rig.ask().params, np.random.default_rng(0)))
    cap = tune(rig.plant(), PI(), step=RIG.step, budget=1).checks[-1].spec.limit
    assert rig.status().model.defaults == ["Ms <= 1.6", f"NoiseGain <= {cap:g}"]
    gains = rig.ask().params
    rig.tell(RIG.log(gains, np.random.default_rng(1)))
    assert rig.status().model.gain.low > 30
    truth = RIG.truth(gains)
    assert truth.ms < 1.6 and truth.iae < 0.5 * RIG.truth(RIG.present).iae
