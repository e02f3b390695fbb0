import json

import control as ct
import numpy as np
import pytest
from typer.testing import CliRunner

import ctrlopt as co
from ctrlopt.cli.app import app
from ctrlopt.identify.nominal import formula
from ctrlopt.tuning import Plant, fit_plant
from ctrlopt.tuning.specfile import read_spec

T = np.arange(400) * 0.5
STEP = 10.0 * (T >= 20)
STEPS = STEP - 15 * (T >= 90) + 5 * (T >= 150)
RANDOM = np.repeat(np.r_[0, np.random.default_rng(0).choice([-5.0, 5.0], 39)], 10)


def measured(num, den, delay, u, noise=0.005):
    sampled = ct.c2d(ct.tf(num, den), 0.5)
    y = ct.forced_response(sampled, T, np.r_[np.zeros(round(delay / 0.5)), u][: len(T)]).outputs
    return 22 + y + noise * np.ptp(y) * np.random.default_rng(1).standard_normal(len(T))


@pytest.mark.parametrize(
    ("den", "u", "kind", "truth"),
    [
        ([25, 1], STEP, "first_order", [0.6, 4, 25]),
        ([2, 1], RANDOM, "first_order", [-3, 11, 2]),
        ([100, 25, 1], STEPS, "second_order", [2, 3, 10, 1.25]),
        ([9, 0.6, 1], STEP, "second_order", [1, 2, 3, 0.1]),
        ([1, 0], STEPS, "integrating", [0.01, 8]),
    ],
)
def test_the_model_and_its_parameters_are_recovered(den, u, kind, truth):
    fit = fit_plant(T, 30 + u, measured([truth[0]], den, truth[1], u))
    assert (fit.kind, fit.verdict) == (kind, "good")
    assert list(fit.params.values()) == pytest.approx(truth, rel=0.04)
    assert abs(fit.params["gain"] - truth[0]) < 4 * fit.stderr["gain"] + 0.003 * abs(truth[0])
    assert (fit.u0, fit.y0) == (pytest.approx(30), pytest.approx(22, abs=0.1))
    assert fit.system(0.1j) == pytest.approx(ct.tf([truth[0]], den)(0.1j), rel=0.03)


def test_a_drift_gives_the_input_that_balances_an_integrator():
    fit = co.fit_plant(T, 30 + STEPS, measured([0.01], [1, 0], 8, STEPS) + 0.02 * T)
    assert fit.u0 == pytest.approx(28, abs=0.05)


def test_a_log_that_starts_at_the_step_needs_the_earlier_input():
    u = np.full(len(T), 10.0)
    y = measured([0.6], [25, 1], 4, u)
    with pytest.raises(ValueError, match="give the input before it as u0"):
        fit_plant(T, u, y)
    fit = fit_plant(T, u, y, u0=0, model="first_order")
    assert fit.params["gain"] == pytest.approx(0.6, rel=0.02)


def test_the_plant_alone_is_the_same_model_without_the_log():
    fit = fit_plant(T, 30 + STEP, measured([0.6], [25, 1], 4, STEP), model="first-order")
    assert type(fit.plant) is Plant
    assert fit.plant.to_toml() == fit.to_toml().partition("\n[plant.uncertainty]")[0]


@pytest.mark.parametrize(
    ("kind", "params", "text"),
    [
        ("first_order", {"time_constant": 25}, "exp(-4 s) / (25 s + 1)"),
        ("integrating", {}, "exp(-4 s) / s"),
        ("integrating", {"time_constant": 25}, "exp(-4 s) / (s (25 s + 1))"),
        ("second_order", {"time_constant": 3, "damping": 0.1}, "exp(-4 s) / (9 s² + 0.6 s + 1)"),
        ("unstable", {"time_constant": 9, "lag": 2}, "exp(-4 s) / ((9 s - 1)(2 s + 1))"),
        (
            "third_order",
            {"time_constant": 10, "damping": 1.25, "lag": 2, "lead": -3},
            "(-3 s + 1) exp(-4 s) / ((20 s + 1)(5 s + 1)(2 s + 1))",
        ),
    ],
)
def test_the_formula_of_each_kind(kind, params, text):
    assert formula(kind, {"gain": 0.6, "delay": 4.0} | params) == f"0.6 {text}"


def save(path, y):
    rows = (f"{t / 60:.6f};{u};{v:.3f}" for t, u, v in zip(T, STEP, y, strict=True))
    path.write_text("Bump\nTime [min];OP;PV\n" + "\n".join(rows).replace(".", ","))
    return ["fit", str(path), "--model", "first_order", "--json"]


def test_the_command_writes_a_file_for_tune_and_keeps_edits(tmp_path):
    command = save(tmp_path / "bump.csv", measured([0.6], [25, 1], 4, STEP))
    assert json.loads(CliRunner().invoke(app, command).stdout)["verdict"] == "good"
    spec = tmp_path / "bump.toml"
    assert read_spec(spec).plant and (tmp_path / "bump.fit.png").stat().st_size
    spec.write_text(edited := "step = 40\n" + spec.read_text())
    assert "exists" in str(CliRunner().invoke(app, command).exception)
    assert spec.read_text() == edited


def test_tune_takes_the_earlier_input_and_a_log_to_validate_on(tmp_path):
    y = measured([0.6], [25, 1], 4, STEP)
    _, first, *_ = save(tmp_path / "first.csv", y)
    _, second, *_ = save(tmp_path / "second.csv", -y)
    answer = CliRunner().invoke(app, ["tune", first, "--u0", "30", "--validate", second])
    assert answer.exit_code == 1 and "On the validation log the errors" in answer.stdout


def test_a_poor_fit_gives_no_model(tmp_path):
    answer = CliRunner().invoke(app, save(tmp_path / "bump.csv", np.sin(T / 3)))
    assert (answer.exit_code, json.loads(answer.stdout)["verdict"]) == (1, "poor")
    assert not (tmp_path / "bump.toml").exists()
