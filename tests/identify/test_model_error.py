"""Plants that are more than three poles and a zero, from their logs to gains."""

import tomllib
from dataclasses import replace

import control as ct
import numpy as np
import pytest

from benchmarks.rigs.sets import RIGS
from ctrlopt.identify.curves import bend_gain, curve_gain, curved, unbent
from ctrlopt.identify.ensemble import Ensemble
from ctrlopt.tuning import PI, fit_plant, tune


def fitted(rig, gains):
    return fit_plant(rig.log(gains, np.random.default_rng(0)))


def true_ms(rig, design):
    params = design.tuned.params
    return rig.ms({"kc": params["kp"], "ti": params["kp"] / params["ki"]})


def test_an_anti_resonance_is_fitted_and_the_design_allows_for_it():
    drive = RIGS["drive"]
    fit = fitted(drive, {"kc": 0.3, "ti": 0.25})
    assert 1 / fit.params["dipole_time"] == pytest.approx(300, rel=0.03)
    design = tune(fit, PI(), minimize="IAE(load)")
    assert design.success and 1.4 < true_ms(drive, design) <= 1.6
    rows = tomllib.loads(fit.to_toml())["plant"]["uncertainty"]["plausible"]
    assert Ensemble.from_data(rows).response(300) == pytest.approx(fit.ensemble.response(300))


@pytest.mark.slow
def test_a_gain_that_changes_with_the_measurement_is_named_and_allowed_for():
    stripper = replace(RIGS["stripper"], bend=-0.1)
    fit = fitted(stripper, {"kc": 1.5, "ti": 250})
    assert np.exp(2 * fit.identified.extras["bend"]) == pytest.approx(0.5, rel=0.1)
    assert any("at the highest measurement" in remark for remark in fit.remarks)
    assert true_ms(stripper, tune(fit, PI())) <= 1.6


@pytest.mark.parametrize(("size", "shape"), [(0.0, 1), (-0.4, 0), (0.9, 1), (-0.5, 3)])
def test_the_slopes_of_the_curves_are_their_gains(size, shape):
    x = np.linspace(0, 9, 9001)
    bend = np.array(size), x, (2.0, 6.0)
    curve = np.array(size), shape, x, (2.0, 6.0)
    assert np.gradient(curved(*curve), x) == pytest.approx(curve_gain(*curve), rel=1e-3)
    assert np.gradient(unbent(*bend), x) == pytest.approx(1 / bend_gain(*bend), rel=1e-3)
    for gain in (curve_gain(*curve), bend_gain(*bend)):
        assert gain[-1] / gain[0] == pytest.approx(np.exp(2 * size))


def test_five_poles_and_three_zeros_agree_with_python_control():
    num = np.polymul([-2, 3], [0.2, 0.05, 1])
    den = np.polymul([8, 6, 1, 0], [0.5, 0.1, 1])
    ensemble = Ensemble(num[None], den[None], np.zeros(1))
    omega = np.geomspace(1e-3, 30, 2000)
    expected = ct.tf(num, den)(1j * omega)
    assert ensemble.phase(omega)[0] == pytest.approx(np.degrees(np.unwrap(np.angle(expected))))
    (poles,), (residues,) = ensemble.partial_fractions
    assert (residues / (1j * omega[:, None] - poles)).sum(1) == pytest.approx(expected, rel=1e-3)
