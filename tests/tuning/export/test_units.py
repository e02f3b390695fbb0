"""Gains in a real controller's units, against conversions by hand."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctrlopt.tuning import PI, PID, Cascade, LowPass, Ms, Plant, Units, evaluate
from ctrlopt.tuning.specfile import controller_from

OVEN = Plant(([0.6], [150, 1]), delay=15)
DESIGN = evaluate(OVEN, PID(kc=6, ti=120, td=3, tf=0, c=0, dt=2))
SPANS = {"measurement_span": 400, "output_span": 100}


@pytest.mark.parametrize(
    ("form", "units", "expected"),
    [
        (None, Units(time="min"), {"kc": 6, "ti": 2, "td": 0.05}),
        (None, Units(time="s", model_time="min"), {"kc": 6, "ti": 7200, "td": 180}),
        (
            None,
            Units(time="min", repeats=True, derivative_time="s"),
            {"kc": 6, "repeats": 0.5, "td": 3},
        ),
        ("band", Units(**SPANS), {"pb": 100 / 24, "ti": 120, "td": 3}),
        (None, Units(time="sample"), {"kp": 6, "ki": 0.1, "kd": 9}),
        (None, Units("logix-pide", **SPANS), {"kc": 24, "ti": 2, "td": 0.05}),
        (None, Units("logix-pide-independent", **SPANS), {"kp": 24, "ki": 12, "kd": 1.2}),
    ],
)
def test_conversions(form, units, expected):
    assert DESIGN.gains(form, units=units) == pytest.approx(expected | {"tf": 0})


def test_the_cmsis_recurrence_is_the_controller():
    design = evaluate(OVEN, PID(6, 0.05, 18, 0, dt=2))
    kp, ki, kd, _ = design.gains(units="cmsis-dsp").values()
    errors = np.random.default_rng(0).normal(size=20)
    u = np.cumsum(np.convolve(errors, [kp + ki + kd, -kp - 2 * kd, kd]))[:20]
    assert design.difference_equation().replay(errors, 0) == pytest.approx(u)


@settings(max_examples=12)
@given(
    st.sampled_from(["parallel", "standard", "series", "band"]),
    st.sampled_from([None, "ms", "min", "h", "sample"]),
    st.sampled_from([None, "s", "sample"]),
    st.booleans(),
    st.sampled_from([{}, SPANS]),
)
def test_stated_gains_read_back(form, time, derivative_time, repeats, spans):
    keys = {"time": time, "derivative_time": derivative_time, **spans}
    keys["repeats"] = repeats and form != "parallel"
    stated = {"c": 0, "dt": 2} | DESIGN.gains(form, units=Units(**keys))
    in_python = PID.from_form(form, units=Units(**keys), **stated)
    in_a_file = controller_from(stated | {"form": form, "units": keys})
    for controller in (in_python, in_a_file):
        assert {"b": 1} | controller.params == pytest.approx({"b": 1} | DESIGN.params)


def test_rounding_is_in_those_units_and_is_checked():
    units = Units(time="min", repeats=True, **SPANS)
    rounded = evaluate(OVEN, PI(kc=6.123, ti=131.7), subject_to=Ms() < 2).rounded(2, units=units)
    assert rounded.gains(units=units) == {"kc": 24, "repeats": 0.46}
    assert rounded.params == pytest.approx({"kp": 6, "ki": 6 * 0.46 / 60})


def test_a_range_of_repeats_bounds_ti():
    table = {"type": "PI", "repeats": [0.5, 2], "units": {"time": "min"}}
    ti = controller_from(table).free["ti"]
    assert (ti.low, ti.high) == pytest.approx((30, 120))


def test_each_loop_has_its_own_units_and_a_filter_keeps_the_models():
    controller = Cascade(PI(kc=1, ti=6), PI(kc=2, ti=180) * LowPass(3))
    design = evaluate(Plant.cascade(Plant(([1], [6, 1])), OVEN), controller)
    gains = design.gains(units={"outer": Units(time="min", **SPANS)})
    assert [gains[name] for name in ("inner.ti", "outer.kc", "outer.ti")] == [6, 8, 3]
    assert gains["outer.lowpass.omega"] == 3
    with pytest.raises(ValueError, match="its own spans"):
        design.gains(units=Units(**SPANS))


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Units(time="fortnight"), "min or h, or sample"),
        (lambda: Units(measurement_span=200), "output_span too"),
        (lambda: Units("logix-pide"), "measurement_span too"),
        (lambda: Units("min"), "cmsis-dsp"),
        (lambda: DESIGN.gains("parallel", units=Units(repeats=True)), "no repeats"),
        (lambda: DESIGN.gains("band", span=2, units=Units(**SPANS)), "not both"),
        (lambda: DESIGN.gains("series", units="cmsis-dsp"), "c=1"),
        (lambda: DESIGN.gains("band", units=Units("logix-pide", **SPANS)), "standard form"),
        (lambda: DESIGN.gains(units={"time": "min"}), "no loop 'time'"),
        (lambda: evaluate(OVEN, PID(6, 0.05, 18, 1, dt=2)).gains(units="cmsis-dsp"), "tf=0"),
        (lambda: evaluate(OVEN, PI(6, 0.05)).gains(units=Units(time="sample")), "dt"),
        (lambda: controller_from({"kc": 1, "ti": 2, "repeats": 3}), "not both"),
    ],
)
def test_bad_units(make, words):
    with pytest.raises(ValueError, match=words):
        make()
