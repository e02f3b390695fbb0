import control as ct
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ctrlopt.identify.log import LogFormat, read_log
from ctrlopt.identify.noise import noise_level, smoothed
from ctrlopt.rig.scoring.ringing import ringing
from ctrlopt.rig.scoring.steps import cut_response
from ctrlopt.tuning import IAE, Overshoot, PeakError, Response, RiseTime, SettlingTime
from ctrlopt.tuning.scenario import LOAD_STEP, SETPOINT_STEP

T = np.arange(-20, 321) * 0.1
ON = T >= 0
ROLES = ("setpoint", "control", "load")


def second_order(damping, t=T):
    after, pace = np.maximum(t, 0), np.sqrt(1 - damping**2)
    return 1 - np.exp(-damping * after) * np.sin(pace * after + np.arccos(damping)) / pace


Y = second_order(0.4)


def cut(columns, scenario=SETPOINT_STEP, **options):
    return cut_response(read_log(columns, LogFormat(), ROLES), scenario, 30, **options)


@given(
    offset=st.floats(-1e3, 1e3),
    size=st.floats(1e-3, 1e3) | st.floats(-1e3, -1e-3),
    start=st.floats(0, 1e4),
)
def test_metrics_agree_with_python_control_whatever_the_offset(offset, size, start):
    found = cut({"t": T + start, "sp": offset + size * ON, "pv": offset + size * Y}).response
    info = ct.step_info(second_order(0.4, fine := np.linspace(0, 30, 6001)), fine, yfinal=1)
    assert Overshoot()(found) == pytest.approx(info["Overshoot"], abs=0.05)
    assert RiseTime()(found) == pytest.approx(info["RiseTime"], abs=0.02)
    assert SettlingTime()(found) == pytest.approx(info["SettlingTime"], abs=0.02)


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"sp": 40.0 * ON}, {}),  # The set-point is logged without the offset.
        ({"sp": 62.0 * ON}, {}),  # The loop was off.
        ({"sp": np.where(np.abs(T) < 0.01, 62, np.where(T[0] == T, 22, np.nan))}, {}),
        ({"op": 50.0 * ON}, {"step": 40}),
        ({"sp": 62 + 0 * T, "op": 50.0 * ON}, {}),  # It was switched from manual to automatic.
        ({"sp": np.clip(47 + 250 * T, 22, 62)}, {}),  # The logger averages over each sample.
        ({}, {"step": 40, "step_time": 2.0}),
    ],
)
def test_the_step_is_found_however_it_is_logged(columns, options):
    found = cut({"t": T, "pv": 22 + 40 * Y, **columns}, **options)
    exact = 40 * np.trapezoid(np.abs(1 - Y[ON][:301]), dx=0.1)
    assert (found.start, found.size) == pytest.approx((2, 40))
    assert IAE()(found.response) == pytest.approx(exact, rel=2e-3)


def test_newest_first_coarse_clocks_gaps_and_spikes_hardly_matter():
    clean = {"t": T, "sp": 1.0 * ON, "pv": Y}
    kept = np.ones(len(T), bool)
    kept[100:108] = False
    for messy in (
        {name: values[::-1] for name, values in clean.items()},
        {name: values[kept] for name, values in clean.items()},
        clean | {"t": np.arange(len(T)) // 10},
        clean | {"pv": np.where(np.arange(len(T)) == 200, 3276.7, Y)},
    ):
        assert IAE()(cut(messy).response) == pytest.approx(IAE()(cut(clean).response), rel=5e-3)


def test_a_load_step_follows_the_setpoint_step_in_one_log():
    t = np.arange(-20, 700) * 0.1
    later = np.maximum(t - 35, 0)
    y = second_order(0.7, t) + later * np.exp(-later)
    log = {"t": t, "sp": 1.0 * (t >= 0), "load": 2.0 * (t >= 35), "pv": y}
    assert PeakError()(cut(log, LOAD_STEP).response) == pytest.approx(np.exp(-1), rel=2e-3)
    assert Overshoot()(cut(log).response) == pytest.approx(4.6, abs=0.05)


def test_a_response_that_is_cut_short_is_incomplete():
    assert not cut({"t": T[:200], "sp": 1.0 * ON[:200], "pv": Y[:200]}).complete
    assert not cut({"t": T, "sp": np.where(T > 12, -5, 1.0 * ON), "pv": Y}, step=1).complete


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"sp": 1.0 * ON}, {"step": 2}, "step of 1, and this study's is 2"),
        ({"sp": np.clip(T / 5, 0, 1)}, {}, "the setpoint ramps"),
        ({}, {}, "no column in which the setpoint steps"),
        ({"sp": 1.0 * ON, "pv": np.where((T > 5) & (T < 15), np.nan, Y)}, {}, "no samples for"),
        ({"sp": 1.0 * ON, "t": T % 20}, {}, "the time jumps back"),
        ({"sp": 0 * T, "pv": 0 * T}, {}, "holds no step"),
    ],
)
def test_a_log_that_cannot_be_scored_is_refused(columns, options, message):
    with pytest.raises(ValueError, match=message):
        cut({"t": T, "pv": Y} | columns, **options)


@pytest.mark.parametrize(
    ("names", "measurement", "control"),
    [
        (["Input", "Output"], "Output", "Input"),
        (["Output", "Temperature"], "Temperature", "Output"),
        (["TIC1.OP", "TIC1.PV"], "TIC1.PV", "TIC1.OP"),
        (["Heater [%]", "TT-104"], "TT-104", "Heater [%]"),
    ],
)
def test_columns_are_given_their_roles(names, measurement, control):
    log = read_log({"Time": T, names[0]: ON, names[1]: Y}, LogFormat(), ROLES)
    assert (log.columns["measurement"], log.columns["control"]) == (measurement, control)


def test_two_columns_that_may_be_the_measurement_are_not_guessed_between():
    with pytest.raises(ValueError, match="no column for the measurement"):
        read_log({"t": T, "level": Y, "flow": Y}, LogFormat(), ROLES)


def test_noise_does_not_count_as_overshoot():
    t = np.linspace(0, 30, 600)
    noisy = 1 - np.exp(-t) + 0.01 * np.random.default_rng(0).standard_normal(600)
    assert noise_level(noisy) == pytest.approx(0.01, rel=0.1)
    assert noisy.max() > 1.025 and smoothed(t, noisy).max() < 1.012


@pytest.mark.parametrize("damping", [0.02, 0.1, 0.3])
def test_ringing_is_the_ratio_of_successive_swings(damping):
    t = np.linspace(0, 150, 1500)
    ratio = np.exp(-np.pi * damping / np.sqrt(1 - damping**2))
    assert ringing(Response(t, 1, second_order(damping, t))) == pytest.approx(ratio, abs=0.08)


def first_order_with_ripple(amplitude, period, noise=0.0):
    t = np.linspace(0, 150, 1500)
    ripple = amplitude * np.sin(2 * np.pi * t / period)
    return t, 1 - np.exp(-t / 10) + ripple + np.random.default_rng(0).normal(0, noise, len(t))


@pytest.mark.parametrize("period", [1, 3, 10, 40])
@pytest.mark.parametrize("noise", [0, 0.005])
def test_a_ripple_is_no_ringing_but_a_lasting_swing_is(period, noise):
    def ringing_at(amplitude):
        t, y = first_order_with_ripple(amplitude, period, noise)
        return ringing(Response(t, 1, smoothed(t, y), 3 * (1 - y)))

    assert ringing_at(0.01) < 0.3
    assert ringing_at(0.05) > 0.6


def test_a_small_limit_cycle_shows_in_the_control_unless_that_is_a_relay():
    t, y = first_order_with_ripple(0.01, 10)
    assert ringing(Response(t, 1, y, np.clip(50 + 8000 * (1 - y), 0, 100))) > 0.6
    assert ringing(Response(t, 1, y, 100.0 * (y < 1))) == 0


def test_a_step_time_after_the_end_of_the_log_is_refused():
    with pytest.raises(ValueError, match="has only 0 samples"):
        cut({"t": T, "sp": 1 + 0 * T, "pv": Y}, step_time=100)


@pytest.mark.parametrize("step", [None, 5])
@pytest.mark.parametrize("rest", [24, 26])
def test_a_loop_that_rests_beside_its_setpoint_is_scored_against_the_logged_one(rest, step):
    rise = -np.expm1(-np.maximum(T, 0))
    sag = np.sign(25 - rest) * (T > 20)  # It ends where a logger's offset would put it.
    found = cut({"t": T, "sp": 25 + 5 * ON, "pv": rest + (30 - rest) * rise - sag}, step=step)
    assert found.size == pytest.approx(30 - rest)
    assert Overshoot()(found.response.cut_at(15)) < 0.1
    assert "1 off its set-point" in found.remarks[0]
