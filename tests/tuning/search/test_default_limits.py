"""Defaults give usable gains, give way to the user's specs, and say what is missing."""

import control as ct
import pytest

from ctrlopt.tuning import (
    IAE,
    PI,
    PID,
    Crossover,
    Custom,
    FinalError,
    GainMargin,
    LeadLag,
    Ms,
    Mt,
    NoiseGain,
    Overshoot,
    PeakControl,
    PhaseMargin,
    Plant,
    SettlingTime,
    tune,
)

s = ct.tf("s")
TWO_LAGS = 1 / ((s + 1) * (0.5 * s + 1))
LAG = Plant(1 / (8 * s + 1), 1)


def defaults_of(design):
    return [type(spec.metric) for spec in design.goal.specs if spec.origin]


def test_naming_a_margin_keeps_the_gains_usable():
    design = tune(TWO_LAGS, PID(), subject_to=PhaseMargin() >= 60)
    _, margin, _, _ = ct.margin(TWO_LAGS * design.controller)
    assert design.success and margin >= 60 and design.params["kp"] < 20


@pytest.mark.parametrize(
    ("controller", "spec", "defaults"),
    [
        (PID(), Ms() <= 2, [NoiseGain]),
        (PID(), Mt() <= 1.3, [NoiseGain]),
        (PID(n=10), GainMargin() >= 3, [NoiseGain]),
        (PID(), Custom(lambda response: response.y.max()) <= 2, [Ms, NoiseGain]),
        (PID(), NoiseGain() <= 100, [Ms]),
        (PID(), PeakControl() <= 100, [Ms]),
        # None of these peaks sees the derivative's gain.
        (PID(c=0), PeakControl() <= 100, [Ms, NoiseGain]),
        (PID(), PeakControl("load") <= 100, [Ms, NoiseGain]),
        (PID(limits=(-9, 9)), PeakControl() <= 100, [Ms, NoiseGain]),
        # Ranges limit the effort only if they are narrow.
        (PI(kp=(1, 5), ki=(1, 5)), Ms() <= 2, []),
        (PI(kp=(1, 500), ki=(1, 5)), Ms() <= 2, [NoiseGain]),
    ],
)
def test_the_noise_cap_stays_unless_the_effort_is_limited(controller, spec, defaults):
    assert defaults_of(tune(TWO_LAGS, controller, subject_to=spec, budget=1)) == defaults


def test_the_noise_cap_gives_way_to_the_users_specs_and_says_so():
    plant = 8 / (3 * s**2 + 6 * s + 20)
    design = tune(plant, PID(), subject_to=[Overshoot() < 5, SettlingTime() < 0.012])
    assert design.success
    assert any("default NoiseGain()" in note and "relaxed" in note for note in design.notes)
    assert design.value(NoiseGain()) < 1.5e6  # That of PID(300, 1000, 150, 1e-4), which meets them.


@pytest.mark.parametrize("cost", [None, IAE(), IAE("load")])
def test_gains_that_all_help_need_no_note(cost):
    assert tune(LAG, PI(), cost).notes == []


def test_a_lag_does_not_grow_into_an_integrator():
    design = tune(LAG, LeadLag())
    assert design.success and design.params["lag"] <= 10 * design.params["lead"]
    assert design.params["k"] < 50 and "FinalError" in design.notes[-1]


def test_a_lag_grows_as_far_as_the_offset_demands():
    design = tune(LAG, LeadLag(), subject_to=FinalError() <= 0.005)
    assert design.success and 199 <= design.params["k"] < 400  # The offset is 1 / (1 + k).


@pytest.mark.parametrize(
    ("plant", "controller", "cost", "missing"),
    [
        (TWO_LAGS, PID(tf=0), None, "control effort"),
        (LAG, PI(), Ms(), "speed"),
        (2 * s**0, PI(), None, "control effort"),
        (1000 / s, PI(), None, "no lag or dead time"),
        (Plant(1 / s, 1), PI(), IAE(), "loads"),
    ],
)
def test_a_gain_of_zero_or_infinity_names_the_missing_spec(plant, controller, cost, missing):
    assert any(missing in note for note in tune(plant, controller, cost).notes)


def test_a_default_that_the_design_meets_is_not_said_to_give_way():
    design = tune(TWO_LAGS, PID(), subject_to=Crossover() >= 50)
    relaxed = [check for check in design.checks if check.spec.origin == "relaxed"]
    limits = {"Ms": 1.6, "NoiseGain": 20}
    assert design.success and len(design.notes) == len(relaxed) > 0
    assert all(check.value > limits[check.metric.label] for check in relaxed)
