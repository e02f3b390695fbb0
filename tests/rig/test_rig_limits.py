"""The limits of a rig, and the options that keep its runs safe and comparable."""

import numpy as np
import pytest

import ctrlopt as co
from ctrlopt.tuning import IAE, Custom, Overshoot


def logged_rig(**settings):
    defaults = {"parameters": {"kc": 3, "ti": 200}, "horizon": 30, "abort": ["Overshoot < 15"]}
    return co.Rig.create(store="rig.db", **defaults | settings)


def overshoot(response):
    return 0.0


@pytest.mark.parametrize("again", ["Overshoot < 15", "15.0 > overshoot()", Overshoot() < 15])
def test_a_limit_that_is_a_spec_too_still_stops_a_study_at_its_start(step_log, again):
    rig = logged_rig(subject_to=[again])
    rig.ask()
    run = rig.tell(step_log(40))
    assert (run.broken, run.missed) == (["Overshoot < 15"], [])
    assert rig.status().violations == 1
    with pytest.raises(ValueError, match=r"no footing .* BROKE Overshoot < 15"):
        rig.ask()


def test_gains_that_broke_a_limit_named_twice_are_not_asked_again(step_log):
    rig = logged_rig(subject_to=["Overshoot < 15"], budget=10)
    rig.ask()
    rig.tell(step_log(5, frequency=0.6))
    harmful = rig.ask().params
    assert rig.tell(step_log(40, frequency=3)).broken == ["Overshoot < 15"]  # The least IAE.
    while rig.status().left:
        run = rig.ask()
        assert run.params != harmful
        rig.tell(step_log(5, frequency=0.6 + 0.01 * run.number))
    assert rig.status().violations == 1
    assert rig.status().best != harmful


def test_a_typed_limit_named_twice_is_one_abort_limit():
    limits = {"subject_to": ["force <= 90", "force <= 80"], "abort": ["force <= 90"]}
    rig = co.Rig.create(store="rig.db", parameters={"speed": 20}, **limits)
    rig.ask()
    run = rig.tell(1.0, measured={"force": 95})
    assert (run.broken, run.missed) == (["force <= 90"], ["force <= 80"])
    assert rig.study.method.specs == ("force <= 80",)


@pytest.mark.parametrize("horizon", [30, None])
@pytest.mark.parametrize(
    "settings",
    [
        {"subject_to": [Custom(overshoot) <= 5]},
        {"abort": Custom(overshoot) <= 5},
        {"minimize": Custom(overshoot)},
        {"minimize": IAE() + 2 * Custom(overshoot)},
    ],
)
def test_a_function_is_refused_before_a_file_exists(folder, settings, horizon):
    with pytest.raises(ValueError, match=r"overshoot.* cannot be stored"):
        logged_rig(horizon=horizon, **settings)
    assert not (folder / "rig.db").exists()


def test_a_limit_is_stored_with_every_digit():
    logged_rig(abort=Overshoot() < 100 / 7)
    assert co.Rig.open("rig.db").limits.aborts[0].spec.limit == 100 / 7


def test_a_typed_limit_may_have_any_name_but_that_of_a_metric_of_models():
    with pytest.raises(ValueError, match=r"Ms\(\) cannot be computed"):
        logged_rig(horizon=None, abort=["ms <= 1.8"])
    rig = logged_rig(horizon=None, abort=["phase_margin >= 40", "Ringing < 1"])
    rig.ask()
    rig.tell(1.0)
    assert rig.status().unchecked == ["phase_margin", "Ringing"]


@pytest.mark.parametrize("metric", ["SettlingTime", "RiseTime"])
def test_a_limit_on_a_time_must_lie_well_inside_the_horizon(metric):
    with pytest.raises(ValueError, match=r"too short .* at least 35"):
        logged_rig(subject_to=[f"{metric} < 28"])
    logged_rig(subject_to=[f"{metric} < 27"])


@pytest.mark.parametrize("max_change", [0.05, 0.2, 0.9])
def test_max_change_bounds_each_step_and_is_used_up(max_change):
    rig = co.Rig.create(store="rig.db", parameters={"kc": 1.0}, abort=[], max_change=max_change)
    highest = rig.ask().params["kc"]
    rig.tell(10 - np.log(highest))
    factors = []
    for _ in range(6):  # The cost falls all the way to the upper bound.
        kc = rig.ask().params["kc"]
        rig.tell(10 - np.log(kc))
        factors.append(kc / highest)
        highest = max(highest, kc)
    assert 1 + 0.7 * max_change < max(factors) <= 1 + 1.01 * max_change


def test_margin_reaches_the_method():
    assert logged_rig(margin=3.5).study.method.margin == 3.5


@pytest.mark.parametrize("size", [3.0, 5.0, -0.5])
def test_any_step_scales_a_log_to_the_first_step(step_log, size):
    rig = logged_rig(any_step=True)
    first = rig.tell(step_log(5), applied={"kc": 3, "ti": 200})
    scaled = rig.tell(step_log(5, size=size), applied={"kc": 4, "ti": 200})
    assert scaled.cost == pytest.approx(first.cost)
    assert scaled.measured == pytest.approx(first.measured)


def test_without_any_step_another_step_is_refused(step_log):
    rig = logged_rig()
    rig.tell(step_log(5), applied={"kc": 3, "ti": 200})
    with pytest.raises(ValueError, match="step of 3, and this study's is 1"):
        rig.tell(step_log(5, size=3), applied={"kc": 4, "ti": 200})


@pytest.mark.parametrize(
    ("settings", "swing_ratio", "broken"),
    [
        ({}, 0.4, []),
        ({}, 0.75, ["Ringing <= 0.6"]),
        ({"max_ringing": 0.3}, 0.4, ["Ringing <= 0.3"]),
        ({"max_ringing": 0.9}, 0.75, []),
    ],
)
def test_max_ringing_limits_the_ratio_of_swings(step_log, settings, swing_ratio, broken):
    rig = logged_rig(abort=["Overshoot < 100"], **settings)
    rig.ask()
    # In a second-order response, each swing is the overshoot's share of the one before.
    assert rig.tell(step_log(100 * swing_ratio, frequency=2)).broken == broken


def test_a_max_ringing_of_1_switches_the_limit_off(step_log):
    rig = logged_rig(abort=["Overshoot < 100"], max_ringing=1)
    rig.ask()
    run = rig.tell(step_log(95))
    assert (list(run.measured), run.broken) == (["Overshoot"], [])


@pytest.mark.parametrize(("relation", "broken"), [("<", ["PeakControl < 100"]), ("<=", [])])
def test_a_saturated_actuator_breaks_a_strict_limit_at_its_end_stop(step_log, relation, broken):
    rig = logged_rig(abort=[f"PeakControl {relation} 100"])
    log = step_log(5)
    log["op"] = np.minimum(200 * (log.sp - log.pv), 100)
    rig.ask()
    assert rig.tell(log).broken == broken
    assert rig.status().success == (not broken)


@pytest.mark.parametrize("cost", [np.nan, np.inf])
def test_a_run_without_a_finite_cost_still_shows_its_violation(cost):
    rig = logged_rig(horizon=None)
    rig.ask()
    run = rig.tell(cost, measured={"Overshoot": 40})
    assert (run.state, run.broken) == ("failed", ["Overshoot < 15"])
    assert rig.status().violations == 1


def test_a_failure_counts_the_violations_of_its_log_and_of_its_typed_values(step_log):
    rig = logged_rig(abort=["Overshoot < 15", "SettlingTime < 20"])
    rig.ask()
    run = rig.tell(step_log(40), failed="trip", measured={"SettlingTime": np.inf})
    assert run.broken == ["Overshoot < 15", "SettlingTime < 20"]


def test_a_typed_limit_is_shown_under_the_name_that_its_value_is_told_by():
    rig = logged_rig(horizon=None, abort=["IAE(setpoint) < 20"])
    rig.ask()
    assert rig.tell(1.0, measured={"IAE(setpoint)": 30}).broken == ["IAE(setpoint) < 20"]
