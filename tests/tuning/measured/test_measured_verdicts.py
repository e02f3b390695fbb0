"""Verdicts on frequency responses, against python-control's on the plants behind them."""

import control as ct
import numpy as np
import pytest

from ctrlopt.tuning import (
    IAE,
    PI,
    PID,
    Bandwidth,
    GainMargin,
    LeastDamping,
    MeasuredPlant,
    Ms,
    Mt,
    NoiseGain,
    Overshoot,
    P,
    PeakGain,
    PhaseMargin,
    Plant,
    evaluate,
    tune,
)
from ctrlopt.tuning.plants import measured

s = ct.tf("s")
OMEGA = np.geomspace(0.01, 30, 900)
LEAD = {"kp": 0.02, "ki": 0.0004, "kd": 0.2, "tf": 0.8}


def axis(damping=0.03):
    return (s**2 + 1.6 * damping * s + 0.64) / (0.64 * s**2 * (s**2 + 2 * damping * s + 1))


def response(system, omega=OMEGA, delay=0.2, noise=0.0, seed=0):
    errors = np.random.default_rng(seed).normal(0, noise, (len(omega), 2)) @ [1, 1j]
    return ct.frd(system(1j * omega) * np.exp(-1j * omega * delay) * (1 + errors), omega)


@pytest.mark.parametrize("timing", [{}, {"dt": 0.3}, {"dt": 0.1, "computing_delay": 0.05}])
def test_exact_data_give_the_values_of_their_model(timing):
    on_data = evaluate(response(axis()), PID(**LEAD, **timing))
    on_model = evaluate(Plant(axis(), 0.2), PID(**LEAD, **timing))
    assert on_data.success
    in_frequency = [Ms(), Mt(), NoiseGain(), PhaseMargin(), Bandwidth(), PeakGain("GS")]
    for metric in [*in_frequency, IAE("load"), Overshoot(), LeastDamping()]:
        assert on_data.value(metric) == pytest.approx(on_model.value(metric), rel=0.01), metric


def test_data_with_a_sample_time_give_it_to_the_controller():
    held = ct.c2d(1 / (s * (s + 1)), 0.5)
    omega = np.geomspace(0.01, 2 * np.pi, 200)
    design = evaluate(ct.frd(held(np.exp(0.5j * omega)), omega, 0.5), PI(kp=0.5, ki=0.03))
    on_model = evaluate(held, PI(kp=0.5, ki=0.03))
    assert design.tuned.dt == 0.5
    for metric in (Ms(), GainMargin(), Overshoot()):
        assert design.value(metric) == pytest.approx(on_model.value(metric), rel=0.005)


@pytest.mark.parametrize("seed", range(8))
def test_no_unstable_loop_passes_whatever_the_grid(seed):
    rng = np.random.default_rng(seed)
    damping = 10 ** rng.uniform(-3, -1)
    plant = rng.choice([axis(damping), 1 / (s**2 * (s**2 + 2 * damping * s + 1))])
    omega = np.geomspace(0.01, 30, round(10 ** rng.uniform(2, 3.2)))
    data = MeasuredPlant(response(plant, omega, noise=0.01, seed=seed))
    for speed in np.geomspace(0.1, 8, 9):
        gains = {"kp": 0.02 * speed**2, "ki": 0.0004 * speed**3, "kd": 0.2 * speed}
        design = evaluate(data, PID(**gains, tf=0.8 / speed))
        true = ct.feedback(plant * ct.tf(*ct.pade(0.2, 6)) * ct.tf(design.controller))
        is_stable = true.poles().real.max() < 0
        assert design.gaps or design.stable == is_stable
        assert is_stable or not design.success


def test_a_grid_too_coarse_for_a_resonance_is_refused():
    plant = 1 / (s**2 * (s**2 + 0.004 * s + 1))
    gentle = PID(kp=0.002, ki=2e-5, kd=0.05, tf=2)
    coarse = response(plant, np.geomspace(0.005, 30, 120))
    design = evaluate(coarse, gentle)
    assert np.abs(coarse.frdata * design.controller(1j * coarse.omega))[0, 0, 55:].max() < 1
    assert not evaluate(Plant(plant, 0.2), gentle).stable
    assert not design.success
    assert "resonance near" in design.message


@pytest.mark.parametrize(
    ("band", "words"), [((0.01, 0.25), "Above 0.25"), ((0.3, 30), "Up to 0.3")]
)
def test_a_loop_that_acts_outside_the_data_is_refused(band, words):
    data = MeasuredPlant(response(axis(), np.geomspace(*band, 600)), integrators=2)
    design = evaluate(data, PID(**LEAD))
    assert not design.success
    assert words in design.message
    assert "unknown" in str(design)


def test_the_search_keeps_within_the_data():
    lag = 1 / (s + 1)
    design = tune(response(lag, np.geomspace(0.01, 5, 200), 0.01), PI(), -Bandwidth(), [Ms() <= 3])
    assert design.success
    assert 0.45 < abs(design.controller(5j) * lag(5j)) <= 0.5


def test_the_design_says_what_it_assumes():
    data = response(1 / (s - 0.5))
    told = evaluate(MeasuredPlant(data, unstable_poles=1, integrators=0), PI(kp=2, ki=0.5))
    assert told.success
    assert "0 integrators, as given; 1 unstable pole, as given" in str(told)
    assert told.value(Overshoot()) == pytest.approx(
        evaluate(Plant(1 / (s - 0.5), 0.2), PI(kp=2, ki=0.5)).value(Overshoot()), rel=0.01
    )
    untold = evaluate(response(axis()), PID(**LEAD))
    assert "2 integrators, from the slope of -2.0; no unstable poles" in str(untold)


def test_coherence_and_repeats_widen_the_peaks():
    controller = PID(**LEAD)
    exact = evaluate(response(axis()), controller).value(Ms())
    doubtful = MeasuredPlant(response(axis()), coherence=0.99, averages=4)
    L = (evaluate(doubtful, controller).controller(1j * OMEGA) * doubtful.frd.frdata).ravel()
    radius = 2.5 * np.sqrt(0.01 / (4 * 0.99)) * np.abs(L)
    worst = np.max(1 / (np.abs(1 + L) - radius))
    assert evaluate(doubtful, controller).value(Ms()) == pytest.approx(worst, rel=0.005)
    repeats = MeasuredPlant([response(gain * axis()) for gain in (0.95, 1, 1.05)])
    assert evaluate(repeats, controller).value(Ms()) > 1.02 * exact


def test_a_family_takes_its_worst_measurement():
    family = {"light": response(3 * axis()), "heavy": response(axis())}
    design = evaluate(family, PID(**LEAD), subject_to=[Mt() <= 9])
    each = {name: evaluate(data, PID(**LEAD)).value(Mt()) for name, data in family.items()}
    assert design.value(Mt()) == pytest.approx(max(each.values()), rel=1e-3)
    assert design.limiting_plant == max(each, key=each.get)


def test_a_model_is_fitted_only_for_time_and_is_named(monkeypatch):
    data = response(axis(), noise=0.01)
    with monkeypatch.context() as patched:
        patched.setattr(measured, "fit_rational", None)
        assert "(model)" not in str(evaluate(data, PID(**LEAD), subject_to=[Ms() <= 3]))
    design = evaluate(data, PID(**LEAD), subject_to=[Overshoot() <= 60])
    assert "Overshoot (model)" in str(design)
    assert "on the fitted model" in design.message
    assert design.table.source[["Overshoot", "Ms"]].tolist() == ["model", "data"]
    true = evaluate(Plant(axis(), 0.2), PID(**LEAD)).value(Overshoot())
    assert design.value(Overshoot()) == pytest.approx(true, abs=0.5)


def test_a_bound_below_the_data_may_not_rest_on_the_plants_integrators():
    data = MeasuredPlant(response(axis()))
    modest, demanding = (PeakGain("S", below=0.001) <= limit for limit in (1e-3, 1e-5))
    assert evaluate(data, PID(**LEAD), subject_to=[modest]).success
    assert evaluate(Plant(axis(), 0.2), PID(**LEAD), subject_to=[demanding]).success
    design = evaluate(data, PID(**LEAD), subject_to=[demanding])
    assert not design.success
    assert "below the measured frequencies" in str(design)


def test_data_that_end_just_below_a_resonance_vouch_for_no_fast_loop():
    plant = 1 / (s**2 * (s**2 + 0.02 * s + 1))
    design = evaluate(response(plant, np.geomspace(0.01, 0.65, 300)), PID(**LEAD))
    assert not evaluate(Plant(plant, 0.2), PID(**LEAD)).stable
    assert "below a resonance" in design.message
    with pytest.raises(ValueError, match="give integrators="):
        MeasuredPlant(response(plant, np.geomspace(0.6, 30, 300)))


def test_a_phase_that_betrays_an_unstable_pole_fails_the_design():
    data = response(1 / (s - 0.5))
    wrong_sign = PI(kp=-0.1, ki=-0.05)
    assert evaluate(MeasuredPlant(data, unstable_poles=0), wrong_sign).success
    assert "unstable_poles" in evaluate(data, wrong_sign).message


def test_a_loop_that_barely_clears_its_disks_is_not_called_stable():
    lag = 1 / (s + 1) ** 3
    data = MeasuredPlant(response(lag, delay=0), coherence=0.999)
    assert evaluate(data, P(kp=6)).stable  # It passes -1 at 6 radii, and the next one at 2.
    assert "within the uncertainty" in evaluate(data, P(kp=7.2)).message
