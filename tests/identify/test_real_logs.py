"""Other people's measurements, which are kept beside the repository."""

from pathlib import Path

import numpy as np
import pytest

from ctrlopt.identify.log import LogFormat, read_log
from ctrlopt.rig.scoring.steps import cut_response
from ctrlopt.tuning import PI, PID, Ms, Overshoot, Plant, evaluate, fit_plant, tune
from ctrlopt.tuning.scenario import SETPOINT_STEP

LOGS = Path(__file__).parents[3] / "shared" / "logs"
pytestmark = pytest.mark.skipif(not LOGS.is_dir(), reason="The real logs are not here.")
BOX = Plant(([0.2], [600, 1]), 40)


def assert_sane(design, rough_model):
    assert design.success and 1.05 < evaluate(rough_model, design.tuned).value(Ms()) < 1.8


@pytest.mark.parametrize("model", ["auto", "first_order"])
def test_a_step_after_one_sample(model):
    fit = fit_plant(LOGS / "heater_step.csv", control="Q1", measurement="T1", model=model)
    assert fit.params["gain"] == pytest.approx(0.69, abs=0.01)
    assert fit.identified.knowledge.resolution == pytest.approx(0.32, abs=0.01)


def test_a_coarse_sensor_leaves_the_heater_quiet():
    fit = fit_plant(LOGS / "heater_step.csv", control="Q1", measurement="T1")
    design = tune(fit, PID())
    flicker = 0.32 * np.random.default_rng(0).integers(0, 2, 200)
    assert design.success and np.ptp(design.difference_equation().replay(0.16, flicker)) < 10


def test_the_reversal_of_a_heater_shows_its_lag():
    fit = fit_plant(LOGS / "heater_no_header.txt", time=1, control=2, measurement=3)
    omega = 0.05
    # The lag beyond that of the dominant pole, as a dead time.
    lags = -np.radians(fit.ensemble.phase_interval(omega)[:, 0]) - np.arctan(170 * omega)
    assert lags.min() / omega > 8 and 12 < lags.max() / omega < 20
    assert evaluate(Plant(([0.196], [170, 1]), 12), tune(fit, PI())).value(Ms()) < 1.7


def test_a_second_heater_is_named():
    fit = fit_plant(LOGS / "two_heaters.txt", control="Heater 1", measurement="Temperature 1")
    assert any("leaves out 'Heater 2'" in remark for remark in fit.remarks)
    assert_sane(tune(fit, PI(limits=(0, 100))), Plant(([0.5], [160, 1]), 18))


def test_a_log_without_times():
    fit = fit_plant(LOGS / "no_time_column.csv", dt=0.1)
    assert fit.params["gain"] == pytest.approx(2, abs=0.03)
    assert_sane(tune(fit, PI()), Plant(([2], [35, 1]), 5))


def test_whole_degrees_are_noise():
    fit = fit_plant(LOGS / "box_step.csv", measurement="box temp")
    assert fit.noise == pytest.approx(0.29, abs=0.01)
    assert_sane(tune(fit, PI()), BOX)


@pytest.mark.parametrize("limits", [None, (0, 100)])
def test_a_closed_loop_whose_output_was_logged_before_its_limits(limits):
    fit = fit_plant(LOGS / "box_closed_loop.csv", measurement="box temp", limits=limits)
    assert_sane(tune(fit, PI()), BOX)


def test_the_first_step_of_a_closed_loop_has_no_load_and_no_overshoot():
    path = LOGS / "box_closed_loop.csv"
    log = read_log(path, LogFormat(measurement="box temp"), ("setpoint", "control", "load"))
    assert "load" not in log.signals
    for horizon in (400, 520, 600):
        assert Overshoot()(cut_response(log, SETPOINT_STEP, horizon, step=5).response) < 2
