"""Other people's measurements, which are kept beside the repository."""

from pathlib import Path

import numpy as np
import pytest

from ctrlopt.tuning import fit_plant

LOGS = Path(__file__).parents[3] / "shared" / "logs"
pytestmark = pytest.mark.skipif(not LOGS.is_dir(), reason="The real logs are not here.")


@pytest.mark.parametrize("model", ["auto", "first_order"])
def test_a_step_after_one_sample(model):
    fit = fit_plant(LOGS / "heater_step.csv", control="Q1", measurement="T1", model=model)
    assert fit.params["gain"] == pytest.approx(0.69, abs=0.01)
    assert fit.identified.knowledge.resolution == pytest.approx(0.32, abs=0.01)


def test_the_reversal_of_a_heater_shows_its_lag():
    fit = fit_plant(LOGS / "heater_no_header.txt", time=1, control=2, measurement=3)
    omega = 0.05
    # The lag beyond that of the dominant pole, as a dead time.
    lags = -np.radians(fit.ensemble.phase_interval(omega)[:, 0]) - np.arctan(170 * omega)
    assert lags.min() / omega > 8 and 12 < lags.max() / omega < 20


def test_a_second_heater_is_named():
    fit = fit_plant(LOGS / "two_heaters.txt", control="Heater 1", measurement="Temperature 1")
    assert any("leaves out 'Heater 2'" in remark for remark in fit.remarks)


def test_a_log_without_times():
    fit = fit_plant(LOGS / "no_time_column.csv", dt=0.1)
    assert fit.params["gain"] == pytest.approx(2, abs=0.03)


def test_whole_degrees_are_noise():
    fit = fit_plant(LOGS / "box_step.csv", measurement="box temp")
    assert fit.noise == pytest.approx(0.29, abs=0.01)
