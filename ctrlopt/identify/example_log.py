"""A simulated historian export, for users who want to try a fit before they have a log."""

import math
from datetime import datetime, timedelta

import numpy as np

_TITLE = "# A simulated log of a heat exchanger under a slow PI, with two set-point steps."
_HEADER = "Timestamp,TIC101.SP [degC],TIC101.PV [degC],TIC101.OP [%]"
_START = datetime(2026, 3, 4, 10)
# Times are in seconds.
_PERIOD = 2
_DURATION = 3600
_SETPOINTS = {0: 70.0, 300: 75.0, 1900: 70.0}
# The plant is 0.8 exp(-20 s) / ((120 s + 1)(25 s + 1)), in °C per %.
_GAIN = 0.8
_LAGS = (120, 25)
_DELAY = 20
_RESTING_OUTPUT = 45.0
_NOISE = 0.05
_KC = 1.0
_TI = 240


def example_log() -> str:
    """The text of a CSV file, which is the same at every call."""
    rng = np.random.default_rng(0)
    setpoint = resting_temperature = _SETPOINTS[0]
    integral = _RESTING_OUTPUT
    on_the_way = [_RESTING_OUTPUT] * (_DELAY // _PERIOD)
    states = [0.0] * len(_LAGS)
    lines = [_TITLE, _HEADER]
    for time in range(0, _DURATION + 1, _PERIOD):
        setpoint = _SETPOINTS.get(time, setpoint)
        temperature = resting_temperature + states[-1] + rng.normal(0, _NOISE)
        error = setpoint - temperature
        integral += _KC / _TI * _PERIOD * error
        output = _KC * error + integral
        clock = _START + timedelta(seconds=time)
        lines.append(f"{clock},{setpoint:.2f},{temperature:.2f},{output:.2f}")
        on_the_way.append(output)
        states = _one_period_later(states, _GAIN * (on_the_way.pop(0) - _RESTING_OUTPUT))
    return "\n".join(lines) + "\n"


def _one_period_later(states: list[float], target: float) -> list[float]:
    """The exact step of two lags in series, whose input is held at `target`."""
    first, second = _LAGS
    first_decay, second_decay = (math.exp(-_PERIOD / lag) for lag in _LAGS)
    first_gap, second_gap = (state - target for state in states)
    passed_on = first_gap * first / (first - second) * (first_decay - second_decay)
    return [target + first_gap * first_decay, target + second_gap * second_decay + passed_on]
