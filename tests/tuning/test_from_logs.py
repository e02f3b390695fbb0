"""From a log to gains, judged on the plant that made the log by code that is not the product's."""

import json
import tomllib
from dataclasses import replace

import control as ct
import numpy as np
import pandas as pd
import pytest
from scipy.signal import lsim
from typer.testing import CliRunner

from benchmarks.from_logs.designs import true_ms
from benchmarks.from_logs.plants import DrawnPlant, draw_case
from ctrlopt.cli.app import app
from ctrlopt.identify.ensemble import Ensemble
from ctrlopt.tuning import IAE, PI, PID, Cascade, Ms, Overshoot, Plant, evaluate, fit_plant, tune
from ctrlopt.tuning.plants.uncertainty import Uncertainty
from ctrlopt.tuning.specfile import SpecFile

MOTOR = DrawnPlant(0.45, np.array([0.12]), 0.0, 0.0, False)


def step_test(plant, dt, noise, late=0):
    t = dt * np.arange(200)
    u = 1.0 * (t >= t[40])
    y = np.interp(t - plant.delay, t, lsim((plant.num, plant.den), u, t, interp=False)[1])
    y += noise * np.random.default_rng(0).standard_normal(len(t))
    return pd.DataFrame({"time [s]": t, "u": np.append(u[:late], u[: len(u) - late]), "y": y})


def doubtful(delays, gains=1.0, lag=60.0, verdict="good"):
    """1 / (lag s + 1) with the first delay, which may have any of these delays and gains."""
    delays, gains = np.broadcast_arrays(np.array(delays, dtype=float), gains)
    ensemble = Ensemble(np.c_[0 * gains, gains], np.tile([0, 0, lag, 1], (len(gains), 1)), delays)
    plant = Plant(([1], [lag, 1]), delays[0])
    plant.uncertainty = Uncertainty(
        ensemble=ensemble, period=0.5, noise=0, resolution=0, input_range=(0, 1), verdict=verdict
    )
    return plant


@pytest.fixture(scope="module")
def motor():
    return fit_plant(step_test(MOTOR, 0.02, 1e-4))


@pytest.mark.parametrize("dt", [None, 0])
def test_a_motor_is_stable_at_the_period_of_its_log(motor, dt):
    design = tune(motor, PID(dt=dt))
    assert design.success and design.tuned.dt == (0.02 if dt is None else 0)
    # A continuous design still allows for the sample of dead time that the log cannot show.
    assert true_ms(MOTOR, design.params, 0.02) < 2
    if dt is None:
        assert design.params["tf"] >= 0.02


def test_a_spec_file_gives_the_same_design(motor):
    file = SpecFile.model_validate(tomllib.loads(motor.to_toml() + '[controller]\ntype = "PI"'))
    assert tune(**file.arguments()).params == tune(motor, PI()).params


def test_a_late_input_gives_no_success():
    log = step_test(replace(MOTOR, delay=0.01), 0.005, 1e-3, late=4)
    with pytest.warns(UserWarning, match="poor"):
        design = tune(fit_plant(log), PI())
    assert not design.success and "before the input" in design.message


def test_the_limits_hold_across_a_doubtful_delay():
    delays = [2.6, 0, 6.9, 11.2]
    plant = doubtful(delays)
    design = tune(plant, PI())
    truths = [DrawnPlant(1, np.array([60.0]), 0, delay, False) for delay in delays]
    peaks = [true_ms(truth, design.params, 0.5) for truth in truths]
    assert design.success and max(peaks) == pytest.approx(1.6, abs=2e-3)
    row = design.table.loc["Ms"]
    assert (row["nominal"], row["value"]) == pytest.approx((peaks[0], max(peaks)), rel=1e-3)
    assert "on all 4 plausible plants" in design.message

    trusting = evaluate(plant, tune(plant.nominal, PI(dt=0.5)))
    assert not trusting.stable and trusting.nominal.stable
    assert "UNSTABLE with 1 of the 4" in str(trusting)
    assert trusting.plot().axes


def test_a_spec_in_time_holds_on_every_plausible_plant():
    rng = np.random.default_rng(0)
    plant = doubtful(rng.integers(4, 10, 12), rng.uniform(0.8, 1.3, 12), lag=20)
    design = tune(plant, PI(), subject_to=[Overshoot() <= 3])
    ensemble = plant.uncertainty.ensemble
    overshoots = []
    for num, den, delay in map(ensemble.plant, range(len(ensemble))):
        held = ct.ss(ct.c2d(ct.tf(num, den), 0.5) * ct.tf(1, [1] + [0] * int(2 * delay), 0.5))
        y = ct.step_response(ct.feedback(held * design.controller), 0.5 * np.arange(900)).outputs
        overshoots.append(100 * (y.max() - 1))
    assert design.success and max(overshoots) == pytest.approx(3, abs=0.05)
    assert design.nominal.value(Overshoot()) < 2.5


def test_a_family_and_a_cascade_keep_the_doubt():
    slow, sure = doubtful([2, 12]), Plant(([1], [50, 1]), 3)
    design = tune({"sure": sure, "slow": slow}, PI())
    worst = Plant(([1], [60, 1]), 12)
    assert evaluate(worst, design).value(Ms()) == pytest.approx(1.6, abs=2e-3)
    assert design.limiting_plant.startswith("slow")

    inner = Plant(([1], [5, 1]), 1)
    design = tune(Plant.cascade(inner, slow), Cascade(PI(kp=1.5, ki=0.3), PI()))
    assert design.success and evaluate(Plant.cascade(inner, worst), design).value(Ms()) <= 1.6


def test_a_gain_of_either_sign_has_no_design():
    design = tune(doubtful([2, 2], [1, -0.1]), PI())
    assert not design.success and "stable with all plausible plants" in design.notes[0]


def test_one_command_shows_todays_gains_beside_the_new(tmp_path):
    case = draw_case(1, 14)
    case.log.to_csv(tmp_path / "loop.txt", index=False)
    arguments = ["tune", str(tmp_path / "loop.txt"), "--type", "PI", "--json"]
    printed = json.loads(CliRunner().invoke(app, arguments, catch_exceptions=False).stdout)
    assert printed["success"] and true_ms(case.plant, printed["params"], case.dt) < 1.6
    today = printed["fit"]["current"]
    error = case.log["setpoint"] - case.log["measurement"]
    replayed = today["kp"] * error + today["ki"] * case.dt * error.cumsum()
    assert (case.log["control"] - replayed).std() < 1e-3 * case.log["control"].std()
    assert any("current gains" in note for note in printed["notes"])


@pytest.mark.parametrize(
    "flags, message",
    [
        (["--limits", "100"], "LOW..HIGH"),
        (["--spec", "Overshot <= 5"], "Overshoot"),
        (["--set", "q=1"], "unknown key"),
        (["--report", "log.csv"], "overwrite"),
        (["loop.toml"], "one spec file"),
    ],
)
def test_bad_flags_are_refused_before_the_fit(tmp_path, monkeypatch, flags, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "log.csv").write_text("t,u,y\n")
    with pytest.raises(ValueError, match=message):
        CliRunner().invoke(app, ["tune", "log.csv", *flags], catch_exceptions=False)


def test_a_start_comes_to_rest_behind_the_controllers_rate_limit():
    design = tune(Plant(([1], [0.3, 1, 0]), 0.2), PI(rate_limit=0.1))
    assert design.before.value(IAE("load")) < 1000
