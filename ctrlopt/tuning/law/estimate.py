"""Find the simplest PID that explains a logged output, or check one that is said to have run."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from scipy.optimize import minimize_scalar

from ctrlopt.core.formatting import format_number, format_values, significant
from ctrlopt.identify.log import Log

from .regression import LawFit, LawRegression, LawShape
from .signals import LoopSignals

# A law explains the output if its misfit is below this, and if noise has not swamped the output.
MOST_MISFIT = 0.05
_LEAST_EXPLAINED = 0.8
_LEAST_DEGREES_OF_FREEDOM = 15
# The simpler of two laws is taken unless its errors are this many times as large,
_AS_GOOD = 1.15
# and above this share of the output's standard deviation.
_EXACT = 1e-3
# Filter times are sought up to this share of the log, to this accuracy in ln(1 + tf / dt).
_LONGEST_FILTER = 0.02
_FILTER_TOLERANCE = 1e-3
_FILTER_GRID = 6
# Whether a law integrates, and its weight b.
_PI_PARTS = ((False, 1.0), (True, 1.0), (True, 0.0), (True, None))
# With set-point weights outside this range, the output follows the set-point and not the error.
_WEIGHTS = (-0.2, 2.0)
_DIGITS = 4
_PERIOD_DIGITS = 9

_SHOWN = ("kp", "ki", "kd", "tf", "b", "dt")
_DERIVATIVE_ON = {0: "measurement", 1: "error"}

Limits = tuple[float, float]


@dataclass(frozen=True)
class LoggedLaw:
    """A PID that explains a log.

    Attributes:
        settings: The arguments of `PID`, in seconds: kp, ki, kd and dt, and of tf, b, c, limits
            and rate_limit those that the log shows. An open limit is infinite. The weights b and c
            show only if the set-point moves while the output is within its limits.
        misfit: What it leaves unexplained beyond noise and rounding, as a share of the output's
            standard deviation.
    """

    settings: dict[str, Any]
    misfit: float

    def __str__(self) -> str:
        settings = self.settings
        terms = {"P": "kp", "I": "ki", "D": "kd"}
        kind = "".join(letter for letter, gain in terms.items() if settings[gain])
        values = {name: settings[name] for name in _SHOWN if settings.get(name)}
        parts = [f"a {kind} with {format_values(values)}"]
        if settings.get("b") == 0:
            parts.append("proportional to the measurement")
        if settings.get("c") in _DERIVATIVE_ON:
            parts.append(f"its derivative on the {_DERIVATIVE_ON[settings['c']]}")
        elif "c" in settings:
            parts.append(f"c = {format_number(settings['c'])}")
        if settings["kp"] < 0:
            parts.append("direct-acting")
        for side, limit in zip(("lower", "upper"), settings.get("limits", ()), strict=False):
            if math.isfinite(limit):
                parts.append(f"{side} limit {format_number(limit)}")
        return ", ".join(parts)


def estimate_law(log: Log) -> LoggedLaw | None:
    """The law of a log with a set-point and a control. None if no PID explains its output."""
    logged = LoopSignals.of(log)
    readings = [
        (limits, regression, _with_best_filter(regression, LawShape(b=None, c=None)))
        for signals in (logged, logged.delayed())
        for limits, regression in _readings(signals)
    ]
    if not readings:
        return None
    readings.sort(key=lambda reading: _imitates_a_delay(reading[-1], logged.period))
    floor = _EXACT * logged.u.std()
    limits, regression, fullest = readings[_first_as_good([fit for *_, fit in readings], floor)]
    fits = [*map(regression.fit, _shapes(fullest.shape.tf)), fullest]
    fit = fits[_first_as_good(fits, floor)]
    if not all(_WEIGHTS[0] < (weight or 0) < _WEIGHTS[1] for weight in (fit.shape.b, fit.shape.c)):
        return None
    misfit = regression.misfit(fit.shape, fit.gains)
    if not (misfit < MOST_MISFIT and regression.explained(fit) > _LEAST_EXPLAINED):
        return None
    settings = _settings(fit, limits, log.scan_period or logged.period)
    signals = regression.signals
    if signals.ramps.any() and not signals.ramps[regression.rows].any():
        settings["rate_limit"] = significant(signals.top_speed, _DIGITS)
    if "c" in settings:
        opposite = regression.fit(fit.shape._replace(c=1 - settings["c"]))
        if _first_as_good([opposite, fit], floor) == 0:
            del settings["c"]
    return LoggedLaw(settings, misfit)


def law_misfit(log: Log, settings: Mapping[str, Any]) -> float:
    """As `LoggedLaw.misfit`, for these parallel gains. NaN if the output is never free to move."""
    gains = {name: settings.get(name, 0.0) for name in ("kp", "ki", "kd")}
    shape = LawShape(True, settings.get("tf", 0.0), settings.get("b", 1.0), settings.get("c", 1.0))
    logged = LoopSignals.of(log)
    misfits = [
        regression.misfit(shape, gains)
        for signals in (logged, logged.delayed())
        for _, regression in _readings(signals)
    ]
    return min(misfits, default=math.nan)


def _readings(signals: LoopSignals) -> Iterator[tuple[Limits, LawRegression]]:
    """Each way to tell the samples that follow the law from the rest, the plainest first."""
    seen: list[np.ndarray] = []
    lows, highs = map(signals.possible_limits, (-1, 1))
    for has_ramps, has_manual, low, high in product((False, True), (False, True), lows, highs):
        held = (has_manual & signals.rests) | (has_ramps & signals.ramps)
        free = ~(signals.on_limits((low, high)) | held)
        if free.any() and not any(np.array_equal(free, other) for other in seen):
            seen.append(free)
            regression = LawRegression(signals, free)
            if regression.degrees_of_freedom >= _LEAST_DEGREES_OF_FREEDOM:
                yield (low, high), regression


def _imitates_a_delay(fit: LawFit, period: float) -> bool:
    """A derivative time of minus one sample is just the error of the sample before."""
    return fit.gains["kd"] * fit.gains["kp"] < -period / 2 * fit.gains["kp"] ** 2


def _shapes(tf: float | None) -> Iterator[LawShape]:
    """The usual laws, with this filter time or none, in the order in which they are preferred."""
    for integrates, b in _PI_PARTS:
        yield LawShape(integrates, b=b)
    for (integrates, b), c, filter_time in product(_PI_PARTS, (1.0, 0.0), (0.0, tf)):
        yield LawShape(integrates, filter_time, b, c)


def _with_best_filter(regression: LawRegression, shape: LawShape) -> LawFit:
    signals = regression.signals

    def fit_at(x: float) -> LawFit:
        return regression.fit(shape._replace(tf=signals.period * math.expm1(x)))

    grid = np.linspace(0, math.log(2 + _LONGEST_FILTER * len(signals.t)), _FILTER_GRID)
    best = int(np.argmin([fit_at(x).rms for x in grid]))
    bounds = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
    options = {"xatol": _FILTER_TOLERANCE}
    return fit_at(minimize_scalar(lambda x: fit_at(x).rms, bounds=bounds, options=options).x)


def _first_as_good(fits: list[LawFit], floor: float) -> int:
    good_enough = max(_AS_GOOD * min(fit.rms for fit in fits), floor)
    return next(index for index, fit in enumerate(fits) if fit.rms <= good_enough)


def _settings(fit: LawFit, limits: Limits, period: float) -> dict[str, Any]:
    shape = fit.shape
    numbers: dict[str, Any] = {"kp": 0.0, "ki": 0.0, "kd": 0.0} | fit.gains
    if shape.tf is not None:
        numbers |= {"tf": shape.tf, "c": shape.c}
    if shape.b != 1:
        numbers["b"] = shape.b
    settings: dict[str, Any] = {name: significant(x, _DIGITS) for name, x in numbers.items()}
    settings["dt"] = significant(period, _PERIOD_DIGITS)
    if np.isfinite(limits).any():
        settings["limits"] = list(limits)
    return settings
