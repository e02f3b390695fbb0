"""The controller's table against logs of a simulated controller that may differ from it."""

import numpy as np
import pytest
from scipy.signal import lfilter

import ctrlopt as co
from benchmarks.rigs.sets import RIGS
from ctrlopt.identify.log import LogFormat, read_log
from ctrlopt.rig.model.check import Trace, borne_out
from ctrlopt.rig.model.law import Law, NoModel

RIG = RIGS["four_lags"]
TABLE = {"type": "PID", "c": 0, "n": 10, "limits": [0, 100], "dt": RIG.dt}
TRUE = {"kc": 0.6, "ti": 45.0, "td": 10.0}


def trace(told, true=TRUE):
    table = RIG.log(true, np.random.default_rng(0))
    return Trace(told, read_log(table, LogFormat(), ("setpoint", "control"), keep_gaps=True))


@pytest.mark.parametrize(
    ("table", "told", "finding"),
    [
        (TABLE, TRUE, None),
        (TABLE, {"kc": 0.6, "ti": 45 / 60, "td": 10 / 60}, "minutes"),
        (TABLE, TRUE | {"kc": 100 / 0.6}, "proportional band"),
        (TABLE | {"c": 1}, TRUE, "derivative acts on the measurement"),
        ({}, {"Kc": 0.6, "Ti": 0.75, "Td": 10 / 60}, "minutes"),
        ({}, {"kp": 0.6, "ki": 0.6 / 45, "kd": 6.0}, None),
    ],
)
def test_the_law_that_ran_is_found_and_named(table, told, finding):
    law = borne_out(Law(table), None, [trace(told)])
    assert finding in " ".join(law.findings) if finding else not law.findings
    found = law.sampled(RIG.dt).controller(told).params
    assert [found[name] for name in ("kp", "ki", "kd")] == pytest.approx([0.6, 0.6 / 45, 6], 0.1)
    assert (found["c"], found["tf"]) == pytest.approx((0, 1), 0.05)


def test_a_series_controller_with_the_derivative_on_the_error_is_named():
    table = RIG.log(TRUE, np.random.default_rng(0))
    error = (table.setpoint - table.measurement).to_numpy()
    led = lfilter([10 + RIG.dt, -10], [1 + RIG.dt, -1], error - error[0])
    table["control"] = 20 + 0.6 * (led + np.cumsum(led) * RIG.dt / 45)
    log = read_log(table, LogFormat(), ("setpoint", "control"), keep_gaps=True)
    form, derivative = borne_out(Law(TABLE), None, [Trace(TRUE, log)]).findings
    assert "series form" in form and "acts on the error" in derivative


def test_a_gain_in_other_units_takes_two_logs():
    first = trace(TRUE | {"kc": 2.4})
    with pytest.raises(NoModel, match=r"is that of kc = 0\.6, ti = 45 s, td = 10 s, and not of"):
        borne_out(Law(TABLE), None, [first])
    second = trace(TRUE | {"kc": 3.2}, TRUE | {"kc": 0.8})
    assert borne_out(Law(TABLE), None, [first, second]).gain_unit == pytest.approx(0.25)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"controller": {"type": "PID"}}, "also has kd"),
        ({"controller": {"type": "PI", "ti": 5}}, "ti stands in both"),
        ({"controller": {"type": "PI", "limit": [0, 1]}}, "limit"),
        ({"parameters": {"kc": 1, "speed": 2}}, "no meaning to speed"),
        ({"horizon": None}, "give horizon"),
        ({"method": "careful", "subject_to": ["Ms < 2"]}, "only from a model"),
    ],
)
def test_bad_tables_are_refused_before_a_file_is_made(folder, changes, message):
    settings = {
        "controller": {"type": "PI"},
        "parameters": {"kc": 1, "ti": 20},
        "horizon": 100,
        "abort": ["Overshoot < 20"],
    }
    with pytest.raises(ValueError, match=message):
        co.Rig.create(store="rig.db", **settings | changes)
    assert not (folder / "rig.db").exists()
